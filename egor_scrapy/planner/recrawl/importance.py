"""How important URLs are: their PageRank among the links of each page's latest answer."""

from collections.abc import Sequence

from egor_scrapy.job.store.journal import Journal
from egor_scrapy.planner.recrawl.rates import Floats


def ranks_of(journal: Journal, urls: Sequence[str]) -> Floats:
    """1 is the mean."""
    # Imported here, as a breadth-first crawl loads nothing of the orders.
    from egor_scrapy.planner.orders.frontier import links_of
    from egor_scrapy.planner.orders.graph import LinkGraph
    from egor_scrapy.planner.orders.pagerank import pagerank

    graph = LinkGraph()
    for _, visit in journal.visits():
        if not visit.not_modified and (links := links_of(visit)) is not None:
            # What a page embeds counts as linked, or a style sheet would be the first to be evicted.
            graph.add_page(visit.url, sorted({*links, *visit.embeds} - {visit.url}))
    ids = graph.ids(urls)
    return pagerank(graph, tolerance=1e-6)[ids] * len(graph)
