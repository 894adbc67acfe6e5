"""A bare list: one list file outside any job, as `egor process` reads and writes it.

Its entries name no Visit. What one round must tell the next is in the file's notes: `Notes`, as MessagePack.
"""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec

from egor_scrapy import files
from egor_scrapy.errors import BadInput, Damaged
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, SEED
from egor_scrapy.job.store.listfile import Block, ListFile, ListWriter
from egor_scrapy.job.store.listindex import MAGIC
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.scope import stays_in_domain
from egor_scrapy.rules.waits import HostWait

NOTES_VERSION = 1
_MOST_HOPS = 100_000


class Hop(NamedTuple):
    """What a line of DEPTH URL cannot say of a redirect's target, or of what a page embeds."""

    depth: int
    hops: int
    flags: int


class Notes(msgspec.Struct, frozen=True):
    version: int = NOTES_VERSION
    options: Options = Options()  # those under which the list's refusals were made
    holds: dict[str, HostWait] = {}
    quiet_since: float | None = 0.0
    hops: dict[str, Hop] = {}  # found in the round that wrote the list
    has_all_hops: bool = True  # of those at depth 0, which would otherwise pass for seeds


def _detached(blocks: Iterator[Block]) -> Iterator[Block]:
    for urls, rows in blocks:
        rows["visit"] = rows["parent"] = rows["reread"] = 0
        yield Block(urls, rows)


def _damaged(path: Path) -> Damaged:
    return Damaged(f"{path} is damaged: it is cut short or fails a checksum. Restore a copy.")


def _blocks(file: ListFile) -> Iterator[Block]:
    try:
        yield from file
    except Damaged:
        raise _damaged(file.path) from None


def open_list(path: Path) -> tuple[Iterator[Block], Notes]:
    """A file that is empty, or is not there, is an empty list."""
    try:
        with path.open("rb") as stream:
            start = stream.read(len(MAGIC))
    except FileNotFoundError:
        start = b""
    if not start:
        return iter(()), Notes()
    if not MAGIC.startswith(start):
        raise BadInput(
            f"{path} is not a list file. `egor process` writes those, and they are not text: "
            "give it a text file of URLs with -i."
        )
    try:
        file = ListFile(path)
    except Damaged:
        raise _damaged(path) from None
    notes = msgspec.msgpack.decode(file.notes, type=Notes) if file.notes else Notes()
    files.check_version(path, notes.version, NOTES_VERSION)
    return _detached(_blocks(file)), notes


def _hops(state: JobState) -> tuple[dict[str, Hop], bool]:
    found: dict[str, Hop] = {}
    has_all = True
    for _, visit in state.job.journal.visits():
        if visit.kind not in (Kind.PAGE, Kind.REREAD):
            continue
        for url in filter(None, (visit.redirect, *visit.embeds)):
            embedded = EMBEDDED if url != visit.redirect else visit.flags & EMBEDDED
            seed = url == visit.redirect and visit.flags & SEED and stays_in_domain(visit.url, url)
            hop = Hop(visit.depth, min(visit.hops + 1, 255), SEED if seed else embedded)
            best, other = sorted((hop, found.get(url, hop)))
            found[url] = best._replace(flags=best.flags | other.flags & EMBEDDED)
        if len(found) > 2 * _MOST_HOPS:
            # The longest chains are kept, so that an endless one is always cut.
            ranked = sorted(found.items(), key=lambda item: (-item[1].hops, item[1].depth))
            has_all &= all(hop.depth for _, hop in ranked[_MOST_HOPS:])
            found = dict(ranked[:_MOST_HOPS])
    return found, has_all


def write_list(state: JobState, path: Path) -> None:
    """Write a job's known list as a bare list."""
    options, quiet_since = state.scope.options, state.job.manifest.quiet_since
    notes = Notes(NOTES_VERSION, options, state.waits.by_host, quiet_since, *_hops(state))
    with ListWriter(path, msgspec.msgpack.encode(notes)) as writer:
        for urls, rows in _detached(state.known.blocks()):
            # Without its Visit, a script's file would pass for a fetched page once a link led to it.
            if not (kept := rows["flags"] & FOR_SCRIPT == 0).all():
                urls, rows = list(compress(urls, kept)), rows[kept]
            writer.add(urls, rows)
