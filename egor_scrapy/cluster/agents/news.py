"""What an agent tells its user: who shares the crawl, how far each is, and what it is waiting for."""

import logging
from contextlib import suppress
from math import inf
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.cluster.agents.agent import Agent
from egor_scrapy.cluster.agents.membership import LATE_LEASES, AgentSettings
from egor_scrapy.cluster.agents.messages import Presence, View
from egor_scrapy.errors import printable
from egor_scrapy.job.store.cluster_stats import AgentRow, Agents, write_stats
from egor_scrapy.rules.ownership import Members

logger = logging.getLogger(__name__)

_WRITE_SECONDS = 1.0


class AgentNews:
    def __init__(self, agent: Agent, settings: AgentSettings, job: Path) -> None:
        self._agent, self._settings, self._job = agent, settings, job
        self._members: Members = ()
        self._silent: set[str] = set()
        self._write_at = -inf
        self.waiting_for = ""

    def tell(self, now: float, *, last: bool = False) -> None:
        if last and self._agent.missed:
            self._log_missed(self._agent.missed)
        if (view := self._agent.view) is None:
            return
        if not last:
            self._log_members(view, now)
            self._log_waiting(view)
        if last or now >= self._write_at:
            self._write_at = now + _WRITE_SECONDS
            with suppress(OSError):  # the job's own writes will tell of a full disk
                write_stats(self._job, Agents(rows=[self._row(name, last=last) for name in view.members]))

    def _log_missed(self, view: View) -> None:
        ended = formatting.iso_time(view.ended_at)
        if self._agent.has_joined:
            logger.warning(
                "The agents' run ended at %s, while this one was away, so it fetches nothing. For what is "
                "still to do, such as new seeds or a greater depth, run the command again on every machine.",
                ended,
            )
        else:
            logger.warning(
                "This agent has come too late, and fetches nothing: the crawl at this Redis ended at %s. "
                "To begin another, give another --name, or start it %s after that end.",
                *(ended, formatting.span(LATE_LEASES * self._settings.lease)),
            )

    def _log_members(self, view: View, now: float) -> None:
        agent, peers = self._agent, self._agent.peers
        if view.members != self._members:
            for name in sorted({*self._members} - {*view.members}):
                then = "Start another in its place" if view.awaited else "The others fetch its pages again"
                logger.warning("The agent %s is lost. %s.", printable(name), then)
            self._members = view.members
            count = len(view.members) - 1
            others = f"with {formatting.counted(count, 'other')}" if count else "alone for now"
            logger.info("This is the agent %s, %s.", agent.name, others)
        silent = {name for name in peers.others(view) if peers.silence(name, now) > self._settings.lease}
        for name in sorted(silent - self._silent):
            then = f"Its sites wait {formatting.span(self._settings.lost_seconds)} for it"
            if view.awaited:
                then = f"Nothing is fetched until {view.awaited} agents are here (--wait-for)"
            logger.warning("The agent %s is silent. %s.", printable(name), then)
        self._silent = silent

    def _log_waiting(self, view: View) -> None:
        waiting_for = ""
        if view.awaited > len(view.members) - len(self._silent):
            waiting_for = f"{view.awaited} agents to join"
        elif self._agent.is_fenced:
            waiting_for = f"any earlier leases to run out, within {formatting.span(self._settings.lease)}"
        if waiting_for and waiting_for != self.waiting_for:
            logger.info("Waiting for %s.", waiting_for)
        self.waiting_for = waiting_for

    def _row(self, name: str, *, last: bool) -> AgentRow:
        agent = self._agent
        is_me = name == agent.name
        found = (agent.presence if is_me else agent.peers.latest.get(name)) or Presence(0, 0, "", 0)
        if agent.is_over:
            state = "finished"
        elif found.has_left or (is_me and last):
            state = "stopped"
        else:
            state = "silent" if name in self._silent else "idle" if found.is_idle else "working"
        return AgentRow(name, state, found.fetched, found.pending, found.requests)
