"""Merging sorted URLs into a known list."""

import time
from contextlib import closing

from benchmarks import egor
from benchmarks.pages import path_of
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.seeds.intake import take_inbox
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.writer import JobWriter

_COUNT = 1_000_000


def _urls(start: int) -> list[tuple[str, bool]]:
    return [(f"https://www.site{n % 499}.example{path_of(n)}", False) for n in range(start, 2 * _COUNT, 2)]


def main() -> None:
    with egor.scratch() as folder, closing(JobWriter(folder)) as job:
        state = JobState(job)
        for what, start in (("an empty list", 0), ("a list of as many, among which they all fall", 1)):
            inbox.post(folder, _urls(start))
            began = time.monotonic()
            take_inbox(job, state)
            print(f"{_COUNT:,} URLs into {what}: {_COUNT / (time.monotonic() - began):,.0f} a second")
        job.await_merge()
        save(job, state, last=True)
        rate = _COUNT / (time.monotonic() - began)
        print(f"  and on to one file of {job.known.files[0].count:,}: {rate:,.0f} a second in all")
