"""A job's graph as an edge list or as GraphML. Links are written as they are read, page by page."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple, TextIO
from xml.sax.saxutils import escape

import msgspec

from egor_scrapy import progress
from egor_scrapy.analysis.export.tables import without_formula
from egor_scrapy.analysis.graph.build import PageGraph, hosts_of, read_pages, shown_ids
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.planner.orders.frontier import links_of
from egor_scrapy.planner.orders.graph import LinkGraph
from egor_scrapy.planner.orders.page_text import PageTextReader
from egor_scrapy.rules.keys import url_of

_GRAPHML_TYPES = {"url": "string", "fetched": "boolean", "anchor": "string"}
_GRAPHML_TYPES |= {"host": "string", "pages": "long", "weight": "long"}

Edge = tuple[int, int, str | int]


class GraphExport(NamedTuple):
    names: list[str]  # by id
    facts: list[bool] | list[int]  # by id
    named: int  # how many of the first ids are permanent; edges join only those
    edges: Iterator[Edge]
    fields: tuple[str, str, str]  # what a name is, what a fact is, and what an edge carries


def _page_edges(job: JobFiles, pages: PageGraph, anchors: bool) -> Iterator[Edge]:
    stored = PageTextReader(job)
    for serial in progress.track(pages.serials.tolist(), "Writing links", len(pages.serials)):
        links = links_of(visit := job.journal.get(serial)) or ()
        texts = stored.link_text(visit).anchors if anchors else {}
        source, *targets = pages.graph.ids([visit.url, *links]).tolist()
        for target, link in zip(targets, links, strict=True):
            yield source, target, texts.get(link, "")


def _pairs(graph: LinkGraph) -> Iterator[tuple[int, int]]:
    for rows in graph.rows():
        yield from zip(rows.sources.tolist(), rows.targets.tolist(), strict=True)


def read_export(job: JobFiles, *, hosts: bool, anchors: bool) -> GraphExport:
    pages = read_pages(job)
    if not hosts:
        urls, edges = list(map(url_of, pages.graph.urls)), _page_edges(job, pages, anchors)
        return GraphExport(
            urls, pages.graph.fetched.tolist(), pages.named, edges, ("url", "fetched", "anchor")
        )
    graph, fetched, links, named = hosts_of(pages)
    weighted = ((*pair, weight) for pair, weight in zip(_pairs(graph), links.tolist(), strict=True))
    return GraphExport(graph.urls, fetched.tolist(), named, weighted, ("host", "pages", "weight"))


def _heading(export: GraphExport) -> tuple[str, ...]:
    name, _, carried = export.fields
    return "source", "target", f"source_{name}", f"target_{name}", carried


def _rows(export: GraphExport) -> Iterator[tuple[str | int, ...]]:
    names = export.names
    return ((source, target, names[source], names[target], value) for source, target, value in export.edges)


def _write_table(delimiter: str, export: GraphExport, out: TextIO) -> None:
    rows = (map(without_formula, row) for row in _rows(export))
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(chain([_heading(export)], rows))


def _write_json(export: GraphExport, out: TextIO) -> None:
    heading, encode = _heading(export), msgspec.json.Encoder().encode
    out.writelines(encode(dict(zip(heading, row, strict=True))).decode() + "\n" for row in _rows(export))


def _data(key: str, value: str | int) -> str:
    text = escape(value) if isinstance(value, str) else str(value).lower()
    return text and f'<data key="{key}">{text}</data>'


def _write_graphml(export: GraphExport, out: TextIO) -> None:
    name, fact, carried = export.fields
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for key, kind in zip(export.fields, ("node", "node", "edge"), strict=True):
        out.write(f'<key id="{key}" for="{kind}" attr.name="{key}" attr.type="{_GRAPHML_TYPES[key]}"/>\n')
    out.write('<graph edgedefault="directed">\n')
    nodes = shown_ids(len(export.names), export.named).tolist()
    for node, text, value in zip(nodes, export.names, export.facts, strict=True):
        out.write(f'<node id="{node}">{_data(name, text)}{_data(fact, value)}</node>\n')
    for source, target, label in export.edges:
        out.write(f'<edge source="{source}" target="{target}">{_data(carried, label)}</edge>\n')
    out.write("</graph>\n</graphml>\n")


WRITERS: dict[str, Callable[[GraphExport, TextIO], None]] = {
    "tsv": partial(_write_table, "\t"),
    "csv": partial(_write_table, ","),
    "jsonl": _write_json,
    "graphml": _write_graphml,
}
