"""The URLs that wait, ranked by an order. A crawl and a replay of one share all of this."""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
from numpy.typing import ArrayLike, NDArray

from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.orders.graph import Column, Ids, LinkGraph, turns
from egor_scrapy.planner.orders.order import Order, SeenPage
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.pages.anchor_text import LinkText

ReadLinkText = Callable[[Visit], LinkText]

_GROWTH = 10  # a round is a tenth of the crawl so far, so all rankings cost about ten times the last
_ROUNDS_IN_BUDGET = 25
# If an order spreads, a host may have this share of a round, or this many even shares if that is more.
_HOST_SHARE, _EVEN_SHARES = 1 / 3, 1.5


def round_size(*, pages: int, hosts: int, budget: int, most: int) -> int:
    """Small while each page still tells much, but with room for each host that has URLs waiting."""
    size = min(max(1 + pages // _GROWTH, hosts), most)
    return min(size, max(budget // _ROUNDS_IN_BUDGET, 1)) if budget else size


def links_of(visit: Visit) -> Sequence[str] | None:
    """A page's links in the graph, or None if the Visit says nothing of them."""
    if visit.kind not in (Kind.PAGE, Kind.REREAD) or visit.is_sitemap:
        return None
    if not ((visit.state is State.FETCHED and visit.status != 304) or visit.redirect):
        # A page that has become a file of an unwanted type has lost its links.
        return () if visit.previous and visit.reason is Reason.CONTENT_TYPE else None
    links = visit.links
    if visit.redirect or visit.trapped or visit.url in links:
        links = tuple(dict.fromkeys((*links, *visit.trapped, visit.redirect)))
        return [link for link in links if link and link != visit.url]
    return links


class Frontier:
    def __init__(self, order: Order, read_link_text: ReadLinkText) -> None:
        self.graph = LinkGraph()
        self.pages = 0
        self._order, self._read_wording = order, read_link_text
        self._waiting, self._urgent = Column(bool), Column(bool)

    def see(self, visit: Visit) -> None:
        # After a 304 the links are those that were seen before.
        if visit.not_modified or (links := links_of(visit)) is None:
            return
        self.pages += visit.kind is Kind.PAGE
        page, targets = self.graph.add_page(visit.url, links)
        anchors, text = [], ""
        if self._order.needs_text:
            by_link, text = self._read_wording(visit)
            anchors = [by_link.get(link, "") for link in links]
        self._order.see(
            self.graph, SeenPage(page, visit.url, bool(visit.flags & SEED), targets, anchors, text)
        )

    @property
    def waiting(self) -> NDArray[np.bool_]:
        """By id."""
        return self._waiting.first(len(self.graph))

    def add(self, ids: Ids, depths: ArrayLike, *, urgent: ArrayLike) -> None:
        """What is urgent was chosen already: a seed, where a page redirects to, or what it embeds."""
        self.waiting[ids] = True
        self.graph.depths[ids] = depths
        self._urgent.first(len(self.graph))[ids] = urgent

    def hosts_waiting(self) -> int:
        return int(np.count_nonzero(np.bincount(self.graph.hosts[self.waiting])))

    def best_first(self, size: int) -> Ids:
        """Every URL that waits, for rounds of this size."""
        graph, ids = self.graph, np.flatnonzero(self.waiting)
        if len(ids) < 2:
            return ids
        scores, later = np.asarray(self._order.scores(graph, ids), float), ~self._urgent.first(len(graph))
        ids = ids[np.lexsort((graph.depths[ids], -scores, later[ids]))]
        if self._order.spreads and (hosts := self.hosts_waiting()) > 1:
            # Most links stay on their host, so the host that is ahead would stay ahead for that alone.
            most = ceil(size * max(_HOST_SHARE, _EVEN_SHARES / hosts))
            ids = ids[np.argsort((1 + turns(graph.hosts[ids]) // most) * later[ids], kind="stable")]
        return ids
