"""Simulates a crawl of a job's pages with no network, using the real frontier and rounds."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from egor_scrapy.analysis.graph.build import read_pages
from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.orders.frontier import Frontier, links_of, round_size
from egor_scrapy.planner.orders.graph import Column, Ids, LinkGraph, turns
from egor_scrapy.planner.orders.order import Order
from egor_scrapy.planner.orders.page_text import PageTextReader
from egor_scrapy.web.pages.anchor_text import LinkText


class BreadthFirstOrder(Order):
    """What a breadth-first crawl does: each level in byte order, with a share from every host."""

    def scores(self, graph: LinkGraph, waiting: Ids) -> Ids:
        depths, urls = graph.depths[waiting], graph.urls
        names = [urls[n] for n in waiting.tolist()]
        by_url = np.array(sorted(range(len(names)), key=names.__getitem__))
        scores = -depths * len(waiting)
        scores[by_url] -= turns((depths << 32 | graph.hosts[waiting])[by_url])
        return scores


class RecordedCrawl:
    """The pages that a job has fetched, numbered in that order. They are all that a replay can fetch."""

    def __init__(self, job: JobFiles) -> None:
        self.graph, serials, listed, _ = read_pages(job)
        self.stored = PageTextReader(job)
        self.visits: list[Visit] = []
        urls = self.graph.urls
        self.listed = [urls[n] for n in listed.tolist()]  # by sitemaps and feeds
        for serial in serials.tolist():
            visit = job.journal.get(serial)
            if visit.kind is Kind.REREAD and visit.previous:
                reread, visit = visit, replace(job.journal.get(visit.previous), anchors=None)
                visit.repeat_links(reread)
            if visit.not_modified:  # a replay sees the page for the first time, and reads its record
                visit = replace(visit, not_modified=False, anchors=None)
            self.visits.append(visit)
            visit.links = tuple(urls[n] for n in self.graph.ids(visit.links).tolist())  # each string once
        self.numbers = {visit.url: number for number, visit in enumerate(self.visits)}
        self._link_texts: dict[str, LinkText] = {}

    def link_text(self, visit: Visit) -> LinkText:
        if visit.url not in self._link_texts:
            self._link_texts[visit.url] = self.stored.link_text(visit)
        return self._link_texts[visit.url]


class SimulatedCrawl:
    """Every host is as fast as any other, and nothing fails."""

    def __init__(self, recording: RecordedCrawl, order: Order, *, largest_round: int) -> None:
        self._recording, self._largest_round = recording, largest_round
        self._frontier = Frontier(order, recording.link_text)
        self._found = Column(bool)
        self._risen: list[tuple[int, int]] = []  # depth and id of fetched pages whose depth has fallen
        self.graph: LinkGraph = self._frontier.graph  # as far as the replay has come

    def __iter__(self) -> Iterator[int]:
        """The number of each page, once its links are in the graph."""
        visits, frontier = self._recording.visits, self._frontier
        self._offer([visit.url for visit in visits if visit.flags & SEED], 0, urgent=True)
        self._offer(self._recording.listed, 1, urgent=False)
        yield from self._rounds()
        # A page may have been found by way of a link that has gone since.
        for visit in visits:
            if frontier.pages < len(visits):
                self._offer([visit.url], visit.depth, urgent=False)
                yield from self._rounds()

    def _rounds(self) -> Iterator[int]:
        frontier, recording = self._frontier, self._recording
        while hosts := frontier.hosts_waiting():
            size = round_size(pages=frontier.pages, hosts=hosts, budget=0, most=self._largest_round)
            picked = frontier.best_first(size)[:size]
            frontier.waiting[picked] = False
            for page in picked.tolist():
                frontier.see(recording.visits[number := recording.numbers[self.graph.urls[page]]])
                self._offer_links(page)
                yield number
            while self._risen:  # as in a real crawl: shallowest first, so that each depth falls once
                depth, page = heapq.heappop(self._risen)
                if self.graph.depths[page] == depth:
                    self._offer_links(page)

    def _offer_links(self, page: int) -> None:
        visit = self._recording.visits[self._recording.numbers[self.graph.urls[page]]]
        depth = int(self.graph.depths[page])
        self._offer(links_of(visit) or (), depth + 1, urgent=False)
        if visit.redirect or visit.embeds:
            self._offer([visit.redirect, *visit.embeds], depth, urgent=True)

    def _offer(self, urls: Sequence[str], depth: int, *, urgent: bool) -> None:
        ids = self.graph.ids([url for url in urls if url in self._recording.numbers])
        found, depths = self._found.first(len(self.graph)), self.graph.depths
        if len(nearer := ids[found[ids] & (depths[ids] > depth)]):
            depths[nearer] = depth
            for page in nearer[~self._frontier.waiting[nearer]].tolist():
                heapq.heappush(self._risen, (depth, page))
        depths[ids[~found[ids]]] = depth
        added = ids[~found[ids] | (urgent & self._frontier.waiting[ids])]
        self._frontier.add(added, depths[added], urgent=urgent)
        found[ids] = True
