"""A job's graph of pages, from its Visits, and its graph of hosts.

The journal only grows, and ids follow it, so an id stays the same however far the job goes on.
"""

from array import array
from typing import NamedTuple

import numpy as np

from egor_scrapy.planner.orders.frontier import links_of
from egor_scrapy.planner.orders.graph import Ids, LinkGraph
from egor_scrapy.store.job import JobFiles
from egor_scrapy.store.visit import Kind


class PageGraph(NamedTuple):
    graph: LinkGraph  # every URL that was visited, linked to or embedded
    serials: Ids  # of the Visits that gave the fetched pages their present links, ascending


class HostGraph(NamedTuple):
    graph: LinkGraph  # its `urls` are the hosts' names
    pages: Ids  # by host: how many were fetched
    links: Ids  # for each link of the graph, in order: how many links between pages it stands for


def read_pages(job: JobFiles) -> PageGraph:
    graph, pages, serials = LinkGraph(), array("q"), array("q")
    for serial, visit in job.journal.visits():
        if (links := links_of(visit)) is not None:
            pages.append(graph.add_page(visit.url, links)[0])
            serials.append(serial)
        elif visit.kind is Kind.PAGE:
            graph.ids([visit.url])
        if visit.embeds:
            graph.ids(visit.embeds)
    latest = np.unique(np.array(pages)[::-1], return_index=True)[1]
    return PageGraph(graph, np.sort(np.array(serials)[::-1][latest]))


def hosts_of(pages: LinkGraph) -> HostGraph:
    """One host links to another if any of its pages does."""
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
    return HostGraph(graph, fetched, links)
