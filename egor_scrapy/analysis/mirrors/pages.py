"""What the search for mirrors knows of a job: each page's URL, cluster of copies and links."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from egor_scrapy.analysis.duplicates.groups import DuplicateGroup
from egor_scrapy.rules.urls import host_of, origin_of

Pair = tuple[str, str]  # two roots, in order


class FetchedPage(NamedTuple):
    url: str
    address: str
    links: Iterable[str]


def pair_of(first: str, second: str) -> Pair:
    return (first, second) if first < second else (second, first)


def span_of(urls: list[str], root: str) -> range:
    """The indexes, in a sorted list, of the URLs under a root."""
    return range(bisect_left(urls, root), bisect_left(urls, root[:-1] + "0"))


class Pages:
    def __init__(self, fetched: Iterable[FetchedPage], groups: Iterable[DuplicateGroup]) -> None:
        self.links: dict[str, tuple[str, ...]] = {}  # those within the page's origin
        self.addresses: dict[str, set[str]] = {}  # by origin
        self.outgoing: dict[str, set[str]] = {}  # by origin: the other hosts that it links to
        interned: dict[str, str] = {}  # so that a URL is in memory once, however many pages link to it
        for url, address, links in fetched:
            origin, inner = origin_of(url), []
            self.addresses.setdefault(origin, set()).update([address] if address else [])
            outgoing = self.outgoing.setdefault(origin, set())
            for link in links:
                if link.startswith(origin):
                    inner.append(interned.setdefault(link, link))
                else:
                    outgoing.add(host_of(link))
            self.links[interned.setdefault(url, url)] = tuple(inner)
        self.urls = sorted(self.links)
        self.copies = [sorted(group.urls) for group in groups]
        # A page with no copy is a cluster of its own.
        self.cluster = {url: -1 - place for place, url in enumerate(self.urls)}
        self.cluster.update((url, number) for number, urls in enumerate(self.copies) for url in urls)

    def under(self, root: str, *, rival: str = "") -> list[str]:
        """The URLs under `root`, less those under `rival` if that lies inside it."""
        span = span_of(self.urls, root)
        if rival != root and rival.startswith(root):
            inner = span_of(self.urls, rival)
            return self.urls[span.start : inner.start] + self.urls[inner.stop : span.stop]
        return self.urls[span.start : span.stop]
