import networkx as nx
import numpy as np
import pytest

from egor_scrapy.errors import BadInput, EgorError
from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.orders import LinkGraph, Order, OrderOptions
from egor_scrapy.planner.orders import graph as graph_module
from egor_scrapy.planner.orders.frontier import Frontier
from egor_scrapy.planner.orders.pagerank import pagerank
from egor_scrapy.planner.orders.query import Similarity
from egor_scrapy.planner.orders.registry import make_order
from egor_scrapy.run.config.values import line_or_class
from egor_scrapy.web.pages.anchor_text import LinkText
from tests.planner.paperweb import generated
from tests.reference_ranks import exact_pagerank


def ranked(order, pages, *, link_texts=None, depths=None, **options):
    """What waits, best first, once `pages` are fetched. The first is the seed; names have no scheme."""

    def link_text(visit):
        anchors, gist = (link_texts or {}).get(visit.url[7:], ({}, ""))
        return LinkText({f"http://{link}": text for link, text in anchors.items()}, gist)

    frontier = Frontier(make_order(order, OrderOptions(**options)), link_text)
    for place, (page, links) in enumerate(pages.items()):
        links = tuple(f"http://{link}" for link in links.split())
        frontier.see(Visit(f"http://{page}", 0, links=links, flags=SEED * (not place)))
    ids, urls = np.flatnonzero(~frontier.graph.fetched), frontier.graph.urls
    frontier.add(ids, [(depths or {}).get(urls[n][7:], 1) for n in ids], urgent=False)
    return " ".join(urls[n][7:] for n in frontier.best_first(100))


LINKED = {"a/": "a/1 a/2 b/ a/x", "a/1": "a/y a/z", "a/2": "a/y", "b/": "a/z a/y a/w b/v a/"}


@pytest.mark.parametrize(
    ("order", "wanted"),
    [
        ("backlinks", "a/y a/z a/x a/w b/v"),
        ("backlinks-internal", "a/y a/x a/z b/v a/w"),
        ("backlinks-external", "a/y a/z a/w a/x b/v"),
        ("forward", "a/y a/z a/w b/v a/x"),
        ("opic", "a/y a/x a/z a/w b/v"),
        ("PageRank", "a/y a/z a/x a/w b/v"),
    ],
)
def test_orders_by_links(order, wanted):
    assert ranked(order, LINKED) == wanted


def test_depth_takes_the_deepest_and_newest_and_breadth_the_reverse():
    pages, depths = {"a/": "a/1 a/2 a/3 a/4"}, {"a/1": 2, "a/2": 2}
    assert ranked("depth", pages, depths=depths) == "a/2 a/1 a/4 a/3"
    assert ranked("breadth", pages, depths=depths) == "a/3 a/4 a/1 a/2"


def test_random_depends_on_its_seed_and_not_on_how_urls_were_found():
    links = [f"a/{n}" for n in range(20)]
    forth, back = {"a/": " ".join(links)}, {"a/": " ".join(reversed(links))}
    assert (
        ranked("random", forth, seed=1) == ranked("random", back, seed=1) != ranked("random", forth, seed=2)
    )


def test_sites_take_turns_by_registered_domain_or_by_suffix():
    pages = {"a.org/": "a.org/1 www.a.org/2 b.org/1 b.org/2 c.co.uk/1"}
    assert ranked("sites", pages) == "b.org/1 c.co.uk/1 a.org/1 b.org/2 www.a.org/2"
    assert ranked("sites", pages, domains=("org",)) == "c.co.uk/1 a.org/1 www.a.org/2 b.org/1 b.org/2"


def test_location_prefers_domains_in_the_order_given_and_then_short_paths():
    pages = {"a.org/": "a.org/x/y a.org/longer a.org/x mit.edu/x/y/z www.b.org/x/y notb.org/"}
    wanted = "www.b.org/x/y mit.edu/x/y/z notb.org/ a.org/x a.org/longer a.org/x/y"
    assert ranked("location", pages, domains=("b.org", "edu")) == wanted


