"""0.5 and 5 million known URLs: disk, memory, start-up, and a chain of tiny rounds among them."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks import egor
from benchmarks.pages import path_of
from benchmarks.web import Web

_HOSTS, _CHAIN = 200, 2000


def _urls(web: Web, count: int) -> Iterator[str]:
    """In no order, each with a path of its own."""
    origins, choose = [home.rstrip("/") for home in web.homes()], random.Random(0).choice
    return (choose(origins) + path_of(number + 1) for number in range(count))


def _chain_seconds(job: Path, *words: str) -> float:
    with Web(hosts=1, pages=_CHAIN, kind="chain") as chain:
        egor.run(egor.crawl(chain.url(0), "--job", job, *words))
        report = chain.report()
    assert report.distinct == _CHAIN, report
    return report.last - report.first


def main() -> None:
    with Web(hosts=_HOSTS, pages=5_000_001, kind="small") as web, egor.scratch() as folder:
        seconds = []
        for count in (500_000, 5_000_000):
            job = folder / str(count)
            added = egor.run(egor.command("add", job, egor.write_seeds(folder, _urls(web, count))))
            size = sum(path.stat().st_size for path in job.rglob("*") if path.is_file())
            web.reset()
            run = egor.run(egor.crawl("--job", job, "--max-pages", 1000))
            seconds.append(added.seconds)
            print(f"{count:,} URLs: {size / count:.1f} bytes each")
            print(f"  egor add: {added.seconds:.1f} s, {added.peak_mb:.0f} MB")
            first = web.report().first - run.began
            print(f"  1,000 pages: {run.seconds:.1f} s, {run.peak_mb:.0f} MB, the first after {first:.1f} s")
        print(f"ten times the URLs took {seconds[1] / seconds[0]:.1f} times as long to add")
        # The chain must be all that is due, so the other URLs are settled first, by refusing them.
        others = ("--exclude", f":{web.port}/")
        egor.run(egor.crawl("--job", job, *others))
        empty, full = _chain_seconds(folder / "empty", *others), _chain_seconds(job, *others)
        print(f"a chain of {_CHAIN:,} pages: {empty:.1f} s in an empty job, {full:.1f} s in the large one")
        print(f"  {full / empty:.2f} times as long")
