"""Taking seeds from the inbox into the known list."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from egor_scrapy import progress
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.entry import to_entries
from egor_scrapy.job.store.listfile import Block, ListFile
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.scope import site_marks

SEEDS_SHOWN = 5


def _marking(state: JobState, seeds: ListFile) -> Iterator[Block]:
    for block in progress.track(seeds, "Adding seeds", len(seeds.blocks)):
        state.add_marks(site_marks(block.urls, named=True))
        yield block


def _take(job: JobWriter, state: JobState, seeds: ListFile) -> None:
    # The known URLs among the seeds are changed as the pass goes, which may spill the overlay. That is
    # safe, as the new file holds only URLs that no other does.
    for known in job.known.take_in(_marking(state, seeds), job.new_list_path()):
        for url, (old, offer) in known.items():
            state.merge_one(url, offer, old)
        job.bound_overlay()


def _take_embeds(job: JobWriter, state: JobState, embeds: ListFile) -> None:
    for urls, rows in embeds:
        known = job.known.find(urls)
        for url, offer in zip(urls, to_entries(rows), strict=True):
            is_held = offer.parent < job.journal.next_serial  # a repair may have dropped visits since
            state.merge_one(url, offer if is_held else offer._replace(parent=0), known.get(url))
        job.bound_overlay()


def take_inbox(job: JobWriter, state: JobState) -> bool:
    """A file leaves the inbox only after a checkpoint holds its URLs. Returns whether there were any."""
    paths: list[Path] = inbox.waiting(job.path)
    if paths:
        job.refuse_if_moved()  # or they are another job's
    shown = list(job.manifest.first_seeds)
    for number, path in enumerate(paths, 1):
        if inbox.holds_embeds(path):
            _take_embeds(job, state, ListFile(path))
            continue
        _take(job, state, seeds := ListFile(path))
        if number % 50 == 0:
            save(job, state)  # merges the new lists, each of which holds a file open
        shown += seeds.read(0).urls[:SEEDS_SHOWN]
    if paths:
        save(job, state, first_seeds=list(dict.fromkeys(shown))[:SEEDS_SHOWN])
    for path in paths:
        path.unlink()
    return bool(paths)


def merge_inbox(path: Path) -> tuple[int, int]:
    """For a job that is idle. Returns its counts of URLs before and after."""
    with closing(JobWriter(path)) as job:
        state = JobState(job)
        state.merge()
        before = job.known.tally.total()
        take_inbox(job, state)
        job.await_merge()
        save(job, state, last=True)
        return before, job.known.tally.total()
