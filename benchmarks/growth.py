"""Time and memory for ten times the hosts, and for ten times the pages, within 1,024 open files."""

from benchmarks import egor
from benchmarks.web import Web


def _crawl(hosts: int, pages: int) -> tuple[float, float]:
    with Web(hosts=hosts, pages=pages, kind="small") as web, egor.scratch() as folder:
        cost = egor.run(egor.crawl(egor.write_seeds(folder, web.homes()), "--job", folder / "job"))
        report = web.report()
    assert report.requests == report.distinct == hosts * pages, report
    seconds = cost.began + cost.seconds - report.first
    print(f"  {hosts:,} hosts of {pages:,} pages: {seconds:.1f} s from the first page, {cost.peak_mb:.0f} MB")
    return seconds, cost.peak_mb


def main() -> None:
    for what, small, large in (("hosts", (1000, 4), (10_000, 4)), ("pages", (100, 200), (100, 2000))):
        print(f"ten times the {what}:")
        (seconds, memory), (more_seconds, more_memory) = _crawl(*small), _crawl(*large)
        print(f"  {more_seconds / seconds:.1f} times the time, {more_memory / memory:.2f} times the memory")
