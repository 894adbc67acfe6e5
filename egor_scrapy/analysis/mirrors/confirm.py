"""Checks by their content whether two candidate roots are mirrors, and in which directories."""

import random
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from egor_scrapy.analysis.mirrors.pages import Pages, Pair, span_of
from egor_scrapy.rules.urls import folder_of

WHOLE = 0.95  # the share of each side's pages that are copies
_SAMPLE, _LEAST_SAME, _MOST_LOOKUPS = 32, 2, 2000
_LEAST_PAGES, _LEAST_SHARE = (
    5,
    0.25,
)  # of the smaller side; fewer may be a licence and a privacy notice
_LEAST_OF_WHOLE_HOSTS = 3
_SHARPER = 1.25  # how much better a directory must fit than all around it, to be named instead


class Sample(NamedTuple):
    compared: int
    same: int

    @property
    def passes(self) -> bool:
        return self.same >= _LEAST_SAME


class Overlap(NamedTuple):
    """Copies of one page under one root count once."""

    roots: Pair
    sizes: tuple[int, int]
    shared: int

    @property
    def fit(self) -> float:
        return self.shared / max(sum(self.sizes) - self.shared, 1)

    @property
    def is_mirror(self) -> bool:
        if self.shared >= _LEAST_PAGES:
            return self.shared >= _LEAST_SHARE * min(self.sizes)
        hosts = all(root.count("/") == 3 for root in self.roots)
        return hosts and self.shared >= _LEAST_OF_WHOLE_HOSTS and self.fit > 0.5


class ContentComparer:
    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._clusters = lru_cache(64)(self._clusters_under)

    def sample(self, pair: Pair) -> Sample:
        """Compare some of the pages that have the same path under both roots."""
        urls, cluster = self._pages.urls, self._pages.cluster
        small, large = sorted(pair, key=lambda root: len(span_of(urls, root)))
        span, compared, same = span_of(urls, small), 0, 0
        for place in random.Random(0).sample(span, min(len(span), _MOST_LOOKUPS)):
            if (other := cluster.get(large + urls[place][len(small) :])) is not None:
                compared, same = compared + 1, same + (other == cluster[urls[place]])
                if compared == _SAMPLE:
                    break
        return Sample(compared, same)

    def mirrors_within(self, pair: Pair) -> list[Overlap]:
        """The pair itself, or those of its directories that the copying is confined to."""
        overlap = self._overlap(pair)
        if overlap.shared < _LEAST_PAGES or overlap.fit >= WHOLE:
            return [overlap] if overlap.is_mirror else []
        inner = [
            found
            for name in self._folders_with_copies(overlap)
            for found in self.mirrors_within((pair[0] + name, pair[1] + name))
        ]
        confined = sum(found.shared for found in inner) >= 0.8 * overlap.shared
        sharper = all(found.fit >= _SHARPER * overlap.fit for found in inner)
        return [overlap] if overlap.is_mirror and not (len(inner) == 1 and confined and sharper) else inner

    def _clusters_under(self, root: str, rival: str) -> set[int]:
        return set(map(self._pages.cluster.__getitem__, self._pages.under(root, rival=rival)))

    def _side(self, root: str, rival: str) -> set[int]:
        return self._clusters(root, rival if rival.startswith(root) else "")

    def _overlap(self, pair: Pair) -> Overlap:
        first, second = self._side(*pair), self._side(*pair[::-1])
        return Overlap(pair, (len(first), len(second)), len(first & second))

    def _folders_with_copies(self, overlap: Overlap) -> list[str]:
        small, large = overlap.roots if overlap.sizes[0] <= overlap.sizes[1] else overlap.roots[::-1]
        clusters = self._side(large, small)
        names = Counter(
            folder_of(url)[len(small) :].partition("/")[:2]
            for url in self._pages.under(small, rival=large)
            if self._pages.cluster[url] in clusters
        )
        return [name + slash for (name, slash), count in names.items() if slash and count >= _LEAST_PAGES]
