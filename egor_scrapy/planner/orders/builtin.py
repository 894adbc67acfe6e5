"""Orders that look at no link: by depth, by chance, by site and by address."""

from collections import defaultdict
from hashlib import blake2b
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from egor_scrapy.planner.orders.graph import Column, Ids, LinkGraph, Scores, turns
from egor_scrapy.planner.orders.order import Order, OrderOptions, SeenPage
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of


def _is_under(host: str, suffix: str) -> bool:
    return host == suffix or host.endswith("." + suffix)


class Breadth(Order):
    """For mixes. A crawl with this order alone goes by levels, and keeps no graph."""

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        return -graph.depths[waiting]


class Depth(Order):
    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        return graph.depths[waiting] + waiting / len(graph)


class Random(Order):
    """A hash of the seed and the URL, so that neither timing nor a restart changes a URL's score."""

    def score(self, url: str) -> float:
        return int.from_bytes(blake2b(f"{self.options.seed} {url}".encode(), digest_size=6).digest())


class Sites(Order):
    """Each site's oldest URL, then each site's next. The site that was served longest ago begins."""

    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        self._suffixes = sorted(options.domains, key=len, reverse=True)
        self._sites: defaultdict[str, int] = defaultdict(count().__next__)
        self._served = Column()
        self._pages = 0

    def score(self, url: str) -> int:
        """The number of the URL's site."""
        host = host_of(url)
        given = next((suffix for suffix in self._suffixes if _is_under(host, suffix)), None)
        return self._sites[given or registered_domain(host)]

    def see(self, graph: LinkGraph, page: SeenPage) -> None:
        self._pages += 1
        self._served.first(self.score(page.url) + 1)[-1] = self._pages

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        sites = np.asarray(super().scores(graph, waiting), np.int64)
        served: Scores = self._served.first(len(self._sites))[sites]
        return -turns(sites) - served / (self._pages + 1)


class Location(Order):
    """By the first preferred domain that a URL is under, then by fewer path segments, then by length."""

    def score(self, url: str) -> float:
        host, domains = host_of(url), self.options.domains
        place = next((n for n, domain in enumerate(domains) if _is_under(host, domain)), len(domains))
        rest = url.split("/", 3)[3]
        path, _, query = rest.partition("?")
        segments = sum(map(bool, [*path.split("/"), query]))
        return -(place * 1e10 + segments * 1e5 + len(rest))
