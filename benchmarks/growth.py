"""CPU and memory for ten times the hosts, and for ten times the pages, within 1,024 open files.

    python -m benchmarks.growth [hosts | pages]

The CPU of a crawl of one page is taken off, since a start that costs the same would flatter the ratio.
The small crawl runs before the large one and after it. A virtual machine's speed drifts over the minutes that
this takes, so a fixed loop is timed on the crawler's core throughout, and the ratio is given in loops too.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import harmonic_mean, mean

from benchmarks import egor
from benchmarks.web import MOST_HOSTS, Web, cores

# Hosts, and pages on each.
_PAIRS = {"hosts": ((20_000, 1), (200_000, 1)), "pages": ((100, 200), (100, 2000))}


@contextmanager
def _timing_loops() -> Iterator[list[float]]:
    """The CPU seconds of a fixed loop, four times a second."""
    seconds, done = list[float](), threading.Event()

    def sample() -> None:
        os.sched_setaffinity(0, {cores()[1]})  # this thread's
        while not done.wait(0.25):
            began = time.thread_time()
            for number in range(10_000):
                f"https://example.org/{number}".split("/")
            seconds.append(time.thread_time() - began)

    (thread := threading.Thread(target=sample)).start()
    try:
        yield seconds
    finally:
        done.set()
        thread.join()


def _crawl(hosts: int, pages: int) -> tuple[float, float]:
    """The CPU seconds of the crawl, and of the fixed loop meanwhile."""
    with ExitStack() as stack, egor.scratch() as folder:
        webs = [
            stack.enter_context(Web(min(hosts - first, MOST_HOSTS), pages, kind="small", first=first))
            for first in range(0, hosts, MOST_HOSTS)
        ]
        seeds = egor.write_seeds(folder, (home for web in webs for home in web.homes()))
        with _timing_loops() as loops:
            cost = egor.run(egor.crawl(seeds, "--job", folder / "job"))
        reports = [web.report() for web in webs]
        if sum(report.distinct for report in reports) != hosts * pages:
            subprocess.run(egor.command("status", folder / "job"), check=False)  # it says why
    loop = harmonic_mean(loops)  # work done is the sum of speeds
    print(
        f"{hosts:,} x {pages:,} pages: {cost.cpu:.1f} s of CPU in {cost.seconds:.0f} s, "
        f"{cost.peak_mb:.0f} MB; the loop took {1000 * loop:.2f} ms"
    )
    assert sum(r.requests for r in reports) == sum(r.distinct for r in reports) == hosts * pages, reports
    assert sum(r.robots for r in reports) == hosts, "each robots.txt is to be asked for once"
    return cost.cpu, loop


def main(names: tuple[str, ...] = ()) -> None:
    if not set(names) <= set(_PAIRS):
        sys.exit(__doc__)
    start = _crawl(1, 1)[0]
    for name in names or _PAIRS:
        small, large = _PAIRS[name]
        runs = [_crawl(*size) for size in (small, large, small)]
        seconds, loops = [cpu - start for cpu, _ in runs], [(cpu - start) / loop for cpu, loop in runs]
        print(
            f"  ten times the {name}: {seconds[1] / mean(seconds[::2]):.1f} times the CPU, "
            f"and {loops[1] / mean(loops[::2]):.1f} times in loops"
        )


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
