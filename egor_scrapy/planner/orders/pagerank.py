"""PageRank by power iteration. A URL with no known links, fetched or not, leads everywhere alike.

A pass over the links is the whole cost, and two things keep the passes short and few:
- A URL without links affects the others only through their total. So where such URLs are the majority,
  the iteration leaves them out, and one last pass ranks them (Ipsen and Selee, 2007).
- Each step starts from the best mix of the last few results (Anderson, 1965). Where sites mostly link to
  themselves, that takes a third of the steps.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from egor_scrapy.planner.orders.graph import Ids, LinkGraph, Rows, Scores
from egor_scrapy.planner.orders.order import Order, OrderOptions

DAMPING = 0.85
_CACHED_LINKS = 2**16  # the temporary arrays for this many links stay in the processor's cache
_MIXED_RESULTS = 4
_MOST_MIXED_STEPS = 60  # plain steps follow, as only they are sure to converge


class _LinkBlock(NamedTuple):
    """Source `sources[n]` has the next `counts[n]` of `targets`."""

    sources: Ids
    counts: Ids
    targets: Ids


def _links_among(blocks: Iterable[Rows], pages: Ids, size: int) -> Iterator[_LinkBlock]:
    """The links from and to `pages`, with each page numbered by its place there."""
    places = np.full(size, -1, np.int32)
    places[pages] = np.arange(len(pages))
    for rows in blocks:
        targets, sources = places.take(rows.targets), places.take(rows.pages)
        kept = np.flatnonzero(targets >= 0)
        counts = np.diff(np.searchsorted(kept, rows.starts))
        yield _LinkBlock(sources[counts > 0], counts[counts > 0], targets.take(kept))


def _received(blocks: Iterable[_LinkBlock], given: Scores, size: int) -> Scores:
    """What each target gets, if each source gives its value to each of its targets."""
    sums = np.zeros(size)
    for sources, counts, targets in blocks:
        np.add.at(sums, targets, given.take(sources).repeat(counts))
    return sums


def _best_mix(results: list[Scores], changes: list[Scores]) -> Scores:
    """The weights sum to 1, and make the same mix of `changes` as small as can be."""
    # einsum, as BLAS would start threads that cost more than they save.
    products = np.array([[np.einsum("i,i", one, other) for one in changes] for other in changes])
    lengths = np.sqrt(products.diagonal())
    cosines = products / np.outer(lengths, lengths) + 1e-10 * np.eye(len(changes))
    weights = np.linalg.solve(cosines, 1 / lengths) / lengths
    mix = np.zeros(len(results[0]))
    for weight, result in zip(weights / weights.sum(), results, strict=True):
        mix += weight * result
    return mix.clip(min=0)


def _converge(links: list[_LinkBlock], ranks: Scores, counts: Ids, size: int, tolerance: float) -> Scores:
    """The ranks of some of a graph's `size` URLs: at least all that have links, whose `counts` are given."""
    shares, has_links = DAMPING / np.maximum(counts, 1), counts > 0
    results: list[Scores] = []
    changes: list[Scores] = []
    steps = 0
    while True:
        result = _received(links, ranks * shares, len(ranks))
        result += (1 - DAMPING * (ranks * has_links).sum()) / size
        change = result - ranks
        if np.abs(change).sum() <= tolerance:
            return result
        results, changes = [*results, result][-_MIXED_RESULTS:], [*changes, change][-_MIXED_RESULTS:]
        steps += 1
        ranks = _best_mix(results, changes) if steps <= _MOST_MIXED_STEPS else result


def pagerank(graph: LinkGraph, *, start: Scores | None = None, tolerance: float = 1e-8) -> Scores:
    """By id, with a sum of 1. `start` is an earlier result, from when the graph may have been smaller."""
    if not (size := len(graph)):
        return np.zeros(0)
    ranks = np.full(size, 1 / size)
    if start is not None:
        ranks[: len(start)] = start * len(start) / size
    blocks, counts = list(graph.rows(_CACHED_LINKS)), graph.forward_links()
    links = [_LinkBlock(rows.pages, np.diff(rows.starts).astype(np.intp), rows.targets) for rows in blocks]
    if 2 * len(pages := np.flatnonzero(counts)) > size:
        ranks = _converge(links, ranks, counts, size, tolerance)
        return ranks / float(ranks.sum())
    among, counts = list(_links_among(blocks, pages, size)), counts[pages]
    ranks[pages] = _converge(among, ranks[pages], counts, size, tolerance) * DAMPING / counts
    ranks = _received(links, ranks, size)
    ranks += (1 - ranks.sum()) / size
    return ranks


class PageRank(Order):
    spreads = True

    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        self._ranks: Scores | None = None

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        self._ranks = pagerank(graph, start=self._ranks, tolerance=1e-4)
        return self._ranks[waiting]
