"""The graph of a job that has read a sitemap, been recrawled, and then been given another seed."""

import io
from types import SimpleNamespace

import networkx as nx
import pytest

from egor_scrapy.analysis.graph.build import best_first, read_pages
from egor_scrapy.analysis.graph.export import WRITERS, read_export
from egor_scrapy.analysis.graph.simulate import RecordedCrawl, SimulatedCrawl
from egor_scrapy.job.seeds.intake import merge_inbox
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.orders.registry import make_order
from tests.commands import egor
from tests.planner.simulation import add, problems
from tests.server import Answer, Web, page, site

LATE = "http://192.0.2.1/"


def links(*names):
    return page(text="filler " * 50 + "".join(f'<a href="/{name}">to {name}</a>' for name in names))


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    job, routes = tmp_path_factory.mktemp("latest") / "job", {}
    with Web(1, site(routes)) as web:
        names = ["tagged", "same", "twin", "changed", "gone", "broken", "image"]
        routes |= {
            "/": links(*names),
            "/sitemap.xml": Answer(f"<urlset><url><loc>{web.url(0, '/listed')}</loc></url></urlset>"),
            "/tagged": [Answer(links("a"), headers={"ETag": '"1"'}), Answer(status=304)],
            "/same": links("b"),
            "/twin": links("b"),
            "/changed": [Answer(links("c")), Answer(links("d"))],
            "/gone": [Answer(links("e")), Answer(status=410)],
            "/broken": [Answer(links("f")), Answer(status=500)],
            "/image": [Answer(links("g")), Answer("GIF89a", type="image/gif")],
            "/listed": links(),
        }
        flags = ["--delay", 0, "-s", "RETRY_TIMES=0"]
        egor("crawl", web.url(0), "--job", job, "--sitemaps", *flags)
        egor("recrawl", job, "--order", "query", "--query", "same", *flags)
    add(job, [LATE])
    merge_inbox(job)
    return SimpleNamespace(job=JobFiles(job), home=web.url(0), names=names)


@pytest.fixture(scope="module")
def graph(crawl):
    WRITERS["graphml"](read_export(crawl.job, hosts=False, anchors=True), out := io.StringIO())
    return nx.parse_graphml(out.getvalue(), node_type=int)


def test_each_page_has_the_links_and_anchor_text_of_its_latest_answer(crawl, graph):
    name = {node: url.removeprefix(crawl.home) for node, url in graph.nodes(data="url")}
    wanted = [("tagged", "a"), ("same", "b"), ("twin", "b"), ("changed", "d"), ("broken", "f")]
    wanted += [("", each) for each in crawl.names]
    found = {(name[source], name[target]): text for source, target, text in graph.edges(data="anchor")}
    assert found == {(source, target): f"to {target}" for source, target in wanted}


def test_a_sitemap_is_no_page_but_what_it_lists_is(crawl, graph):
    assert crawl.home + "sitemap.xml" not in dict(graph.nodes(data="url")).values()
    assert RecordedCrawl(crawl.job).listed == [crawl.home + "listed"]


def test_a_replay_sees_the_pages_that_last_answered_304(crawl):
    assert any(visit.not_modified for _, visit in crawl.job.journal.visits())
    recording = RecordedCrawl(JobFiles(crawl.job.path))
    replay = SimulatedCrawl(recording, make_order("backlinks", OrderOptions()), largest_round=1)
    assert len(list(replay)) == replay.graph.fetched.sum() == len(recording.visits)


def test_a_seed_that_nothing_has_named_is_there_with_a_negative_id(crawl, graph):
    assert {node: url for node, url in graph.nodes(data="url") if node < 0} == {-1: LATE}
    for hosts, key, name in [(False, "url", LATE), (True, "host", "192.0.2.1")]:
        (rows,) = best_first(read_pages(crawl.job), hosts=hosts, by="pagerank", top=None)
        assert [row[key] for row in rows if row["id"] < 0] == [name]


def test_the_text_of_a_page_is_read_from_the_record_that_holds_its_body(crawl):
    recording = RecordedCrawl(crawl.job)
    revisits = [visit for visit in recording.visits if visit.original]
    assert len(revisits) >= 3
    assert all("filler" in recording.stored.text(visit) for visit in revisits)
    assert not problems(crawl.job.path)
