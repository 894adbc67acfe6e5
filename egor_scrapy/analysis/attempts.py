"""Visits as a person reads them: a row for each attempt at a URL."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from egor_scrapy import formatting
from egor_scrapy.errors import printable
from egor_scrapy.job.store.journal import Journal, segment_name
from egor_scrapy.job.store.lock import writer_of
from egor_scrapy.job.store.manifest import read_manifest
from egor_scrapy.job.store.visit import ATTEMPTS, Visit
from egor_scrapy.rules.keys import url_of

_POLL_SECONDS = 0.25


class AttemptRow(NamedTuple):
    time: str
    url: str
    kind: str  # page, sitemap, script, robots or aside
    depth: int
    state: str
    reason: str | None
    status: int | None
    detail: str | None
    redirect: str | None
    change: str | None
    requested: bool
    type: str | None
    size: int
    seconds: float

    @classmethod
    def of(cls, visit: Visit) -> "AttemptRow":
        when = datetime.fromtimestamp(visit.time, UTC).isoformat(timespec="milliseconds")
        detail = visit.detail or ("rendered" if visit.rendered else "")
        if visit.retry_after:
            detail = detail or f"status {visit.status}"
            detail += f", with a Retry-After of {formatting.span(visit.retry_after)}"
        return cls(
            when.replace("+00:00", "Z"),
            url_of(visit.url),
            "sitemap" if visit.is_sitemap else "script" if visit.for_script else visit.kind.name.lower(),
            visit.depth,
            visit.state.label,
            ": ".join(each.label for each in (visit.reason, visit.cause) if each) or None,
            304 if visit.not_modified else visit.status or None,
            detail or None,
            url_of(visit.redirect) or None,
            visit.change.name.lower() if visit.change else None,
            visit.requested,
            visit.type or None,
            visit.size,
            round(visit.seconds, 3),
        )

    def line(self, *, with_url: bool = True) -> str:
        cost = f"{self.size:>9,} B {self.seconds:6.2f} s" if self.requested else f"{'not requested':>20}"
        words = [self.time, f"{self.state:7}", f"{self.status or '-':>3}", cost]
        if with_url:
            words += [f"depth {self.depth}", self.url]
        if self.redirect:
            words.append(f"-> {self.redirect}")
        if notes := [note for note in (self.reason, self.detail, self.change) if note]:
            words.append(f"({': '.join(notes)})")
        return printable(" ".join(words))


def open_journal(job: Path) -> Journal:
    manifest = read_manifest(job)
    return Journal(job, manifest.links, manifest.journal)


def attempts_in(journal: Journal, start: int = 1) -> Iterator[Visit]:
    return (visit for _, visit in journal.visits(start) if visit.kind in ATTEMPTS)


def follow(job: Path, journal: Journal) -> Iterator[Iterator[Visit]]:
    """Yields groups of the visits committed after `journal`. Waits for a crawl, and ends when it does."""
    has_run, seen = False, None
    while True:
        is_running = writer_of(job) is not None  # checked first, so that the last read misses nothing
        segment = job / "journal" / segment_name(journal.first)
        try:
            size = journal.first, segment.stat().st_size
        except FileNotFoundError:  # the crawl has started the next segment
            size = None
        if size is None or size != seen or (not is_running and has_run):
            start, journal, seen = journal.next_serial, open_journal(job), size
            has_run |= journal.next_serial > start and not is_running and writer_of(job) is None
            yield attempts_in(journal, start)
        if has_run and not is_running:
            return
        has_run |= is_running
        time.sleep(_POLL_SECONDS)
