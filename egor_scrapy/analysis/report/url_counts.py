"""One pass over the known list: URLs counted by depth, status and origin, and refusals by rule."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from egor_scrapy.analysis.report.hosts import HostLog
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.why.refusals import in_words
from egor_scrapy.job.store.entry import FOR_SCRIPT, sitemap_rows
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of, origin_of

TRAPS = frozenset(reason for reason in Reason if reason.name.startswith("TRAP_"))


@dataclass(slots=True)
class Refusals:
    """The URLs of one origin that one rule refused."""

    origin: str
    rule: Reason
    example: str
    visit: int  # the example's latest
    count: int = 0
    why: str = ""  # why the example was refused, in words


class UrlCounts:
    def __init__(self, job: Snapshot, hosts: HostLog) -> None:
        self.depths: Counter[tuple[int, int]] = Counter()  # by depth and state, for all but the refused
        self.statuses: Counter[int] = Counter()
        self.pages = 0  # fetched with a 2xx status
        self.url_bytes = 0  # of those that were fetched
        self.refusals: TopRows[Refusals] = TopRows(lambda each: -each.count)
        self.traps: TopRows[Refusals] = TopRows(lambda each: -each.count)
        # A bit for each serial: whether it is the latest visit of a fetched URL.
        self._current = bytearray(job.journal.next_serial // 8 + 1)
        self._count_origins(self._entries(job), hosts)
        for each in (*self.refusals.rows, *self.traps.rows):
            detail = job.journal.get(each.visit).detail if each.visit else ""
            each.why = in_words(each.rule, each.example, job.options, detail)

    def is_current(self, serial: int) -> bool:
        return bool(self._current[serial >> 3] >> (serial & 7) & 1)

    def _entries(self, job: Snapshot) -> Iterator[tuple[str, int, int, int]]:
        current = np.frombuffer(self._current, np.uint8)
        for urls, rows in job.known.blocks():
            states, taken = rows["state"].tolist(), rows[rows["state"] != State.REFUSED]
            self.depths.update(zip(taken["depth"].tolist(), taken["state"].tolist(), strict=True))
            self.statuses.update(taken["status"][taken["status"] > 0].tolist())
            fetched = rows[rows["state"] == State.FETCHED]
            are_pages = ~sitemap_rows(fetched) & (fetched["flags"] & FOR_SCRIPT == 0)
            self.pages += int(((fetched["status"] // 100 == 2) & are_pages).sum())
            serials = fetched["visit"]
            np.bitwise_or.at(current, serials >> 3, (1 << (serials & 7)).astype(np.uint8))
            yield from zip(urls, states, rows["reason"].tolist(), rows["visit"].tolist(), strict=True)

    def _count_origins(self, entries: Iterator[tuple[str, int, int, int]], hosts: HostLog) -> None:
        """The list is sorted, so the URLs of an origin come together."""
        origin, counts, fetched, refused = " ", [0] * len(State), int(State.FETCHED), int(State.REFUSED)
        rules: dict[int, Refusals] = {}
        for url, state, reason, visit in entries:
            if not url.startswith(origin):
                self._close(origin, counts, rules, hosts)
                origin, counts, rules = origin_of(url), [0] * len(State), {}
            counts[state] += 1
            if state == fetched:
                self.url_bytes += len(url)
            elif state == refused:
                if reason not in rules:
                    rules[reason] = Refusals(origin, Reason(reason), url_of(url), visit)
                rules[reason].count += 1
        self._close(origin, counts, rules, hosts)

    def _close(self, origin: str, counts: list[int], rules: dict[int, Refusals], hosts: HostLog) -> None:
        if any(counts):
            hosts.note_urls(host_of(origin), counts)
        for each in rules.values():
            (self.traps if each.rule in TRAPS else self.refusals).add(each)
