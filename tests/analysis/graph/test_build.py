from egor_scrapy.analysis.graph.build import _IdCache
from egor_scrapy.planner.orders import LinkGraph
from tests.planner.paperweb import generated


def test_an_overfull_cache_gives_the_same_ids_as_the_graph():
    urls = [link for links in generated(5, 1000).values() for link in links]
    cache = _IdCache(LinkGraph(), expected=0)
    found = [n for at in range(0, len(urls), 999) for n in cache.ids(urls[at : at + 999]).tolist()]
    assert found == LinkGraph().ids(urls).tolist()
