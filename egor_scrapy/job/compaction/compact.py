"""A compaction: it works out what to do, says so, builds it aside, and swaps it in as a repair does."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from egor_scrapy import files
from egor_scrapy.errors import EgorError
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.compaction.retention import Keep, Retention
from egor_scrapy.job.compaction.rewrite import JoinedStreams, stream_groups, without_records, write_segments
from egor_scrapy.job.repair import swap
from egor_scrapy.job.repair.verify import Finding, verify
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.journal import SEGMENT_BYTES, SEGMENT_VISITS, segment_name
from egor_scrapy.job.store.lock import JobLock
from egor_scrapy.job.store.manifest import NAME, REPAIRED, read_manifest, write_manifest
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter


@dataclass(slots=True)
class Compaction:
    """What is to be done."""

    replies: int  # whose records are dropped
    urls: int  # of those
    bytes: int
    streams: int
    streams_after: int
    joins_segments: bool

    @property
    def is_needed(self) -> bool:
        return bool(self.replies or self.streams_after < self.streams or self.joins_segments)


# It is given the plan and the Visits that lose their records, before any does.
Announce = Callable[[Compaction, Iterator[Visit]], None]


def _has_small_segments(job: JobFiles) -> bool:
    """Whether two in a row would fit in one."""
    firsts = [*job.journal.closed, job.journal.first]
    paths = (job.path / "links" / segment_name(first) for first in job.journal.closed)
    sizes = [path.stat().st_size if path.exists() else 0 for path in paths]
    return any(
        end - first < SEGMENT_VISITS and sum(pair) < SEGMENT_BYTES
        for first, end, pair in zip(firsts, firsts[2:], pairwise(sizes), strict=False)
    )


@contextmanager
def _planned(job: JobFiles, keep: Keep, announce: Announce) -> Iterator[tuple[Compaction, Retention]]:
    try:
        with closing(Retention(job, keep)) as retention:
            dropped, streams = retention.bytes_by_stream(), job.committed_streams()
            sizes = sum(dropped.values()), len(streams), len(stream_groups(streams, dropped))
            plan = Compaction(*retention.counts(), *sizes, _has_small_segments(job))
            announce(plan, map(job.journal.get, retention.serials()))
            yield plan, retention
    except sqlite3.OperationalError as error:
        raise EgorError(
            f"Cannot use a temporary file: {error}. Make room, or set TMPDIR. Nothing was dropped."
        ) from None


def dry_run(path: Path, keep: Keep, announce: Announce) -> None:
    """It writes nothing, and a crawl may be running."""
    with _planned(JobFiles(path), keep, announce):
        pass


def compact(path: Path, keep: Keep, announce: Announce) -> None:
    """Raises Damaged unless the job is sound, as an older version may be the only good one."""

    def refuse_damage(found: Finding) -> None:
        if found.damage:
            raise files.damaged(path / found.file, found.what)

    if (path / REPAIRED).exists():
        lock = JobLock(path)
        try:
            swap.finish(path)
        finally:
            lock.release()
    read_manifest(path)  # or the writer would make a job
    with closing(JobWriter(path)) as job:
        draft = swap.new_draft(path)
        if job.journal.next_serial > job.journal.first:
            save(job, JobState(job), last=True)
        with _planned(job, keep, announce) as (plan, retention):
            if not plan.is_needed:
                return
            verify(path, refuse_damage)
            try:
                _build(job, retention, draft)
                swap.commit_compaction(path, ["streams", "links", NAME])
            finally:
                swap.new_draft(path)  # on a full disk, it would hold what room there was
        swap.finish(path)


def _build(job: JobWriter, retention: Retention, draft: Path) -> None:
    for name in ("streams", "links"):
        (draft / name).mkdir(parents=True)
    old, dropped = job.manifest.streams, retention.bytes_by_stream()
    with closing(JoinedStreams(job.path, draft, old, stream_groups(old, dropped), dropped)) as streams:
        visits = (
            without_records(visit) if retention.drops(serial) else streams.moved(visit)
            for serial, visit in job.journal.visits()
        )
        links = write_segments(draft / "links", visits)
        write_manifest(draft, replace(job.manifest, links=links, streams=streams.finish()))
