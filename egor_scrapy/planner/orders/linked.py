"""Orders that count links."""

import numpy as np
from numpy.typing import ArrayLike

from egor_scrapy.planner.orders.graph import Column, Ids, LinkGraph
from egor_scrapy.planner.orders.order import Order, OrderOptions, SeenPage


class Backlinks(Order):
    spreads = True
    same_host: bool | None = None

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        return graph.backlinks(same_host=self.same_host)[waiting]


class InternalBacklinks(Backlinks):
    same_host = True


class ExternalBacklinks(Backlinks):
    spreads = False
    same_host = False


class Forward(Order):
    """By the most links that any page linking to the URL has: what directories list goes first."""

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        most = np.zeros(len(graph), np.int32)
        for rows in graph.rows():
            counts = np.diff(rows.starts)
            np.maximum.at(most, rows.targets, np.repeat(counts, counts))
        return most[waiting]


class Opic(Order):
    """A seed has one unit of cash, and a fetched page splits its own among its links.

    A page with no links would give every URL the same, which changes no place in the order.
    """

    spreads = True

    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        self._cash = Column()

    def see(self, graph: LinkGraph, page: SeenPage) -> None:
        cash = self._cash.first(len(graph))
        cash[page.links] += (cash[page.id] + page.is_seed) / max(len(page.links), 1)
        cash[page.id] = 0

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        return self._cash.first(len(graph))[waiting]
