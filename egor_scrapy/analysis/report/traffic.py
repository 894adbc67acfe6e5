"""One pass over the journal: the requests over time, and the types and redirects of what stands fetched."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from egor_scrapy.analysis.report.census import Census
from egor_scrapy.analysis.report.hosts import HostLog
from egor_scrapy.analysis.report.listing import Listing
from egor_scrapy.analysis.report.timeline import Timeline
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.rules.outcomes import State
from egor_scrapy.store.entry import SEED, url_of
from egor_scrapy.store.journal import Journal
from egor_scrapy.store.visit import Change, Kind, Visit

_MOST_TYPES = 1000  # a server can make up any number


class Redirect(NamedTuple):
    url: str
    target: str
    status: int
    depth: int


def _answer(journal: Journal, serial: int, visit: Visit) -> tuple[int, Visit]:
    """A fetched URL whose latest Visit was put off keeps the answer before it."""
    serial = serial if visit.is_answer else visit.previous or serial
    return serial, journal.get(serial)


def standing_pages(job: Snapshot, census: Census) -> Iterator[tuple[int, Visit]]:
    """Each page's latest answer, with its serial. It looks nothing up in the list, so it is quick."""
    answers = (_answer(job.journal, *each) for each in job.journal.visits() if census.stands(each[0]))
    return (each for each in answers if each[1].is_page)


class Traffic:
    def __init__(self, job: Snapshot, census: Census, hosts: HostLog) -> None:
        self.timeline = Timeline()
        self.requests = self.received = self.revisits = 0
        self.changes: Counter[Change] = Counter()
        self.types: Counter[str] = Counter()
        self.redirects: Listing[Redirect] = Listing(lambda each: (each.depth, each.url))
        self.lost_seed: Visit | None = None  # the latest Visit of a seed that gave no page
        for serial, visit in job.journal.visits():
            if visit.requested:
                self._note_request(visit, hosts)
            if visit.flags & SEED and not visit.is_page:
                self.lost_seed = visit
            if census.stands(serial):
                self._note_answer(_answer(job.journal, serial, visit)[1])

    def _note_request(self, visit: Visit, hosts: HostLog) -> None:
        self.requests += 1
        self.received += visit.size
        if visit.seconds:  # or it has no times of its own: another Visit has them, or a repair made it
            hosts.note_request(visit)
        if visit.kind is Kind.PAGE and visit.state is State.FETCHED and visit.previous:
            self.revisits += 1
            self.changes[visit.change] += 1
        self.timeline.note(visit)

    def _note_answer(self, visit: Visit) -> None:
        if visit.redirect:
            self.redirects.add(Redirect(url_of(visit.url), url_of(visit.redirect), visit.status, visit.depth))
        if visit.is_page:
            has_room = visit.type in self.types or len(self.types) < _MOST_TYPES
            self.types[(visit.type or "none given") if has_room else "others"] += 1
