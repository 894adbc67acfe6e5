"""Checking a job as it was last committed. Nothing is written, and a crawl may be running."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from egor_scrapy import files, progress
from egor_scrapy.job.repair import salvage
from egor_scrapy.job.repair.references import broken_references
from egor_scrapy.job.repair.scan import Claims, Piece, has_its_dom, scan
from egor_scrapy.job.repair.unrecorded import UnrecordedPages
from egor_scrapy.job.repair.verify_list import Agreement, check_list
from egor_scrapy.job.store import inbox, journal
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.job.store.manifest import (
    NAME,
    REPAIRED,
    SPARE,
    Manifest,
    Stream,
    lists_in_use,
    read_manifest,
    with_later_streams,
)
from egor_scrapy.job.store.visit import Visit


class Finding(NamedTuple):
    file: str  # within the job
    what: str
    damage: bool = True


@dataclass(slots=True)
class Checked:
    urls: int = 0
    visits: int = 0
    records: int = 0
    problems: int = 0


def verify(job: Path, tell: Callable[[Finding], None]) -> Checked:
    """Calls `tell` with each finding. Raises NewerFormat, and BadInput for what is not a job."""
    with closing(UnrecordedPages()) as unrecorded:
        return _Check(job, tell, unrecorded).run()


class _Check:
    def __init__(self, job: Path, tell: Callable[[Finding], None], unrecorded: UnrecordedPages) -> None:
        self._job, self._tell, self._unrecorded = job, tell, unrecorded
        self._checked = Checked()
        self._journal_is_whole = True

    def _problem(self, path: Path, what: str) -> None:
        self._checked.problems += 1
        self._tell(Finding(os.path.relpath(path, self._job), what))

    def _note(self, path: Path, what: str) -> None:
        self._tell(Finding(os.path.relpath(path, self._job), what, damage=False))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except files.DamagedFile as error:
            self._problem(error.path, error.what)

    def run(self) -> Checked:
        # Listed before the manifest is read, so that what a running crawl makes next is not among them.
        present = [
            p for name in ("known", "journal", "links", "streams") for p in self._job.glob(f"{name}/*")
        ]
        try:
            manifest, lists = self._open()
        except files.DamagedFile as error:
            self._problem(error.path, error.what)
            self._check_each_alone()
        else:
            self._check_together(manifest, lists)
            self._check_strays(manifest, sorted(present))
        if (self._job / SPARE).exists() and not (self._job / REPAIRED).exists():  # a crawl writes it again
            with self._reporting():
                read_manifest(self._job, SPARE)
        for path in inbox.waiting(self._job):
            with suppress(FileNotFoundError), self._reporting():
                check_list(ListFile(path), self._problem)
        return self._checked

    def _open(self) -> tuple[Manifest, dict[str, ListFile | files.DamagedFile]]:
        while True:
            manifest, gone = read_manifest(self._job), False
            lists: dict[str, ListFile | files.DamagedFile] = {}
            for name in lists_in_use(manifest):
                try:
                    lists[name] = ListFile(path := self._job / "known" / name)
                except files.DamagedFile as error:
                    lists[name] = error
                except FileNotFoundError:
                    lists[name], gone = files.damaged(path, "it is missing"), True
            if not gone or read_manifest(self._job) == manifest:
                return manifest, lists

    def _check_each_alone(self) -> None:
        for path in sorted(self._job.glob("known/*.list")):
            with self._reporting():
                check_list(ListFile(path), self._problem)
        for path in salvage.segments(self._job):
            data = path.read_bytes()
            with self._reporting():
                frames = journal.whole_frames(path, data, int(path.stem), None)
                self._checked.visits += sum(frame.size for frame in frames)
        for path in sorted(self._job.glob("streams/*.warc.gz")):
            size = path.stat().st_size
            for piece in progress.track(
                scan(path, size), "Checking a stream", size, lambda each: each.offset
            ):
                self._count(path, piece)

    def _check_together(self, manifest: Manifest, lists: dict[str, ListFile | files.DamagedFile]) -> None:
        recent = self._segment(manifest.journal, None)
        manifest = with_later_streams(manifest, read_manifest(self._job))
        sound = {}
        for name, file in lists.items():
            if isinstance(file, files.DamagedFile):
                self._problem(file.path, file.what)
            elif check_list(file, self._problem):
                sound[name] = file
        agreement = None
        if sound.keys() >= set(manifest.known):
            agreement = Agreement([sound[name] for name in manifest.known], self._job, self._problem)
            self._checked.urls = agreement.check_tally(manifest)
        ends = {v.stream: v.offset + v.length for _, v in salvage.sound_visits(recent) if v.length}
        visits = manifest.journal + sum(frame.size for frame in journal.find_frames(recent))
        claims = Claims(progress.track(self._visits(manifest, recent, agreement), "Checking", visits))
        for number, stream in enumerate(manifest.streams):
            self._check_stream(number, stream, max(stream.length, ends.get(number, 0)), claims)
        if unnamed := {
            visit.stream + 1 for visit, _ in claims.match(2**32, iter(())) if visit and visit.length
        }:
            self._problem(self._job / NAME, f"it does not name stream {min(unnamed)}, which the journal does")
        if count := self._unrecorded.count:
            self._problem(
                self._job / "streams",
                f"it has no record of pages that count as fetched, as after a crawl with StreamPipeline off: "
                f"{count:,}, first {self._unrecorded.first()}. Repair the job, and crawl it again",
            )
        if self._journal_is_whole:
            with self._reporting():
                broken = broken_references(journal.Journal(self._job, manifest.links, manifest.journal))
                if url := next(broken, ""):
                    what = f"it has visits that refer to the wrong ones: {1 + sum(1 for _ in broken):,}"
                    self._problem(self._job / "journal", f"{what}, first {url}")
        if agreement:
            agreement.finish(journal_is_whole=self._journal_is_whole)

    def _segment(self, first: int, end: int | None) -> bytes:
        """Its committed bytes, or all of them if it is damaged."""
        data = b""
        with self._reporting():
            path, data = journal.read_segment(self._job, first, is_open=end is None)
            frames = journal.whole_frames(path, data, first, end)
            if (size := frames[-1].end if frames else files.HEADER.size) < len(data):
                self._note(path, "it ends in an unfinished write, which does not count")
            return data[:size]
        self._journal_is_whole = False
        return data

    def _visits(self, manifest: Manifest, recent: bytes, agreement: Agreement | None) -> Iterator[Visit]:
        for first, end in zip(manifest.links, [*manifest.links, manifest.journal][1:], strict=True):
            for serial, visit in salvage.sound_visits(self._segment(first, end)):
                if agreement:
                    agreement.add(serial, visit)
                self._checked.visits += 1
                self._unrecorded.add(visit)
                yield visit
        for _, visit in salvage.sound_visits(recent):
            self._checked.visits += 1
            self._unrecorded.add(visit)
            yield visit

    def _count(self, path: Path, piece: Piece) -> None:
        if piece.fault:
            self._problem(path, piece.fault)
        else:
            self._checked.records += 1

    def _is_still_closed(self, stream: Stream) -> bool:
        """A watch may have gone on with it since the check began."""
        return stream.closed and stream in read_manifest(self._job).streams

    def _check_stream(self, number: int, stream: Stream, end: int, claims: Claims) -> None:
        path, size = self._job / "streams" / stream.name, None
        with suppress(FileNotFoundError):
            size = path.stat().st_size
        if size is None and end:
            self._problem(path, "it is missing")
        elif size is not None and (size < end or (size > end and self._is_still_closed(stream))):
            self._problem(path, f"it has {size} bytes, and should have {end}")
        elif size is not None and size > end:
            self._note(path, f"its last {size - end:,} bytes are not committed, and do not count")
        lost, unclaimed, first_lost = 0, 0, ""
        for visit, pieces in claims.match(number, scan(path, min(end, size or 0))):
            for piece in pieces:
                self._count(path, piece)
            if visit is None:
                unclaimed += pieces[0].kind not in ("", "warcinfo", "request")
            elif visit.length and not (
                pieces
                and pieces[0].is_reply_of(visit)
                and sum(p.length for p in pieces) == visit.length
                and has_its_dom(visit, pieces)
            ):
                lost, first_lost = lost + 1, first_lost or visit.url
        if lost:
            self._problem(path, f"it lacks records that the journal has in it: {lost:,}, first {first_lost}")
        if unclaimed:
            self._problem(path, f"it has records that the journal does not: {unclaimed:,}")

    def _check_strays(self, manifest: Manifest, present: list[Path]) -> None:
        segments = list(map(journal.segment_name, manifest.links))
        named = {
            "known": set(lists_in_use(manifest)),
            "journal": {*segments, journal.segment_name(manifest.journal)},
            "links": set(segments),
            "streams": {stream.name for stream in manifest.streams},
        }
        for path in present:
            if path.name in named[path.parent.name] or not path.exists():
                continue
            if path.match("streams/*.warc.gz") or path.match(f"links/{journal.SEGMENTS}"):
                self._problem(path, f"it is a stray: {NAME} does not name it")
            else:
                self._note(path, "it is not part of the job")
