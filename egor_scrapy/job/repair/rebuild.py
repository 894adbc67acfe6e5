"""Repair: a new list, journal and manifest, made by replaying whatever is sound in the old ones."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from msgspec.structs import replace

from egor_scrapy import progress
from egor_scrapy.errors import Damaged
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.repair import salvage, swap
from egor_scrapy.job.repair.references import Relinker
from egor_scrapy.job.repair.serials import Renumbering
from egor_scrapy.job.repair.streams import StreamRepair, as_lost
from egor_scrapy.job.repair.unrecorded import UnrecordedPages, lacks_record
from egor_scrapy.job.repair.verify import Finding, verify
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store import body_index, policy_state
from egor_scrapy.job.store.derived_db import database_files
from egor_scrapy.job.store.entry import FOR_SCRIPT, SEED, Entry, to_entries
from egor_scrapy.job.store.inbox import holds_embeds
from egor_scrapy.job.store.journal import SEGMENT_VISITS
from egor_scrapy.job.store.listfile import Block
from egor_scrapy.job.store.lock import JobLock
from egor_scrapy.job.store.manifest import NAME, REPAIRED, SPARE, Manifest, Rereading, read_manifest
from egor_scrapy.job.store.owner import new_share
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.scope import site_marks

_REPLAYED_AT_ONCE = 2_000


@dataclass(slots=True)
class Repair:
    aside: Path | None = None  # where the old files are; None if nothing was wrong
    problems: list[Finding] = field(default_factory=list)
    urls: int = 0
    urls_lost: int | None = 0  # None if that cannot be told
    visits_lost: int = 0
    pages_reread: int = 0
    pages_to_refetch: int = 0
    options_lost: bool = False
    seed_lists_damaged: int = 0


def repair(path: Path) -> Repair:
    """Raises JobInUse, NewerFormat, and BadInput for what is not a job."""
    with suppress(Damaged):
        read_manifest(path)  # before the lock, which would leave its file in any folder
    lock, result = JobLock(path), Repair()
    try:
        if (path / REPAIRED).exists():
            result.aside = swap.finish(path)
        draft = swap.new_draft(path)
        result.urls = verify(path, lambda found: result.problems.append(found) if found.damage else None).urls
        if result.problems:
            with closing(JobWriter(draft)) as job:
                unwanted = _Rebuild(path, job, result).run()
            swap.commit(path, unwanted)
            result.aside = swap.finish(path)
        return result
    finally:
        lock.release()


def _holds_marks(block: Block) -> bool:
    return block.urls[0][1:2] == " "


class _Rebuild:
    def __init__(self, path: Path, job: JobWriter, result: Repair) -> None:
        self._path, self._job, self._result = path, job, result
        self._old = self._manifest(NAME)
        spare = self._old or self._manifest(SPARE)
        result.options_lost = spare is None
        self._base = spare or Manifest()
        job.amend(options=self._base.options, first_seeds=self._base.first_seeds, holds=self._base.holds)
        unfinished = self._base.rereading  # it begins again, as serials may move
        job.amend(revisits=self._base.revisits, rereading=unfinished and Rereading(unfinished.old))
        if self._base.share:  # under its old name, no agent would send it again what it has lost
            job.amend(share=new_share(path))
        self._state = JobState(job)
        self._unplayed: list[Visit] = []
        self._serials = Renumbering()
        self._runs_ahead = list(self._base.runs)
        damaged = {finding.file for finding in result.problems}
        self._seed_lists = sorted(path / name for name in damaged if name.startswith("inbox/"))
        self._list_is_damaged = not self._old or any(name.startswith("known") for name in damaged)

    def _manifest(self, name: str) -> Manifest | None:
        with suppress(Damaged):
            return read_manifest(self._path, name)
        return None

    def run(self) -> list[Path]:
        """Returns the files that are to be moved aside."""
        job, state, result = self._job, self._state, self._result
        self._take_seeds()
        streams = StreamRepair(self._path, job.path, self._base.streams, self._base.options)
        with closing(Relinker(job.journal.get)) as relinker, closing(UnrecordedPages()) as unrecorded:
            visits = streams.visits(self._saved_visits())
            for visit, was_reread in progress.track(visits, "Rebuilding", self._base.journal - 1):
                self._pass_runs(visit.time)
                unrecorded.add(visit)
                if lacks_record(visit):
                    visit = as_lost(visit)
                if was_reread and self._list_is_damaged and visit.kind is Kind.PAGE and not visit.depth:
                    self._guess_if_seed(visit)
                relinker.relink(job.journal.next_serial, visit, was_reread=was_reread)
                self._serials.renumber(job.journal.next_serial, visit)
                job.journal.append(visit)
                self._unplayed.append(visit)
                if len(self._unplayed) == _REPLAYED_AT_ONCE:
                    self._replay()
        self._replay()
        self._take_other_urls()
        to_render = len(mark(state, streams.to_render))
        self._pass_runs(inf)
        result.urls = job.known.tally.total()
        result.urls_lost = None
        if self._old:
            result.urls_lost = max(sum(count for *_, count in self._old.tally) - result.urls, 0)
        for block in self._blocks(path for path in self._seed_lists if not holds_embeds(path)):
            self._seed(dict(zip(block.urls, to_entries(block.rows), strict=True)))
        job.await_merge()
        job.amend(streams=streams.streams)
        save(job, state, last=True, quiet_since=None)
        result.urls, result.seed_lists_damaged = job.known.tally.total(), len(self._seed_lists)
        result.pages_reread, result.pages_to_refetch = (
            streams.pages_reread,
            streams.pages_lost + relinker.pages_lost + unrecorded.count + to_render,
        )
        bodies, policies = (
            database_files(self._path / name) for name in (body_index.NAME, policy_state.NAME)
        )
        return streams.strays + self._seed_lists + bodies + policies

    def _pass_runs(self, now: float) -> None:
        """Serials may have moved, so the runs are found again by the times at which they began and ended."""
        job, ahead = self._job, self._runs_ahead
        while True:
            runs, serial = job.manifest.runs, job.journal.next_serial
            if runs and runs[-1].ended and not runs[-1].end:
                if now <= runs[-1].ended:
                    return
                self._replay()
                save(job, self._state, runs=[*runs[:-1], replace(runs[-1], end=serial)], switch_shadow=True)
            elif ahead and now >= ahead[0].began:
                job.amend(runs=[*runs, replace(ahead.pop(0), first=serial, end=0)])
            else:
                return

    def _blocks(self, paths: Iterable[Path] | None = None) -> Iterator[Block]:
        """Older entries of a URL do no harm, as only its least depth and its flags are taken."""
        for path in sorted(self._path.glob("known/*.list")) if paths is None else paths:
            for block in salvage.sound_blocks(path):
                yield block
                self._save_if_large()

    def _save_if_large(self) -> None:
        job = self._job
        if job.has_many_changes or job.journal.next_serial - job.journal.first >= SEGMENT_VISITS:
            save(job, self._state)

    def _offer(self, offers: dict[str, Entry]) -> None:
        known = self._job.known.find(sorted(offers))
        for url, offer in offers.items():
            self._state.merge_one(url, offer, known.get(url))

    def _seed(self, seeds: dict[str, Entry]) -> None:
        self._state.add_marks(site_marks(sorted(seeds), named=True))
        self._offer({url: Entry(flags=entry.flags) for url, entry in seeds.items()})

    def _take_seeds(self) -> None:
        for block in self._blocks():
            if _holds_marks(block):
                self._state.add_marks(set(block.urls))
            else:
                entries = zip(block.urls, to_entries(block.rows), strict=True)
                self._seed({url: e for url, e in entries if e.flags & SEED and not e.parent and not e.hops})

    def _saved_visits(self) -> Iterator[Visit]:
        expected = 1
        for path in salvage.segments(self._path):
            for serial, visit in salvage.sound_visits(path.read_bytes()):
                if serial >= expected:
                    self._result.visits_lost += serial - expected
                    expected = serial + 1
                    self._serials.note_old(serial, visit)
                    yield visit
        self._result.visits_lost += max(self._base.journal - expected, 0)

    def _guess_if_seed(self, visit: Visit) -> None:
        """A page of depth 0 that nothing has led to was a seed."""
        self._replay()
        entry = self._job.known.get(visit.url)
        if (entry is None or entry.depth) and not visit.for_script:
            visit.flags |= SEED

    def _replay(self) -> None:
        visits, self._unplayed = self._unplayed, []
        pages = [visit for visit in visits if visit.kind is Kind.PAGE]
        if self._list_is_damaged:
            self._seed({v.url: Entry(flags=v.flags) for v in pages if v.flags & SEED and not v.hops})
        self._state.replay(self._job.journal.next_serial - len(visits))
        self._state.merge()
        # The Visit that gave a page its depth may be lost. 255 hops leave those of the entry as they are.
        self._offer({v.url: Entry(flags=v.flags, hops=255, depth=v.depth) for v in pages})
        if self._job.journal.has_unsynced and len(visits) > 100:
            self._job.commit()
        self._save_if_large()

    def _take_other_urls(self) -> None:
        """Those that only the old list knows of, and the lesser depths that only it has."""
        for block in self._blocks():
            if _holds_marks(block):
                continue
            known = self._job.known.find(block.urls)
            for url, saved in zip(block.urls, to_entries(block.rows), strict=True):
                now = known.get(url)
                offer = Entry(
                    flags=saved.flags,
                    hops=255 if now and not now.flags & FOR_SCRIPT else saved.hops,
                    depth=saved.depth,
                )
                if saved.reason == Reason.TRAP_SAME_PAGES:
                    offer = offer._replace(state=State.REFUSED, reason=saved.reason)
                if now and now.reason == Reason.CONTENT_TYPE and saved.state == State.PENDING and saved.visit:
                    # A change of the wanted types took the refusal back, and no Visit tells of that.
                    self._state.put(url, due := now._replace(state=State.PENDING, reason=Reason.NONE), now)
                    now = due
                self._state.merge_one(url, offer, now)
        self._state.merge()
