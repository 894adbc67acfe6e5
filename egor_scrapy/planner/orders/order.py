"""The one interface of every order, ours or a user's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from egor_scrapy.planner.orders.graph import Column, Ids, LinkGraph


@dataclass(frozen=True, slots=True)
class OrderOptions:
    query: str = ""
    domains: tuple[str, ...] = ()
    seed: int = 0
    file: Path | None = None


@dataclass(frozen=True, slots=True)
class SeenPage:
    """A page that was fetched. A redirect is a page with one link."""

    id: int
    url: str
    is_seed: bool
    links: Ids
    # These two are empty unless the order `needs_text`.
    anchors: Sequence[str] = ()  # one for each link
    text: str = ""  # the title, the headings and the first paragraphs


class Order:
    """Override `score`, or else `scores`. Higher goes first; among equals, shallower and then older."""

    needs_text = False
    # For an order whose scores a host can raise by linking to itself: one host may not fill a round.
    spreads = False

    def __init__(self, options: OrderOptions) -> None:
        self.options = options
        self.__scores, self.__scored = Column(), Column(bool)

    def see(self, graph: LinkGraph, page: SeenPage) -> None:
        """Called for each page of the job in the order of fetching, those of earlier runs included."""

    def score(self, url: str) -> float:
        """For an order that needs only the URL. It is asked once for each."""
        raise NotImplementedError("an order needs a method score or scores")

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        """A number for each of the ids in `waiting`, which ascend. It is asked anew each round."""
        scores, scored = self.__scores.first(len(graph)), self.__scored.first(len(graph))
        new, urls = waiting[~scored[waiting]], graph.urls
        scores[new] = np.fromiter((self.score(urls[n]) for n in new.tolist()), float, len(new))
        scored[new] = True
        return scores[waiting]
