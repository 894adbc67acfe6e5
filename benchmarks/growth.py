"""CPU and memory for ten times the hosts, and for ten times the pages, within 1,024 open files.

    python -m benchmarks.growth [hosts | pages]

The CPU of a crawl of one page is taken off, since a start that costs the same would flatter the ratio.
The small crawl runs before the large one and after it, as other work on the machine raises CPU times too.
"""

import subprocess
import sys
from contextlib import ExitStack

from benchmarks import egor
from benchmarks.web import MOST_HOSTS, Web

# Hosts, and pages on each.
_PAIRS = {"hosts": ((20_000, 1), (200_000, 1)), "pages": ((100, 200), (100, 2000))}


def _crawl(hosts: int, pages: int) -> egor.Cost:
    with ExitStack() as stack, egor.scratch() as folder:
        webs = [
            stack.enter_context(Web(min(hosts - first, MOST_HOSTS), pages, kind="small", first=first))
            for first in range(0, hosts, MOST_HOSTS)
        ]
        seeds = egor.write_seeds(folder, (home for web in webs for home in web.homes()))
        cost = egor.run(egor.crawl(seeds, "--job", folder / "job"))
        reports = [web.report() for web in webs]
        if sum(report.distinct for report in reports) != hosts * pages:
            subprocess.run(egor.command("status", folder / "job"), check=False)  # it says why
    print(
        f"{hosts:,} x {pages:,} pages: {cost.cpu:.1f} s of CPU in {cost.seconds:.0f} s, {cost.peak_mb:.0f} MB"
    )
    assert sum(r.requests for r in reports) == sum(r.distinct for r in reports) == hosts * pages, reports
    assert sum(r.robots for r in reports) == hosts, "each robots.txt is to be asked for once"
    return cost


def main(names: tuple[str, ...] = ()) -> None:
    if not set(names) <= set(_PAIRS):
        sys.exit(__doc__)
    start = _crawl(1, 1).cpu
    for name in names or _PAIRS:
        small, large = _PAIRS[name]
        before, more, after = (_crawl(*size).cpu - start for size in (small, large, small))
        print(f"  ten times the {name}: {2 * more / (before + after):.1f} times the CPU")


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
