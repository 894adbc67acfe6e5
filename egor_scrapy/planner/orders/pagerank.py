"""PageRank by power iteration. A URL with no known links, fetched or not, leads everywhere alike."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from egor_scrapy.planner.orders.graph import Ids, LinkGraph, Scores
from egor_scrapy.planner.orders.order import Order, OrderOptions

DAMPING = 0.85


def _matrices(graph: LinkGraph) -> list[tuple[Ids, csc_array]]:
    blocks, matrices = list(graph.rows()), []
    ones = np.ones(max((len(rows.targets) for rows in blocks), default=0))
    for pages, starts, targets in blocks:
        # The constructor would copy these views, and so take twelve more bytes for each link.
        matrix = csc_array((len(graph), len(pages)))
        matrix.data, matrix.indices, matrix.indptr = ones[: len(targets)], targets, starts
        matrices.append((pages, matrix))
    return matrices


def pagerank(graph: LinkGraph, *, start: Scores | None = None, tolerance: float = 1e-8) -> Scores:
    """By id, with a sum of 1. `start` is an earlier result, from when the graph may have been smaller."""
    if not (size := len(graph)):
        return np.zeros(0)
    ranks = np.full(size, 1 / size)
    if start is not None:
        ranks[: len(start)] = start * len(start) / size
    matrices, shares = _matrices(graph), DAMPING / np.maximum(graph.forward_links(), 1)
    change = np.inf
    while change > tolerance:  # each step multiplies it by DAMPING at most
        given, new = ranks * shares, np.zeros(size)
        for pages, matrix in matrices:
            new += matrix @ given[pages]
        new += (1 - new.sum()) / size
        change, ranks = np.abs(new - ranks).sum(), new
    return ranks


class PageRank(Order):
    spreads = True

    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        self._ranks: Scores | None = None

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        self._ranks = pagerank(graph, start=self._ranks, tolerance=1e-4)
        return self._ranks[waiting]
