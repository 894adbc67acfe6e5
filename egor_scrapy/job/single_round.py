"""Making the scratch job in which `egor process` does its one round."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path

from egor_scrapy.job.bare_list import Notes, open_list
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import NAMED, SEED, Entry, to_rows
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.job.store.listfile import BLOCK_URLS, Block
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.scope import site_marks

Line = tuple[str, int | None]  # a URL, and its depth if it was given one


def _offer(url: str, depth: int | None, notes: Notes) -> Entry:
    if depth is None:
        return Entry(flags=SEED | NAMED)
    # A seed's redirect has depth 0 too, and it was a server that chose its target, not the user.
    if hop := notes.hops.get(url):
        return Entry(flags=hop.flags, hops=hop.hops, depth=min(depth, hop.depth))
    return Entry(flags=SEED | NAMED if depth == 0 and notes.has_all_hops else 0, depth=depth)


def _offers(incoming: Iterable[Line], notes: Notes, folder: Path) -> Iterator[Block]:
    """Each URL once, at its least depth. A space sorts before any byte of a URL, and no depth before any."""
    lines = (f"{url} {'' if depth is None else f'{depth:09d}'}\n".encode() for url, depth in incoming)
    pairs = (line.decode()[:-1].rpartition(" ") for line in sorted_lines(lines, folder))
    least = (next(group) for _, group in groupby(pairs, key=lambda pair: pair[0]))
    while part := list(islice(least, 16 * BLOCK_URLS)):
        entries = (_offer(url, int(depth) if depth else None, notes) for url, _, depth in part)
        yield Block([url for url, _, _ in part], to_rows(entries))


def _marking(state: JobState, blocks: Iterable[Block]) -> Iterator[Block]:
    for urls, rows in blocks:
        for flags in (SEED | NAMED, SEED):
            places = (rows["flags"] & (SEED | NAMED) == flags).nonzero()[0]
            state.add_marks(site_marks((urls[at] for at in places), named=flags != SEED))
        yield Block(urls, rows)


def _take(job: JobWriter, state: JobState, blocks: Iterable[Block]) -> None:
    for known in job.known.take_in(_marking(state, blocks), job.new_list_path()):
        for url, (old, offer) in known.items():
            state.merge_one(url, offer, old)
            if offer.flags & ~old.flags & NAMED and (entry := job.known.get(url)):
                state.put(url, entry._replace(flags=entry.flags | NAMED), entry)
        state.job.bound_overlay()


def make_job(path: Path, existing: Path, incoming: Iterable[Line], options: Options, *, wary: bool) -> None:
    """`wary` is for a time when hosts may have been asked since `existing` was written."""
    blocks, notes = open_list(existing)
    with closing(JobWriter(path)) as job:
        job.amend(options=notes.options, holds=notes.holds, quiet_since=None if wary else notes.quiet_since)
        state = JobState(job)
        _take(job, state, blocks)
        _take(job, state, _offers(incoming, notes, path))
        state.change_options(options)
        save(job, state, last=True)


def resume_job(path: Path, options: Options) -> None:
    """A job remembers options, but a round has only those that it is given."""
    with closing(JobWriter(path)) as job:
        state = JobState(job)
        state.change_options(options)
        save(job, state, last=True)
