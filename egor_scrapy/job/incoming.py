"""URLs that were found and are not yet merged into the known list."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from operator import ne
from pathlib import Path

import numpy as np

from egor_scrapy.job.store.entry import EMBEDDED, NOT_DUE, Entry, to_rows
from egor_scrapy.job.store.listfile import Block
from egor_scrapy.job.store.spool import Spool

_GROUP_URLS = 20_000


class RecentLinks:
    """A bounded memory of the depth at which links were last passed on. Forgetting one costs only time."""

    def __init__(self, size: int = 60_000) -> None:
        self._size = size
        self._young: dict[str, int] = {}
        self._old: dict[str, int] = {}

    def fresh(self, links: Iterable[str], depth: int) -> list[str]:
        """Those not seen at this depth or less, which now count as seen."""
        young, old, fresh = self._young, self._old, []
        for link in [link for link in links if young.get(link, NOT_DUE) > depth]:
            seen = old.get(link, NOT_DUE)
            if seen > depth:
                fresh.append(link)
            young[link] = min(seen, depth)
        if len(young) > self._size:
            self._young, self._old = {}, young
        return fresh


class Incoming:
    """Offers by depth: for each URL, the entry that it would get if it were new."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        """`folder` gives a place for scratch files."""
        self._folder = folder
        self._spools: dict[int, Spool] = {}
        self._by_depth: dict[int, dict[str, Entry]] = {}
        self._embedded: dict[int, set[str]] = {}  # these keep that flag, whichever offer wins
        self._recent = RecentLinks()

    @property
    def held(self) -> int:
        """How many are in memory."""
        return sum(map(len, self._by_depth.values()))

    @property
    def spooled(self) -> int:
        return sum(spool.count for spool in self._spools.values())

    @property
    def least_depth(self) -> int:
        return min([NOT_DUE, *self._by_depth, *self._spools])

    def offer_links(self, links: Iterable[str], offer: Entry) -> None:
        """For plain links, than which there is no better offer at their depth."""
        offers = self._by_depth.get(offer.depth, {})
        if len(offers) > _GROUP_URLS or offer.depth in self._spools:
            # A batch this large holds the usual links itself, and a second memory would only cost time.
            for link in links:
                if (old := offers.setdefault(link, offer)) is not offer and (old.state or old.hops):
                    offers[link] = offer
        else:
            offers.update(dict.fromkeys(self._recent.fresh(links, offer.depth), offer))
        if offers:
            self._by_depth[offer.depth] = offers

    def offer(self, urls: Iterable[str], offer: Entry) -> None:
        for url in urls:
            offers = self._by_depth.setdefault(offer.depth, {})
            if url not in offers or _rank(offer) < _rank(offers[url]):
                offers[url] = offer
            if offer.flags & EMBEDDED:
                self._embedded.setdefault(offer.depth, set()).add(url)

    def bound(self, most: int) -> None:
        """If more than so many are in memory, move those of the depth that has most to disk."""
        if self.held <= most:
            return
        depth = max(self._by_depth, key=lambda depth: len(self._by_depth[depth]))
        if depth not in self._spools:
            self._spools[depth] = Spool(self._folder())
        self._spools[depth].add(self._take_held(depth))

    def take(self, depth: int) -> Iterator[Block]:
        """Sorted, in groups. What is offered meanwhile is not among them."""
        if depth not in self._by_depth and depth not in self._spools:
            return iter(())
        urls, rows = held = self._take_held(depth)
        if spool := self._spools.pop(depth, None):
            spool.add(held)
            return map(_each_once, spool.groups())
        parts = (slice(at, at + _GROUP_URLS) for at in range(0, len(urls), _GROUP_URLS))
        return (Block(urls[part], rows[part]) for part in parts)

    def _take_held(self, depth: int) -> Block:
        offers = self._by_depth.pop(depth, {})
        for url in self._embedded.pop(depth, ()):
            if not (offer := offers[url]).flags & EMBEDDED:
                offers[url] = offer._replace(flags=offer.flags | EMBEDDED)
        urls = sorted(offers)
        entries = list(map(offers.__getitem__, urls))
        # The links of a page share one offer, which is packed once.
        ids = np.fromiter(map(id, entries), np.intp, len(entries))
        _, firsts, which = np.unique(ids, return_index=True, return_inverse=True)
        return Block(urls, to_rows(map(entries.__getitem__, firsts.tolist())).take(which))


def _rank(offer: Entry) -> tuple[int, int, int]:
    return offer.state, -(offer.flags & ~EMBEDDED), offer.hops


def _each_once(block: Block) -> Block:
    """Of the offers for one URL, which lie side by side, keep that which `Incoming.offer` would."""
    urls, rows = block
    is_first = np.fromiter(map(ne, urls, ["", *urls]), bool, len(urls))
    kept, owners = rows.compress(is_first), is_first.cumsum() - 1
    differs = [rows[name] != kept[name][owners] for name in ("state", "flags", "hops")]
    for at in np.logical_or.reduce(differs).nonzero()[0].tolist():
        one, other = Entry(*kept[owners[at]].item()), Entry(*rows[at].item())
        best = min(one, other, key=_rank)
        kept[owners[at]] = best._replace(flags=best.flags | (one.flags | other.flags) & EMBEDDED)
    return Block(list(compress(urls, is_first.tolist())), kept)
