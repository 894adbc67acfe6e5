"""One pass over the journal: the requests over time, and the types and redirects of the fetched URLs."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from egor_scrapy.analysis.report.hosts import HostLog
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.analysis.report.url_counts import UrlCounts
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import is_web_page
from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Change, Kind, Visit
from egor_scrapy.planner.recrawl.rates import Floats
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import State

_MOST_TYPES = 1000  # a server can make up any number

SERIES = ("first fetch", "revisit", "failed", "robots.txt and others")

_MOST_SLOTS = 20_000
_BARS = 60
# A pause is left off the time axis if it exceeds all of these: seconds, usual steps, share of the rest.
_LEAST_PAUSE, _LEAST_STEPS, _LEAST_SHARE = 10.0, 20, 0.1


class RequestsOverTime(NamedTuple):
    began: float
    ended: float
    seconds: float  # less the pauses
    pauses: list[float]  # where they were, as shares of `seconds`
    counts: Floats  # for each equal part of `seconds`, its requests of each of SERIES


def _series(visit: Visit) -> int:
    if visit.state is State.FAILED and visit.kind is Kind.PAGE:
        return 2
    return int(visit.previous > 0) if visit.kind is Kind.PAGE and visit.state is State.FETCHED else 3


class Timeline:
    """Only slots that have a request are kept. When there are too many, each two become one."""

    def __init__(self) -> None:
        self._width = 0.002
        self._slots: dict[int, list[int]] = {}

    def note(self, visit: Visit) -> None:
        if (slot := int(visit.time / self._width)) not in self._slots:
            self._slots[slot] = [0] * len(SERIES)
        self._slots[slot][_series(visit)] += 1
        while len(self._slots) > _MOST_SLOTS:
            wider: dict[int, list[int]] = {}
            for slot, counts in self._slots.items():
                other = wider.get(slot // 2)
                wider[slot // 2] = [a + b for a, b in zip(counts, other, strict=True)] if other else counts
            self._slots, self._width = wider, 2 * self._width

    def progress(self) -> RequestsOverTime | None:
        if not (slots := sorted(self._slots)):
            return None
        steps = np.diff(slots, prepend=slots[0]).astype(float)
        usual = median_low(after - before for before, after in pairwise(slots)) if slots[1:] else 1
        long = steps > max(_LEAST_PAUSE / self._width, _LEAST_STEPS * usual)
        long &= steps > _LEAST_SHARE * steps[~long].sum()
        steps[long] = usual
        places = steps.cumsum()
        whole = float(places[-1]) + 1
        bars = min(_BARS, len(slots))
        counts = np.zeros((bars, len(SERIES)))
        np.add.at(counts, (places * bars / whole).astype(int), [self._slots[slot] for slot in slots])
        began, ended = slots[0] * self._width, (slots[-1] + 1) * self._width
        return RequestsOverTime(began, ended, whole * self._width, (places[long] / whole).tolist(), counts)


class Redirect(NamedTuple):
    url: str
    target: str
    status: int
    depth: int


def _answer(journal: Journal, serial: int, visit: Visit) -> tuple[int, Visit]:
    """A fetched URL whose latest visit was put off keeps the answer before it."""
    serial = serial if visit.is_answer else visit.previous or serial
    return serial, journal.get(serial)


def current_pages(job: Snapshot, url_counts: UrlCounts) -> Iterator[tuple[int, Visit]]:
    """Each page's latest answer, with its serial. It looks nothing up in the list, so it is quick."""
    answers = (_answer(job.journal, *each) for each in job.journal.visits() if url_counts.is_current(each[0]))
    return (each for each in answers if each[1].is_page)


class Traffic:
    def __init__(self, job: Snapshot, url_counts: UrlCounts, hosts: HostLog) -> None:
        self.timeline = Timeline()
        self.requests = self.received = self.revisits = self.rendered = self.web_pages = 0
        self.changes: Counter[Change] = Counter()
        self.types: Counter[str] = Counter()
        self.redirects: TopRows[Redirect] = TopRows(lambda each: (each.depth, each.url))
        self.lost_seed: Visit | None = None  # the latest visit of a seed that gave no page
        for serial, visit in job.journal.visits():
            if visit.requested:
                self._note_request(visit, hosts)
            if visit.kind is Kind.PAGE and visit.flags & SEED and not visit.is_page:
                self.lost_seed = visit
            if url_counts.is_current(serial):
                self._note_answer(_answer(job.journal, serial, visit)[1])

    def _note_request(self, visit: Visit, hosts: HostLog) -> None:
        self.requests += 1
        self.received += visit.size
        if visit.seconds:  # or it has no times of its own: another visit has them, or a repair made it
            hosts.note_request(visit)
        if (
            visit.kind is Kind.PAGE
            and visit.state is State.FETCHED
            and visit.previous
            and not visit.for_script
        ):
            self.revisits += 1
            self.changes[visit.change] += 1
        self.timeline.note(visit)

    def _note_answer(self, visit: Visit) -> None:
        if visit.redirect:
            self.redirects.add(Redirect(url_of(visit.url), url_of(visit.redirect), visit.status, visit.depth))
        self.rendered += visit.rendered
        if visit.is_page:
            self.web_pages += is_web_page(visit)
            has_room = visit.type in self.types or len(self.types) < _MOST_TYPES
            self.types[(visit.type or "none given") if has_room else "others"] += 1
