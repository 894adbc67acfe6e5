"""1, 2, 4 and 8 agents over a real Redis: their rate, what Redis carries, and what a budget buys."""

import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import urljoin

import numpy as np

from benchmarks import egor
from benchmarks.redis_server import redis_server
from benchmarks.server import Report
from benchmarks.web import Web
from egor_scrapy.analysis.graph.quality import Oracle
from egor_scrapy.job.store.manifest import read_manifest
from egor_scrapy.planner.orders.graph import LinkGraph
from egor_scrapy.planner.orders.pagerank import pagerank

_COUNTS = (1, 2, 4, 8)
# The web grows with the agents, so that each count has sites enough for the hash to be even.
_CONNECTIONS, _LATENCY, _SITES_EACH, _SLOW_PAGES = 8, 0.2, 400, 2
_STEADY = (0.1, 0.7)  # of the requests
_FAST_AGENTS, _FAST_HOSTS, _FAST_PAGES = 4, 100, 100
_SKEWED_HOSTS, _SKEWED_PAGES, _SKEWED_LATENCY, _SEEDS, _BUDGET = 100, 50, 0.05, 10, 500
_LEASE = 4  # the first request comes one lease after the start
_LONGEST_RUN = 120


@dataclass(frozen=True, slots=True)
class _Crawl:
    seen: Report
    progress: list[tuple[float, int]]  # the time, and the requests so far
    carried: float  # bytes into Redis and out of it, from the agents' start to their end
    redis_cpu: float
    largest_share: float  # of the sites, against an even one. The crawl lasts as long as that agent's part

    @property
    def rate(self) -> float:
        return (self.seen.all_requests - 1) / (self.seen.last - self.seen.began)

    @property
    def steady_rate(self) -> float:
        (began, before), (ended, after) = (
            next(each for each in self.progress if each[1] >= share * self.seen.all_requests)
            for share in _STEADY
        )
        return (after - before) / (ended - began)

    def summary(self, web: Web) -> str:
        pages = self.seen.distinct
        return (
            f"overlap {self.seen.requests / pages - 1:g}, coverage {pages / (web.hosts * web.pages):g}; "
            f"Redis: {self.carried / pages:,.0f} bytes and {self.redis_cpu / pages * 1000:.2f} ms a page"
        )


def _crawl(web: Web, agents: int, seeds: list[str], *words: object) -> _Crawl:
    web.reset()
    with egor.scratch() as folder, redis_server(folder) as server:
        common = [egor.write_seeds(folder, seeds), "--redis", server.url, "--wait-for", agents, *words]
        common += ["-s", f"EGOR_LEASE_SECONDS={_LEASE}", "-s", f"CONCURRENT_REQUESTS={_CONNECTIONS}"]
        progress, deadline = [], time.monotonic() + _LONGEST_RUN
        with ExitStack() as stack:
            commands = [egor.crawl(*common, "--job", folder / str(n), name="agent") for n in range(agents)]
            running = [stack.enter_context(egor.started(each, one_core=False)) for each in commands]
            while any(process.poll() is None for process in running):
                if time.monotonic() > deadline:
                    raise RuntimeError(f"The agents have not ended in {_LONGEST_RUN} s: {web.report()}")
                time.sleep(0.1)
                requests = web.report().all_requests
                progress.append((time.monotonic(), requests))
        share = read_manifest(folder / "0").share
        assert share is not None
        largest = max(Counter(map(share.owner_of, web.homes())).values()) * agents / web.hosts
        carried = server.info("total_net_input_bytes") + server.info("total_net_output_bytes")
        cpu = server.info("used_cpu_sys") + server.info("used_cpu_user")
        return _Crawl(web.report(), progress, carried, cpu, largest)


def rates(counts: tuple[int, ...] = _COUNTS) -> None:
    print(f"Replies take {_LATENCY} s. For each agent: {_CONNECTIONS} connections and {_SITES_EACH} sites")
    one = None
    for agents in counts:
        with Web(hosts=_SITES_EACH * agents, pages=_SLOW_PAGES, latency=_LATENCY) as web:
            crawl = _crawl(web, agents, web.homes())
        one = one or crawl
        print(
            f"  {agents}: {crawl.rate:.1f} requests a second ({crawl.rate / one.rate:.2f} times), steady "
            f"{crawl.steady_rate:.1f} ({crawl.steady_rate / one.steady_rate:.2f} times), "
            f"largest share {crawl.largest_share:.2f}; {crawl.summary(web)}"
        )


def costs() -> None:
    with Web(hosts=_FAST_HOSTS, pages=_FAST_PAGES) as web:
        crawl = _crawl(web, _FAST_AGENTS, web.homes())
    print(f"{_FAST_AGENTS} agents at full speed, on {_FAST_HOSTS} sites of {_FAST_PAGES} pages of 30 KB")
    print(f"  {crawl.rate:.0f} requests a second; {crawl.summary(web)}")


def _judge(web: Web) -> Callable[[list[str]], float]:
    """The share of the best pages, by the whole web's PageRank, that are among the given ones."""
    graph, content, urls = LinkGraph(), web.content(), []
    for host in range(web.hosts):
        for page in range(web.pages):
            urls.append(url := web.url(host, page))
            links = re.findall(r'href="([^"]+)"', content.body(host, page).decode())
            graph.add_page(url, sorted({urljoin(url, link) for link in links} - {url}))
    oracle = Oracle(pagerank(graph)[graph.ids(urls)], threshold=None, buffer=None, at=[])
    return lambda fetched: oracle.share_of_best(_BUDGET, np.isin(urls, fetched).astype(float))


def quality(counts: tuple[int, ...] = _COUNTS) -> None:
    with Web(hosts=_SKEWED_HOSTS, pages=_SKEWED_PAGES, latency=_SKEWED_LATENCY, kind="skewed") as web:
        judge, pages = _judge(web), web.hosts * web.pages
        print(f"{_BUDGET} of {pages:,} pages in PageRank order. Chance has {_BUDGET / pages:.2f} of the best")
        for agents in counts:
            words = "--scope", "web", "--order", "pagerank", "--max-pages", _BUDGET
            seen = _crawl(web, agents, web.homes()[-_SEEDS:], *words).seen
            print(f"  {agents}: {judge(web.fetched()):.2f} of the best, in {seen.requests} requests")


def main() -> None:
    rates()
    costs()
    quality()


if __name__ == "__main__":
    main()
