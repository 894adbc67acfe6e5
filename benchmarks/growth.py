"""Time and memory for ten times the hosts, and for ten times the pages, within 1,024 open files."""

from contextlib import ExitStack

from benchmarks import egor
from benchmarks.web import MOST_HOSTS, Web

# Hosts, and pages on each.
_PAIRS = (((1000, 4), (10_000, 4)), ((20_000, 2), (200_000, 2)), ((100, 200), (100, 2000)))


def _crawl(hosts: int, pages: int) -> tuple[float, float]:
    with ExitStack() as stack, egor.scratch() as folder:
        webs = [
            stack.enter_context(Web(min(hosts - first, MOST_HOSTS), pages, kind="small", first=first))
            for first in range(0, hosts, MOST_HOSTS)
        ]
        seeds = egor.write_seeds(folder, (home for web in webs for home in web.homes()))
        cost = egor.run(egor.crawl(seeds, "--job", folder / "job"))
        reports = [web.report() for web in webs]
    assert sum(r.requests for r in reports) == sum(r.distinct for r in reports) == hosts * pages, reports
    assert sum(r.robots for r in reports) == hosts, "each robots.txt is to be asked for once"
    print(f"{hosts:,} hosts of {pages:,} pages: {cost.seconds:.1f} s, {cost.peak_mb:.0f} MB")
    return cost.seconds, cost.peak_mb


def main() -> None:
    for small, large in _PAIRS:
        (seconds, memory), (more_seconds, more_memory) = _crawl(*small), _crawl(*large)
        print(f"  {more_seconds / seconds:.1f} times the time, {more_memory / memory:.2f} times the memory")
