"""One journal of several: Visits in the order of their times, and their records copied as they are.

Invariant: each job's Visits keep their order, so whatever one refers to has its new serial before it does.
"""

import heapq
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from egor_scrapy import files
from egor_scrapy.job.bodies import locate_records
from egor_scrapy.job.left_out import PartsLeftOut
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Change, Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.merging.serials import LatestVisits, MergedSerials, Move
from egor_scrapy.planner.revisits import RevisitRecorder
from egor_scrapy.rules.outcomes import State


def in_time_order(jobs: Sequence[JobFiles]) -> Iterator[tuple[int, int, Visit]]:
    """Each Visit, after its job's place and its serial there."""

    def visits(source: int) -> Iterator[tuple[int, int, Visit]]:
        journal = jobs[source].journal
        return ((source, serial, journal.get(serial)) for serial in range(1, journal.next_serial))

    return heapq.merge(*map(visits, range(len(jobs))), key=lambda each: each[2].time)


def _records(job: JobFiles, visit: Visit) -> bytes:
    if not visit.length:
        return b""
    path, offset, length = locate_records(job, visit)
    try:
        with path.open("rb") as file:
            file.seek(offset)
            records = file.read(length)
    except FileNotFoundError:
        raise files.damaged(path, "it is missing") from None
    if len(records) < length:
        raise files.damaged(path, f"the record at byte {offset} is cut short")
    return records


class VisitCopier:
    def __init__(
        self, sources: Sequence[JobFiles], job: JobWriter, serials: MergedSerials, left_out: PartsLeftOut
    ) -> None:
        self._sources, self._job, self._serials, self._left_out = sources, job, serials, left_out
        self._agents = {share.agent for source in sources if (share := source.manifest.share)}
        self._revisits = RevisitRecorder(job, share_bodies=False)

    def take(self, source: int, old: int, visit: Visit) -> None:
        if visit.kind in (Kind.LINKS, Kind.HELD):
            move = self._take_letter(source, old, visit)
        else:
            move = self._serials.claim(source, old, visit) or self._copy(source, replace(visit))
        self._serials.note_move(source, old, move)

    def _take_letter(self, source: int, old: int, visit: Visit) -> Move:
        """It is kept only if its sender is missing, as it then tells where URLs came from."""
        page = visit.url if visit.kind is Kind.HELD else ""
        if visit.agent in self._agents or not (visit.links or page):
            return Move(0, True, page)
        if page:  # which is to be fetched again
            visit = replace(visit, kind=Kind.LINKS, links=(page,), embeds=(), redirect="")
        return self._serials.claim(source, old, visit) or Move(self._job.record(visit, b""), True, page)

    def _copy(self, source: int, visit: Visit) -> Move:
        job, move = self._job, self._serials.move
        records = _records(self._sources[source], visit)
        visit.parent, visit.previous, visit.original, visit.reused = (
            move(source, old).serial for old in (visit.parent, visit.previous, visit.original, visit.reused)
        )
        if visit.kind in (Kind.PAGE, Kind.REREAD):
            latest = self._serials.latest(visit.url)
            if visit.kind is Kind.PAGE and self._gives_way(source, visit, latest):
                visit.kind, visit.set_aside, visit.links, visit.embeds = Kind.ASIDE, True, (), ()
                visit.previous, visit.change = 0, Change.NONE
            else:
                self._follow(source, visit, latest, records)
        page = visit.url if visit.set_aside and not visit.requests else ""
        return Move(job.record(visit, records), visit.set_aside, page)

    def _gives_way(self, source: int, visit: Visit, latest: LatestVisits) -> bool:
        """Whether another job's answer stands: as it is later, or as this is only a script's file."""
        if not latest.answer or latest.source == source:
            return False
        answer = self._job.journal.get(latest.answer)
        return visit.for_script if visit.for_script != answer.for_script else answer.time > visit.time

    def _follow(self, source: int, visit: Visit, latest: LatestVisits, records: bytes) -> None:
        """Make the Visit that comes next the page's latest."""
        journal = self._job.journal
        serial, reading = journal.next_serial, latest.reading
        if visit.kind is Kind.REREAD:
            if visit.previous == latest.answer:
                latest = latest._replace(reading=serial)
        else:
            if visit.previous != latest.answer and (visit.previous or latest.source != source):
                visit.previous, visit.change = latest.answer, Change.NONE
                if visit.state is State.FETCHED and latest.answer:
                    self._revisits.note_change(visit, journal.get(latest.answer), records)
            latest = latest._replace(visit=serial)
            if visit.is_answer:
                latest = LatestVisits(serial, serial, serial, source)
        if latest.reading == serial:
            self._left_out.swap(journal.get(reading) if reading and self._left_out else None, visit)
        self._serials.note_latest(visit.url, latest)
