"""What an agent tells its user: who shares the crawl, and what it is waiting for."""

import logging

from egor_scrapy import formatting
from egor_scrapy.cluster.agents.agent import Agent
from egor_scrapy.cluster.agents.membership import AgentSettings
from egor_scrapy.errors import printable
from egor_scrapy.rules.ownership import Members

logger = logging.getLogger(__name__)


class AgentNews:
    def __init__(self, agent: Agent, settings: AgentSettings) -> None:
        self._agent, self._settings = agent, settings
        self._members: Members = ()
        self._silent: set[str] = set()
        self.waiting_for = ""

    def tell(self, now: float, *, last: bool = False) -> None:
        agent, view = self._agent, self._agent.view
        if view is None or last:
            return
        if view.members != self._members:
            for name in sorted({*self._members} - {*view.members}):
                logger.warning("The agent %s is lost. The others fetch its pages again.", printable(name))
            self._members = view.members
            logger.info("This is %s, one of %s.", agent.name, formatting.counted(len(view.members), "agent"))
        silent = {
            name for name in agent.peers.others(view) if agent.peers.silence(name, now) > self._settings.lease
        }
        for name in sorted(silent - self._silent):
            lost_after = formatting.span(self._settings.lost_seconds)
            logger.warning(
                "The agent %s is silent. Its sites wait for it for %s.", printable(name), lost_after
            )
        self._silent = silent
        waiting_for = ""
        if view.awaited > len(view.members):
            waiting_for = f"{view.awaited} agents to join"
        elif agent.is_fenced:
            waiting_for = f"any earlier leases to run out, within {formatting.span(self._settings.lease)}"
        if waiting_for and waiting_for != self.waiting_for:
            logger.info("Waiting for %s.", waiting_for)
        self.waiting_for = waiting_for
