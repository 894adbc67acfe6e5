"""Policies: the features that refuse URLs or make them due, as a run goes. All join the planner in one way.

A run's policies are made, shown the Visits of earlier runs in one pass over the journal, and started.
From then on they are asked about each URL that is drawn, and told of each Visit that is reported.

A policy that counts keeps its counts in a `SavedTable`, from `job.policy_state.table`. It lists that in
`tables`, and sets `replay_from` to the table's `next_serial`. Tables are saved after each checkpoint, so
`replay` and `on_visit` must change them alike, and nothing else may: see `host_caps.py`.
Only `replay` is shown the Visits that no fetcher reported, of rereadings and evictions: count none of them.
No policy hears of the files that are fetched for scripts, which are no pages.
"""

import sys
from collections.abc import Iterable
from math import inf
from typing import Any

from egor_scrapy.job.protocol.messages import SiteCookies, Task
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.policy_state import SavedTable
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import Reason

NO_LIMIT = sys.maxsize


class Policy:
    """Each method does nothing until it is overridden."""

    # The serial from which it needs the Visits of earlier runs, or None if it needs none.
    # One that has loaded saved state gives the first serial that the state does not cover.
    replay_from: int | None = None
    tables: tuple[SavedTable[Any], ...] = ()
    refusal = Reason.NONE  # what is recorded for a URL that it does not admit

    def replay(self, serial: int, visit: Visit) -> None:
        """A Visit of an earlier run."""

    def start(self) -> None:
        """Called once, after the last `replay`."""

    def covers(self, url: str) -> bool:
        """Whether this run deals with a due URL at all. If not, its entry is left as it is."""
        return True

    def diverts(self, origin: str) -> bool:
        """Whether the order must pass an origin over for now. The policy may draw its URLs itself."""
        return False

    def allowance(self) -> float:
        """How many page requests this process may make in all, as far as is known now."""
        return inf

    def admits(self, url: str, entry: Entry) -> bool:
        """Whether a URL may be fetched. It is not asked about a page that is due again."""
        return True

    def room(self, host: str) -> int | None:
        """How many more of a host's URLs may be out now. None if the host gets no more, nor any retry."""
        return NO_LIMIT

    def favours(self, host: str) -> bool:
        """Whether a host should go before others at its address."""
        return False

    def on_hand_out(self, url: str) -> None:
        """A Task for the URL goes to a fetcher. One `on_visit` follows for it, unless the run ends first."""

    def on_recall(self, url: str) -> None:
        """The Task has come back untouched, in the place of that Visit."""

    def prepare(self, task: Task, entry: Entry) -> None:
        """It may add to a Task, which is otherwise ready."""

    def on_visit(self, serial: int, visit: Visit) -> None:
        """A Visit of any kind, which is already in the journal and the known list."""

    def on_cookies(self, changes: list[SiteCookies]) -> None:
        """They came with a Report, whose Visit is not yet in the journal."""

    def on_share(self) -> None:
        """An agent's sites have changed, or their hand-over is complete."""

    def on_idle(self) -> bool:
        """There is nothing to fetch. Returns whether it has made anything due."""
        return False

    def on_tick(self, *, idle: bool) -> bool:
        """Called before each batch, for work that goes by the clock. Returns as `on_idle` does."""
        return False

    def summary(self) -> str:
        """A sentence for the closing message, or ""."""
        return ""


class Policies:
    """A run's policies. The first to refuse a URL gives the reason, and those after it are not asked."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self._hold(policies)

    def _hold(self, policies: Iterable[Policy]) -> None:
        self.all = tuple(policies)
        self.tables = [table for policy in self.all for table in policy.tables]
        self._preparing = [policy for policy in self.all if type(policy).prepare is not Policy.prepare]
        self._diverting = [policy for policy in self.all if type(policy).diverts is not Policy.diverts]
        self._allowing = [policy for policy in self.all if type(policy).allowance is not Policy.allowance]

    def start(self, journal: Journal) -> None:
        readers = [(each.replay_from, each) for each in self.all if each.replay_from is not None]
        if readers:
            for serial, visit in journal.visits(min(first for first, _ in readers)):
                for first, policy in readers:
                    if serial >= first and not visit.for_script:
                        policy.replay(serial, visit)
        for policy in self.all:
            policy.start()

    def swap(self, kind: type[Policy], new: Policy | None, journal: Journal) -> None:
        """While a run goes, just after the tables were saved. The new one is asked early."""
        fresh = Policies([] if new is None else [new])
        fresh.start(journal)
        first, *rest = (policy for policy in self.all if not isinstance(policy, kind))
        self._hold([first, *fresh.all, *rest])

    def on_recall(self, url: str) -> None:
        for policy in self.all:
            policy.on_recall(url)

    def covers(self, url: str) -> bool:
        return all(policy.covers(url) for policy in self.all)

    def diverts(self, origin: str) -> bool:
        return bool(self._diverting) and any(policy.diverts(origin) for policy in self._diverting)

    def allowance(self) -> float:
        return min(policy.allowance() for policy in self._allowing) if self._allowing else inf

    def refusal(self, url: str, entry: Entry) -> Reason:
        for policy in self.all:
            if not policy.admits(url, entry):
                return policy.refusal
        return Reason.NONE

    def room(self, host: str) -> int | None:
        least = NO_LIMIT
        for policy in self.all:
            if (room := policy.room(host)) is None:
                return None
            least = min(least, room)
        return least

    def favours(self, host: str) -> bool:
        return any(policy.favours(host) for policy in self.all)

    def on_hand_out(self, url: str) -> None:
        for policy in self.all:
            policy.on_hand_out(url)

    def prepare(self, task: Task, entry: Entry) -> None:
        for policy in self._preparing:
            policy.prepare(task, entry)

    def on_visit(self, serial: int, visit: Visit) -> None:
        for policy in () if visit.for_script else self.all:
            policy.on_visit(serial, visit)

    def on_cookies(self, changes: list[SiteCookies]) -> None:
        for policy in self.all:
            policy.on_cookies(changes)

    def on_share(self) -> None:
        for policy in self.all:
            policy.on_share()

    def on_idle(self) -> bool:
        return any(policy.on_idle() for policy in self.all)

    def on_tick(self, *, idle: bool) -> bool:
        return any(policy.on_tick(idle=idle) for policy in self.all)

    def summaries(self) -> list[str]:
        return [line for policy in self.all if (line := policy.summary())]
