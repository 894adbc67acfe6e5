"""Checks of what a known list says: its order, its tally, and that it reflects the closed segments."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from egor_scrapy import files
from egor_scrapy.job.store.entry import Tally, due_depths
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.job.store.manifest import NAME, Manifest
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.outcomes import State

Problem = Callable[[Path, str], None]

_LINKS_AT_ONCE = 200_000


def check_list(file: ListFile, problem: Problem) -> bool:
    """Returns whether it is sound."""
    sound, last = True, ""
    for number, info in enumerate(file.blocks):
        try:
            urls, rows = file.read(number)
        except files.DamagedFile as error:
            fault = error.what
        else:
            refused = (rows["state"] == State.REFUSED).sum()
            indexed = (info.first, info.last, info.count, info.due_depth, info.refused)
            if any(before >= after for before, after in pairwise([last, *urls])):
                fault = f"the block at byte {info.offset} is out of order"
            elif (urls[0], urls[-1], len(urls), due_depths(rows).min(), refused) != indexed:
                fault = f"the block at byte {info.offset} is not as the index says"
            else:
                fault = ""
        last = info.last
        if fault:
            problem(file.path, fault)
            sound = False
    return sound


class Agreement:
    """Each entry that names a visit must be met by that visit. Counting both sides keeps memory flat."""

    def __init__(self, lists: list[ListFile], job: Path, problem: Problem) -> None:
        self._known, self._job, self._problem = KnownList(lists), job, problem
        self._waiting: list[tuple[int, Visit]] = []
        self._weight = self._unmet = 0
        self._faults: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def check_tally(self, manifest: Manifest) -> int:
        """Returns the count of URLs."""
        tally = Tally()
        for _, rows in self._known.blocks():
            tally.count_rows(rows)
            self._unmet += int((rows["visit"] > 0).sum())
        if dict(tally) != {(state, reason, depth): count for state, reason, depth, count in manifest.tally}:
            self._problem(self._job / NAME, "its tally is not that of the known list")
        return tally.total()

    def add(self, serial: int, visit: Visit) -> None:
        if visit.kind in (Kind.PAGE, Kind.HELD):
            self._waiting.append((serial, visit))
            self._weight += 10 + len(visit.links)
            if self._weight > _LINKS_AT_ONCE:
                self._compare()

    def _fault(self, what: str, url: str) -> None:
        self._faults[what] += 1
        self._examples.setdefault(what, url)

    def _compare(self) -> None:
        waiting, self._waiting, self._weight = self._waiting, [], 0
        entries, links = self._known.find(sorted({visit.url for _, visit in waiting})), set[str]()
        for serial, visit in waiting:
            entry = entries.get(visit.url)
            if entry is None or 0 < entry.visit < serial:
                self._fault("it lacks visits that the journal has", visit.url)
            elif entry.visit == serial:
                self._unmet -= 1
                if visit.kind is Kind.HELD:  # its links are in its holder's list
                    continue
                links.update(visit.links, visit.embeds, filter(None, [visit.redirect]))
                fetched = visit.state is State.FETCHED
                is_open = visit.state is State.PENDING or visit.for_script  # it may yet be read as a page
                if not is_open and fetched != (entry.state == State.FETCHED):
                    self._fault("it and the journal differ on what was fetched", visit.url)
        for url in sorted(links - self._known.find(sorted(links)).keys()):
            self._fault("it lacks links that the journal has", url)

    def finish(self, *, journal_is_whole: bool) -> None:
        self._compare()
        for what, count in self._faults.items():
            self._problem(self._job / "known", f"{what}: {count:,}, first {self._examples[what]}")
        if self._unmet and journal_is_whole:
            self._problem(self._job / "known", f"it has visits that the journal does not: {self._unmet:,}")
