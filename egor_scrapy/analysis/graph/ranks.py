"""The rows of `egor rank`."""

from collections.abc import Iterator

import numpy as np

from egor_scrapy.analysis.graph.reading import PageGraph, hosts_of, shown_ids
from egor_scrapy.planner.orders.pagerank import pagerank
from egor_scrapy.store.entry import url_of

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
