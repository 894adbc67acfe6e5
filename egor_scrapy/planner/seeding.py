"""Taking seeds from the inbox into the known list."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from egor_scrapy import progress
from egor_scrapy.planner.ledger import Ledger
from egor_scrapy.rules.scope import site_marks
from egor_scrapy.store import inbox
from egor_scrapy.store.job import JobWriter
from egor_scrapy.store.listfile import Block, ListFile

_SEEDS_SHOWN = 5


def _marking(ledger: Ledger, seeds: ListFile) -> Iterator[Block]:
    for block in progress.track(seeds, "Adding seeds", len(seeds.blocks)):
        ledger.add_marks(site_marks(block.urls, named=True))
        yield block


def _take(job: JobWriter, ledger: Ledger, seeds: ListFile) -> None:
    # The known URLs among the seeds are changed as the pass goes, which may spill the overlay. That is
    # safe, as the new file holds only URLs that no other does.
    for known in job.known.take_in(_marking(ledger, seeds), job.new_list_path()):
        for url, (old, offer) in known.items():
            ledger.merge_one(url, offer, old)
        ledger.bound_overlay()


def save(job: JobWriter, ledger: Ledger, *, last: bool = False, **changes: object) -> None:
    """Make a checkpoint."""
    ledger.merge()
    job.checkpoint(last=last, options=ledger.scope.options, holds=dict(ledger.holds.by_host), **changes)


def take_inbox(job: JobWriter, ledger: Ledger) -> bool:
    """A file leaves the inbox only after a checkpoint holds its URLs. Gives whether there were any."""
    paths: list[Path] = inbox.waiting(job.path)
    shown = list(job.manifest.first_seeds)
    for number, path in enumerate(paths, 1):
        _take(job, ledger, seeds := ListFile(path))
        if number % 50 == 0:
            save(job, ledger)  # merges the new lists, each of which holds a file open
        shown += seeds.read(0).urls[:_SEEDS_SHOWN]
    if paths:
        save(job, ledger, first_seeds=list(dict.fromkeys(shown))[:_SEEDS_SHOWN])
    for path in paths:
        path.unlink()
    return bool(paths)


def merge_inbox(path: Path) -> tuple[int, int]:
    """For a job that is idle. Gives its counts of URLs before and after."""
    with closing(JobWriter(path)) as job:
        ledger = Ledger(job)
        ledger.merge()
        before = job.known.tally.total()
        take_inbox(job, ledger)
        job.await_merge()
        save(job, ledger, last=True)
        return before, job.known.tally.total()
