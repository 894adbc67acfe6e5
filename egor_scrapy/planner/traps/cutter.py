"""The policy that ends traps: it samples barren families, and takes one URL of each set of twins.

No refusal is final. When a family comes back, or a parameter proves to matter, they are judged again.
"""

import time
from collections import Counter
from typing import Any, TypeVar
from zlib import crc32

from egor_scrapy import formatting
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import PROBE, Entry
from egor_scrapy.job.store.policy_state import SavedTable
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.mirrors.similarity import Recent
from egor_scrapy.planner.policy import NO_LIMIT, Policy
from egor_scrapy.planner.traps.yields import PROBES, Yields, is_sample
from egor_scrapy.rules.keys import is_request_key, is_route_key
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.shapes import family_of
from egor_scrapy.rules.urls import host_of

_REASONS = (Reason.TRAP_SAME_PAGES, Reason.TRAP_PARAMETER)
_DOUBTFUL, _MOST_DOUBT = 4, 32  # by how many a host's barren pages have lately outnumbered the others
_OUT_WHEN_DOUBTFUL = 12  # URLs, so that the verdict can keep up with the requests
_SPOT_CHECKS = 64  # one twin in this many is fetched all the same, and ever fewer
_REVIEW_SECONDS = 30.0  # at least, between reviews while there is other work

_Value = TypeVar("_Value")


class TrapCutter(Policy):
    def __init__(self, job: JobWriter, state: JobState) -> None:
        self._job, self._state = job, state
        self._limit = state.scope.options.max_same_pages
        self._yields = Yields(self._table, job.journal, self._limit)
        self.replay_from = min(table.next_serial for table in self.tables)
        self._doubts: Recent[int] = Recent(20_000)  # by host
        self._out: dict[str, int] = {}  # by host
        self._claims: Recent[str] = Recent(50_000)  # by twin key: the URL that was admitted
        self._reviewed, self._review_at = -1, 0.0
        self._may_probe = False
        self._probes: Counter[str] = Counter()  # by branch

    def _table(self, name: str, kind: type[_Value]) -> SavedTable[_Value]:
        table: SavedTable[Any] = self._job.policy_state.table(name, kind)
        self.tables += (table,)
        return table

    def replay(self, serial: int, visit: Visit) -> None:
        self._yields.note(serial, visit)

    def on_hand_out(self, url: str) -> None:
        host = host_of(url)
        self._out[host] = self._out.get(host, 0) + 1

    def on_recall(self, url: str) -> None:
        if (out := self._out.pop(host := host_of(url), 1) - 1) > 0:
            self._out[host] = out

    def on_visit(self, serial: int, visit: Visit) -> None:
        if visit.kind is not Kind.PAGE:
            return
        if (out := self._out.pop(host := host_of(visit.url), 1) - 1) > 0:
            self._out[host] = out
        if (fruitful := self._yields.note(serial, visit)) is not None and not visit.previous:
            doubt = self._doubts.get(host) or 0
            self._doubts.put(host, max(doubt - 1, 0) if fruitful else min(doubt + 1, _MOST_DOUBT))
        elif (
            not visit.marks and "?" in visit.url and (key := self._twin_key(visit.url, family_of(visit.url)))
        ):
            self._claims.put(key, "")  # it gave no page, so a twin may try
            self._yields.revivals += 1

    def room(self, host: str) -> int:
        if (self._doubts.get(host) or 0) < _DOUBTFUL:
            return NO_LIMIT
        return _OUT_WHEN_DOUBTFUL - self._out.get(host, 0)

    def favours(self, host: str) -> bool:
        return self._doubts.get(host) == 0

    def admits(self, url: str, entry: Entry) -> bool:
        self.refusal = self._verdict(url, entry)
        self._may_probe |= bool(self.refusal)
        return not self.refusal

    def _verdict(self, url: str, entry: Entry) -> Reason:
        if entry.visit or entry.flags & PROBE or entry.is_seed or entry.is_sitemap or is_request_key(url):
            return Reason.NONE
        family = family_of(url)
        barren = self._yields.barren(family, entry)
        if barren and not is_sample(url, barren.one_in) and not self._is_listed(entry):
            return Reason.TRAP_SAME_PAGES
        if key := self._twin_key(url, family):
            if not self._yields.parameters.fetched_twin(key) and (self._claims.get(key) or url) == url:
                self._claims.put(key, url)
            elif not is_sample(url, _SPOT_CHECKS * (barren.one_in if barren else 1)):
                return Reason.TRAP_PARAMETER
        return Reason.NONE

    def _twin_key(self, url: str, family: str) -> str:
        return "" if is_route_key(url) else self._yields.parameters.twin_key(url, family.partition("?")[0])

    def _is_listed(self, entry: Entry) -> bool:
        """By a sitemap or feed, which is the site's own word that it is a page."""
        options = self._state.scope.options
        return bool(options.sitemaps and entry.parent) and self._job.journal.get(entry.parent).is_sitemap

    def on_idle(self) -> bool:
        return (self._may_probe or self._reviewed != self._yields.revivals) and self._review(probe=True)

    def on_tick(self, *, idle: bool) -> bool:
        is_due = self._reviewed != self._yields.revivals > 0 and time.monotonic() >= self._review_at
        return is_due and self._review(probe=False)

    def _review(self, *, probe: bool) -> bool:
        """Free what is no longer refused. If there is none, go a step further down each barren branch.

        Breadth first, a tree of look-alike folders would be given up before any of its files was reached.
        """
        state, began, freed = self._state, time.monotonic(), False
        if self._reviewed != self._yields.revivals:
            self._probes.clear()
        self._reviewed = self._yields.revivals
        deepest: dict[str, tuple[tuple[int, int, int], str, Entry]] = {}  # by branch
        for refused in state.known.refusals(_REASONS):
            for url, entry in refused.items():
                if not (reason := self._verdict(url, entry)):
                    freed |= not self._was_cut_by_fetcher(url, entry) and self._free(url, entry, entry)
                elif reason is Reason.TRAP_SAME_PAGES and (branch := self._yields.branch_to_probe(entry)):
                    found = (entry.depth + entry.hops, "?" not in url, crc32(url.encode())), url, entry
                    deepest[branch] = max(found, deepest.get(branch, found))
            state.job.bound_overlay()
        # A probe that another rule refuses has no Visit to be counted by.
        probes = {branch: found for branch, found in deepest.items() if self._probes[branch] < PROBES}
        self._may_probe = freed or bool(probes)
        for branch, (_, url, entry) in probes.items() if probe and not freed else ():
            self._probes[branch] += 1
            self._free(url, entry._replace(flags=entry.flags | PROBE), entry)
        self._review_at = time.monotonic() + max(_REVIEW_SECONDS, 20 * (time.monotonic() - began))
        return self._may_probe if probe else freed

    def _free(self, url: str, entry: Entry, old: Entry) -> bool:
        self._state.put(url, entry := self._state.judge.judged(url, entry), old)
        return entry.state == State.PENDING

    def _was_cut_by_fetcher(self, url: str, entry: Entry) -> bool:
        """As in jobs of format 1, which hold no evidence to judge it by."""
        return bool(entry.parent) and url in self._job.journal.get(entry.parent).trapped

    def summary(self) -> str:
        if not (cut := sum(n for (_, reason, _), n in self._state.known.tally.items() if reason in _REASONS)):
            return ""
        return (
            f"Traps: {formatting.counted(cut, 'URL')} left out, as pages like them brought nothing new. "
            "`egor why` gives the evidence for each, and -s EGOR_MAX_SAME_PAGES=0 fetches them."
        )
