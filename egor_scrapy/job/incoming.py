"""URLs that were found and are not yet merged into the known list."""

from collections.abc import Iterable

from egor_scrapy.job.store.entry import EMBEDDED, NOT_DUE, Entry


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

    def __init__(self) -> None:
        self._by_depth: dict[int, dict[str, Entry]] = {}
        self._embedded: dict[int, set[str]] = {}  # these keep that flag, whichever offer wins
        self._recent = RecentLinks()

    def __len__(self) -> int:
        return sum(map(len, self._by_depth.values()))

    @property
    def least_depth(self) -> int:
        return min(self._by_depth, default=NOT_DUE)

    def offer_links(self, links: Iterable[str], offer: Entry) -> None:
        """For plain links, than which there is no better offer at their depth."""
        if fresh := self._recent.fresh(links, offer.depth):
            self._by_depth.setdefault(offer.depth, {}).update(dict.fromkeys(fresh, offer))

    def offer(self, urls: Iterable[str], offer: Entry) -> None:
        for url in urls:
            offers = self._by_depth.setdefault(offer.depth, {})
            if url not in offers or _rank(offer) < _rank(offers[url]):
                offers[url] = offer
            if offer.flags & EMBEDDED:
                self._embedded.setdefault(offer.depth, set()).add(url)

    def take(self, depth: int) -> dict[str, Entry]:
        offers = self._by_depth.pop(depth, {})
        for url in self._embedded.pop(depth, ()):
            if not (offer := offers[url]).flags & EMBEDDED:
                offers[url] = offer._replace(flags=offer.flags | EMBEDDED)
        return offers


def _rank(offer: Entry) -> tuple[int, int, int]:
    return offer.state, -(offer.flags & ~EMBEDDED), offer.hops
