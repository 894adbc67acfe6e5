"""Over a real Redis: four fetchers against one on a slow web, and what a page costs each part."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import egor
from benchmarks.redis_server import RedisServer, redis_server
from benchmarks.web import Web

_CONNECTIONS, _LATENCY, _SLOW_HOSTS, _SLOW_PAGES = 4, 0.25, 80, 20
_FAST_HOSTS, _FAST_PAGES = 100, 400


@dataclass(frozen=True, slots=True)
class _Cluster:
    server: RedisServer
    planner: int  # process ids
    fetchers: list[int]


@contextmanager
def _crawling(web: Web, fetchers: int, *words: object) -> Iterator[_Cluster]:
    """The crawl has ended well when the block ends."""
    with egor.scratch() as folder, redis_server(folder) as server, ExitStack() as stack:
        meet = ["--redis", server.url]
        fetch = egor.command("fetcher", *meet, "-s", "HTTPPROXY_ENABLED=0", *words)
        started = [stack.enter_context(egor.started(fetch, one_core=False)) for _ in range(fetchers)]
        server.await_clients(fetchers)
        web.reset()
        plan = egor.crawl(egor.write_seeds(folder, web.homes()), "--job", folder / "job", *meet)
        with egor.started(plan, one_core=False) as planner:
            yield _Cluster(server, planner.pid, [process.pid for process in started])


def _compare() -> None:
    print(f"Replies take {_LATENCY} s, and each fetcher has {_CONNECTIONS} connections")
    rates = []
    with Web(hosts=_SLOW_HOSTS, pages=_SLOW_PAGES, latency=_LATENCY) as web:
        for fetchers in (1, 4):
            with _crawling(web, fetchers, "-s", f"CONCURRENT_REQUESTS={_CONNECTIONS}"):
                pass
            seen = web.report()
            rates.append(seen.pages_per_second)
            overlap, coverage = seen.requests / seen.distinct - 1, seen.distinct / (web.hosts * web.pages)
            print(f"  {fetchers}: {rates[-1]:.1f} pages a second, overlap {overlap:g}, coverage {coverage:g}")
    print(f"  four give {rates[1] / rates[0]:.2f} times the rate of one")


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _sample(web: Web, cluster: _Cluster, at_pages: int) -> list[float]:
    deadline = time.monotonic() + 600
    while (pages := web.report().distinct) < at_pages and time.monotonic() < deadline:
        time.sleep(0.05)
    seconds = [
        sum(map(_cpu_seconds, pids)) for pids in ([cluster.planner], [cluster.server.pid], cluster.fetchers)
    ]
    return [pages, *seconds, cluster.server.info("total_net_input_bytes")]


def _costs() -> None:
    with Web(hosts=_FAST_HOSTS, pages=_FAST_PAGES) as web, _crawling(web, 1) as cluster:
        # From just after the start to just before the end, with a checkpoint in between.
        first, last = (_sample(web, cluster, pages) for pages in (200, _FAST_HOSTS * _FAST_PAGES - 1500))
        peak = cluster.server.info("used_memory_peak")
    pages, *seconds, carried = (after - before for before, after in zip(first, last, strict=True))
    print("For each page of 30 KB, with one fetcher at full speed")
    for name, used in zip(("planner", "Redis", "fetcher"), seconds, strict=True):
        print(
            f"  {name}: {used / pages * 1000:.3f} ms of CPU, so {pages / used:,.0f} pages a second on a core"
        )
    print(f"  {carried / pages / 1000:.1f} KB into Redis, whose memory peaked at {peak / 1e6:.0f} MB")


def main() -> None:
    _compare()
    _costs()


if __name__ == "__main__":
    main()
