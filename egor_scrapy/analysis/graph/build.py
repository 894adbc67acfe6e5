"""A job's graph of pages, from its visits, and its graph of hosts.

The journal only grows, and ids follow it, so an id stays the same however far the job goes on. A seed
that no visit has named yet has no place in it, and is shown with a negative id until it has.
"""

from array import array
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from egor_scrapy.job.store.entry import sitemap_rows
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.planner.orders.frontier import links_of
from egor_scrapy.planner.orders.graph import Ids, LinkGraph
from egor_scrapy.planner.orders.pagerank import pagerank
from egor_scrapy.rules.keys import url_of

_VISITS_AT_ONCE = 128
_BOUNDED_CACHE, _BOUNDED_SEEDS = 2**20, 50_000  # URLs, for a graph that is bounded


class PageGraph(NamedTuple):
    graph: LinkGraph  # every seed, and every page that was visited, linked to, embedded or listed
    serials: Ids  # of the visits that gave the fetched pages their present links, ascending
    listed: Ids  # the pages that sitemaps and feeds list
    named: int  # how many of the first ids are for URLs that a visit names


class HostGraph(NamedTuple):
    graph: LinkGraph  # its `urls` are the hosts' names
    pages: Ids  # by host: how many were fetched
    links: Ids  # for each link of the graph, in order: how many links between pages it stands for
    named: int


def shown_ids(size: int, named: int) -> Ids:
    """By id."""
    ids = np.arange(size)
    ids[named:] = named - 1 - ids[named:]
    return ids


class _IdCache:
    """Ids by a URL's 64-bit hash, two to a bucket, in front of the graph's dictionary.

    Among millions of URLs each look into a dictionary waits for memory several times, and NumPy overlaps
    those waits. The odds that any two of ten million URLs share a hash are 3 in a million.
    """

    def __init__(self, graph: LinkGraph, expected: int) -> None:
        size = 1 << max(3 * expected, 1024).bit_length()
        self._graph, self._hashes, self._ids = graph, np.zeros(size, np.int64), np.zeros(size, np.int32)

    def ids(self, urls: list[str]) -> Ids:
        hashes = np.fromiter(map(hash, urls), np.int64, len(urls))
        slots = hashes & (len(self._hashes) - 1)
        there = self._hashes[slots]
        slots ^= (there != hashes) & (there != 0)
        ids: Ids = self._ids[slots]
        missed = np.flatnonzero(self._hashes[slots] != hashes)
        ids[missed] = self._graph.ids([urls[n] for n in missed.tolist()])
        taken, firsts = np.unique(slots[missed], return_index=True)
        self._hashes[taken], self._ids[taken] = hashes[missed[firsts]], ids[missed[firsts]]
        return ids


def _waiting_seeds(job: JobFiles) -> Iterator[str]:
    for file in job.known.files:
        for urls, rows in (file.read(n) for n, block in enumerate(file.blocks) if block.due_depth == 0):
            waiting = (rows["depth"] == 0) & (rows["visit"] == 0) & ~sitemap_rows(rows)
            yield from (urls[at] for at in np.flatnonzero(waiting).tolist())


def read_pages(job: JobFiles, enough: Callable[[LinkGraph, int], bool] | None = None) -> PageGraph:
    """`enough` bounds the graph: it is given the graph so far and its last serial, and may end it there."""
    graph, pages, serials, listed = LinkGraph(), array("q"), array("q"), array("q")
    sitemaps: set[str] = set()
    known = job.known.tally.total()
    cache, visits = _IdCache(graph, min(known, _BOUNDED_CACHE) if enough else known), job.journal.visits()
    while group := list(islice(visits, _VISITS_AT_ONCE)):
        urls: list[str] = []
        spans, listings = [], []
        for serial, visit in group:
            if visit.for_script:
                continue
            if visit.is_sitemap:
                sitemaps.add(visit.url)
                listings.append(slice(len(urls), len(urls) + len(visit.links)))
                urls += visit.links
            elif visit.kind in (Kind.PAGE, Kind.REREAD):
                urls.append(visit.url)
            else:
                urls += visit.links
            if (links := links_of(visit)) is not None:
                spans.append((len(urls), len(urls) + len(links)))
                serials.append(serial)
                urls += links
            urls += visit.embeds
        ids = cache.ids(urls)
        for start, end in spans:
            pages.append(page := int(ids[start - 1]))
            graph.add_row(page, ids[start:end])
        for listing in listings:
            listed.extend(ids[listing].tolist())
        if enough and enough(graph, group[-1][0]):
            break
    named, seeds = len(graph), islice(_waiting_seeds(job), _BOUNDED_SEEDS if enough else None)
    graph.ids([url for url in seeds if url not in sitemaps])
    latest = np.unique(np.array(pages)[::-1], return_index=True)[1]
    return PageGraph(graph, np.sort(np.array(serials)[::-1][latest]), np.unique(listed), named)


def hosts_of(read: PageGraph) -> HostGraph:
    """One host links to another if any of its pages does."""
    pages = read.graph
    names, host_of = pages.host_names, pages.hosts.astype(np.int64)
    found, counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for rows in pages.rows():
        sources, targets = host_of[rows.sources], host_of[rows.targets]
        pairs, times = np.unique((sources << 32 | targets)[sources != targets], return_counts=True)
        found.append(pairs)
        counts.append(times)
    pairs, places = np.unique(np.concatenate(found), return_inverse=True)
    links = np.bincount(places, np.concatenate(counts)).astype(np.int64)
    graph, fetched = LinkGraph(), np.bincount(host_of[pages.fetched], minlength=len(names))
    graph.ids(names)
    starts = np.searchsorted(pairs >> 32, np.arange(len(names) + 1))
    for host in np.flatnonzero(fetched).tolist():
        linked = pairs[starts[host] : starts[host + 1]] & 0xFFFFFFFF
        graph.add_page(names[host], [names[target] for target in linked.tolist()])
    return HostGraph(graph, fetched, links, int(host_of[: read.named].max(initial=-1)) + 1)


_AT_ONCE = 10_000

Row = dict[str, str | float]


def best_first(pages: PageGraph, *, hosts: bool, by: str, top: int | None) -> Iterator[list[Row]]:
    """In groups. `by` is a column's name. PageRank breaks ties, and then the id."""
    graph, fetched, _, named = (
        hosts_of(pages) if hosts else (pages.graph, pages.graph.fetched, None, pages.named)
    )
    columns = {
        "pagerank": pagerank(graph, tolerance=1e-7),
        "backlinks": graph.backlinks(),
        "forward_links": graph.forward_links(),
        "pages" if hosts else "fetched": fetched,
        "id": shown_ids(len(graph), named),
    }
    ranking = np.lexsort([np.negative(columns[name]) for name in ("pagerank", by)])[:top]
    names, urls = ["host" if hosts else "url", *columns], graph.urls
    for at in range(0, len(ranking), _AT_ONCE):
        ids = ranking[at : at + _AT_ONCE].tolist()
        values = [[url_of(urls[n]) for n in ids], *(column[ids].tolist() for column in columns.values())]
        yield [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
