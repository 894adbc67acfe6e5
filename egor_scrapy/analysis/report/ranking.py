"""The best-ranked pages, with their titles, and the map of hosts."""

from contextlib import suppress
from itertools import chain, islice
from math import inf
from typing import NamedTuple

from egor_scrapy.analysis.document import Unreadable
from egor_scrapy.analysis.graph.build import best_first, hosts_of, read_pages
from egor_scrapy.analysis.report.hostmap import map_of
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.planner.orders.graph import LinkGraph
from egor_scrapy.rules.content_types import HTML_TYPES

_PAGES = 100
_URL_BYTES, _LINK_BYTES = 200, 8  # what each takes in a graph and its ranking, beside a URL's own text
_LARGEST_TITLED = 2**20


class Ranked(NamedTuple):
    url: str
    title: str
    pagerank: float
    backlinks: int
    forward_links: int


class Ranking:
    """Ranks the job's first visits: as many as make a graph of about `memory` bytes."""

    def __init__(self, job: Snapshot, memory: float) -> None:
        self._job, self._memory = job, memory
        self._urls = self._taken = self._serial = 0
        graph = read_pages(job.files, self._is_enough if memory < inf else None)
        self.is_partial = 0 < self._serial < job.journal.next_serial - 1
        self.pages = int(graph.graph.fetched.sum())
        self.best: TopRows[Ranked] = TopRows()
        rows = chain.from_iterable(best_first(graph, hosts=False, by="pagerank", top=None))
        for row in islice((row for row in rows if row["fetched"]), _PAGES):
            url, links = str(row["url"]), (int(row["backlinks"]), int(row["forward_links"]))
            self.best.add(Ranked(url, self._title(url), float(row["pagerank"]), *links))
        self.best.count_unlisted(self.pages - self.best.total)
        self.map = map_of(hosts_of(graph))

    def _is_enough(self, graph: LinkGraph, serial: int) -> bool:
        new = graph.urls[self._urls :]
        self._urls, self._serial = len(graph), serial
        self._taken += sum(map(len, new)) + _URL_BYTES * len(new)
        return self._taken + _LINK_BYTES * graph.link_count > self._memory

    def _title(self, url: str) -> str:
        job = self._job
        if not ((found := job.find(url)) and (serial := job.journal.last_answer(found[1].visit))):
            return ""
        visit = job.journal.get(serial)
        stored = job.stored(serial, visit, found[1])
        if stored and visit.type in HTML_TYPES and stored.location.length <= _LARGEST_TITLED:
            with suppress(Unreadable):
                return stored.load().title[:1000]
        return ""
