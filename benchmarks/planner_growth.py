"""The planner's part of `growth`: ten times the hosts, and ten times the pages, on made-up visits."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks import egor
from benchmarks.pages import page_of, path_of
from benchmarks.planner import drive, peak_mb
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import origin_of

# Hosts, and pages on each.
_PAIRS = (((20_000, 1), (200_000, 1)), ((100, 200), (100, 2000)))


def _crawl(hosts: int, pages: int) -> float:
    def answer(task: Task) -> Report:
        origin = origin_of(task.url).rstrip("/")
        first = (page_of(task.url.removeprefix(origin)) or 0) * 10 + 1
        links = tuple(origin + path_of(page) for page in (0, *range(first, min(first + 10, pages))))
        return Report(Visit(task.url, 1e9, status=200, depth=task.depth, links=links, digest=task.url))

    with egor.scratch() as job:
        inbox.post(job, ((f"https://www.site{host}.example/", False) for host in range(hosts)))
        seconds, requests = drive(job, Options(host_max_pages=10**6), Limits(delay=0), answer)
    assert requests == hosts * pages
    print(f"{hosts:,} hosts of {pages:,} pages: {seconds:.1f} s of CPU, {peak_mb():.0f} MB", flush=True)
    return seconds


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for pair in _PAIRS:
            small, large = (pool.submit(_crawl, *size).result() for size in pair)
            print(f"  {large / small:.1f} times the time")
