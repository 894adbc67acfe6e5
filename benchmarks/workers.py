"""CPU for each page in the planner and in its fetchers, which sets how many one planner can feed."""

import os
import time
from pathlib import Path

from benchmarks import egor
from benchmarks.web import Web

_HOSTS, _PAGES, _WORKERS = 100, 100, 2


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _sample(web: Web, planner: int, at_pages: int) -> tuple[int, float, float, float]:
    deadline = time.monotonic() + 600
    while (pages := web.report().distinct) < at_pages and time.monotonic() < deadline:
        time.sleep(0.05)
    children = Path(f"/proc/{planner}/task/{planner}/children").read_text().split()
    return pages, time.monotonic(), _cpu_seconds(planner), sum(_cpu_seconds(int(pid)) for pid in children)


def main() -> None:
    with Web(hosts=_HOSTS, pages=_PAGES) as web, egor.scratch() as folder:
        seeds = egor.write_seeds(folder, web.homes())
        words = egor.crawl(seeds, "--job", folder / "job", "--workers", _WORKERS)
        with egor.started(words, one_core=False) as process:
            # From just after the start to just before the end.
            first, last = (_sample(web, process.pid, pages) for pages in (200, _HOSTS * _PAGES - 1500))
    pages, seconds, planner, fetchers = (after - before for before, after in zip(first, last, strict=True))
    print(f"{_WORKERS} fetchers, sharing the cores with the server: {pages / seconds:.0f} pages a second")
    print(f"  CPU a page: planner {planner / pages * 1000:.3f} ms, fetcher {fetchers / pages * 1000:.3f} ms")
    print(
        f"  the planner's is {planner / fetchers:.2f} of a fetcher's, so it can feed {fetchers / planner:.0f}"
    )
