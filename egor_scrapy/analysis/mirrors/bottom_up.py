"""Mirrors from clusters of similar pages, after Cho, Shivakumar and Garcia-Molina.

Twins are two pages of one cluster. Twins that link to the two pages of other twins are joined with them,
and a large union is a collection that stands in two places, whatever its files are called there.
"""

# ruff: noqa: RUF071 - these are URLs, and commonpath would spoil their "//"

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from os.path import commonprefix

from egor_scrapy.analysis.mirrors.pages import Pages, Pair, pair_of
from egor_scrapy.analysis.union_find import UnionFind
from egor_scrapy.rules.mirror_roots import aligned_roots
from egor_scrapy.rules.urls import folder_of

_LEAST_LINKED = 3


def linked_copies(pages: Pages) -> Counter[Pair]:
    """For pairs of roots: how many pages are copies that link to each other alike."""
    unions: UnionFind[Pair] = UnionFind()
    targets = lru_cache(1024)(partial(_targets, pages))
    for twins in _twins(pages):
        first, second = targets(twins[0]), targets(twins[1])
        for cluster in first.keys() & second.keys():
            if first[cluster] != second[cluster]:
                unions.join(twins, (first[cluster], second[cluster]))
    found: Counter[Pair] = Counter()
    for union in unions.sets():
        first_root, second_root = (
            folder_of(commonprefix([twins[side] for twins in union])) for side in (0, 1)
        )
        size = len({pages.cluster[url] for url, _ in union})
        if size >= _LEAST_LINKED and first_root != second_root:
            found[pair_of(*aligned_roots(first_root, second_root))] += size
    return found


def _twins(pages: Pages) -> Iterator[Pair]:
    """Each page with the first of its cluster and the one before it: enough to connect them all."""
    for urls in pages.copies:
        for place in range(1, len(urls)):
            yield from ((urls[other], urls[place]) for other in sorted({0, place - 1}))


def _targets(pages: Pages, url: str) -> dict[int, str]:
    """The page that `url` links to in each other cluster: of several, the nearest."""
    found: dict[int, str] = {}
    for link in pages.links[url]:
        if (cluster := pages.cluster.get(link, -1)) >= 0:
            if cluster in found:
                link = max(found[cluster], link, key=lambda each: len(commonprefix([url, each])))
            found[cluster] = link
    found.pop(pages.cluster[url], None)
    return found
