"""A steered job: a fetcher does as its planner directs, and a run says which changes it undoes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from egor_scrapy.fetcher.fetcher import Fetcher
from egor_scrapy.fetcher.identity import Identity
from egor_scrapy.job.protocol.messages import Directions
from egor_scrapy.job.store.steering import Steer
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.table import TABLE

logger = logging.getLogger(__name__)


def warn_of_overrides(steers: Sequence[Steer], before: Options, options: Options) -> None:
    given = {name: value for steer in steers for name, value in steer.options.items()}
    for name, value in given.items():
        if getattr(before, name) == value != (new := getattr(options, name)):
            flag = next(row.flag for row in TABLE.values() if row.option == name and row.flag)
            logger.warning(
                "This run's %s %s replaces, for good, the %s that `egor set` gave.",
                *(flag.usage.split()[0], *("none" if each is None else each for each in (new, value))),
            )


class DirectionFollower:
    def __init__(
        self,
        fetcher: Fetcher,
        identity: Identity,
        *,
        agent: str,
        contact: str,
        start_browser: Callable[[], None],
    ) -> None:
        """`agent` and `contact` are those that the fetcher began with."""
        self._fetcher, self._identity, self._start_browser = fetcher, identity, start_browser
        self._first_agent, self._agent, self._contact = agent, agent, contact
        self._pacing = fetcher.pacer.pacing
        self._followed: Directions | None = None

    def follow(self, directions: Directions | None) -> None:
        if directions is None or directions == self._followed:
            return
        self._followed, pacer = directions, self._fetcher.pacer
        pacer.set_paused(directions.paused)
        pacing = self._pacing if directions.delay is None else replace(self._pacing, delay=directions.delay)
        if pacing != pacer.pacing:
            pacer.change(pacing)
        agent = self._first_agent
        if directions.contact and directions.first_contact == self._contact:  # or this fetcher has its own
            agent = agent.removesuffix(f" (+{self._contact})") + f" (+{directions.contact})"
        self._identity.change_agent(self._agent, agent)
        self._agent = agent
        if directions.renders:
            self._start_browser()
        self._fetcher.recall_all_but(directions.edition)