def test_query_heeds_anchor_text_the_linking_page_and_words_in_the_url():
    pages = {"a/": "a/none a/old-sailing-boats a/anchor a/1", "a/1": "a/page"}
    link_texts = {
        "a/": ({"a/anchor": "Sailing boats", "a/none": "Cars"}, "Sailors"),
        "a/1": ({}, "A boat sails far"),
    }
    assert ranked("query", pages, link_texts=link_texts, query="the sail boat") == (
        "a/anchor a/page a/old-sailing-boats a/none"
    )


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("happiness", "Happy"),
        ("possible", "possibly possible"),
        ("Straße", "STRASSE"),
        ("東京", "東京の天気"),
        ("it", "IT"),
    ],
)
def test_a_query_finds_other_forms_of_its_words(query, text):
    assert Similarity(query)(text) > 0.5 > Similarity(query)("something else") == 0


def test_a_page_with_only_a_near_miss_of_the_query_still_scores_its_anchors():
    link_texts = {"a/": ({"a/2": "Sailing boats"}, "Said")}
    assert ranked("query", {"a/": "a/1 a/2"}, link_texts=link_texts, query="sail") == "a/2 a/1"


def test_a_mix_follows_its_weights():
    pages, depths = {"a/": "a/x a/far/down"}, {"a/x": 2}
    assert ranked("location:2,breadth", pages, depths=depths) == "a/x a/far/down"
    assert ranked("location=0.4 + breadth=0.6", pages, depths=depths) == "a/far/down a/x"


def test_a_score_is_found_by_url_by_host_and_path_or_by_path(tmp_path):
    (path := tmp_path / "scores").write_text("HTTP://a.org/1#top 5\na.org/x,y 100\n/2 7\nhttp://a.org/3 -1")
    wanted = ["a.org/x,y", "a.org/2", "a.org/1", "a.org/4", "a.org/3"]
    assert ranked("file", {"a.org/": " ".join(sorted(wanted))}, file=path).split() == wanted


def test_forward_forgets_the_links_that_a_page_has_dropped():
    graph, order = LinkGraph(), make_order("forward", OrderOptions())
    for url, links in [("a", "xyz"), ("b", "yw"), ("a", "x")]:
        graph.add_page(url, links)
    assert order.scores(graph, graph.ids("xyz")).tolist() == [1, 2, 0]


class Longest(Order):
    def score(self, url):
        return float("nan") if "nan" in url else len(url)


class TooFew(Order):
    def scores(self, graph, waiting):
        return [1]


def test_an_order_plugs_in_by_import_path_alone_or_in_a_mix():
    pages = {"a/": "a/nanana a/1 a/22"}
    assert ranked(f"{__name__}.Longest", pages) == "a/22 a/1 a/nanana"
    assert ranked(f"{__name__}:Longest:3,location", pages) == "a/22 a/1 a/nanana"
    assert ranked(line_or_class(Longest), pages) == "a/22 a/1 a/nanana"
    with pytest.raises(EgorError, match=r"TooFew failed.*1 scores for 3"):
        ranked(f"{__name__}.TooFew", pages)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pagrank", 'Did you mean "pagerank"'),
        ("pagerank:-1", "not an order"),
        ("pagerank:two", "not an order"),
        ("opic:1,5", "not an order"),
        ("opic,", "not an order"),
        ("opic:0", "no weight"),
        ("query", "--query"),
        ("file", "--scores"),
        ("no.such.Order", "Cannot import"),
        ("os.getcwd", "subclass"),
        ("egor_scrapy.planner.orders.Order", "gives no scores"),
    ],
)
def test_a_bad_order_is_refused_with_a_remedy(text, message):
    with pytest.raises(BadInput, match=message):
        make_order(text, OrderOptions())


def test_pagerank_and_counts_agree_with_networkx_as_the_graph_grows_and_changes(monkeypatch):
    monkeypatch.setattr(graph_module, "_BLOCK_LINKS", 50)
    graph, pages, ranks = LinkGraph(), {}, None
    first, again = list(generated(2, 100).items()), list(generated(2, 100, seed=2).items())
    for part in (first[:30], first[30:150], [*again[100:170], (first[0][0], [])]):
        for page, links in part:
            graph.add_page(page, links)
            pages[page] = links
        theirs = nx.DiGraph(pages)
        theirs.add_nodes_from(graph.urls)
        wanted, ranks = exact_pagerank(theirs), pagerank(graph, start=ranks)
        assert ranks == pytest.approx([wanted[url] for url in graph.urls], abs=1e-7)
        assert graph.backlinks().tolist() == [theirs.in_degree(url) for url in graph.urls]
        assert graph.forward_links().tolist() == [theirs.out_degree(url) for url in graph.urls]
