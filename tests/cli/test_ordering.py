"""One job, crawled in three runs, and the commands that read its graph."""

import csv
import gzip
import json
import re
import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import networkx as nx
import pytest

from tests.commands import ROOT, egor
from tests.reference_ranks import exact_pagerank
from tests.server import Answer, Web, page, site

NASTY = '=1+1 </data> & "é", 東京'


def links(**texts):
    return page(text="".join(f'<a href="/{path}">{text}</a>' for path, text in texts.items()))


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    folder, routes = tmp_path_factory.mktemp("ordering"), {}
    job = folder / "job"
    with Web(2, lambda hit: site(routes if hit.site == 0 else {"/": page(web.url(0, "/b"))})(hit)) as web:
        home = links(a="Cars", b=NASTY.replace("&", "&amp;").replace("<", "&lt;") + "&#1;", z="Sailing boats")
        routes |= {
            "/": Answer(gzip.compress(home.encode()), headers={"Content-Encoding": "gzip"}),
            "/a": page("/a", "/b", "/b#again", "/moved", web.url(1), "http://elsewhere.invalid/"),
            "/b": page("/"),
            "/moved": Answer(status=301, headers={"Location": "/b"}),
            "/z": links(c="Trains", y="A boat that sails"),
            "/c": page(),
            "/y": page(text="<p>Sailing boats"),
        }
        run = ["crawl", "--job", job, "--delay", 0]
        first = egor(*run, web.url(0), "--max-pages", 1, env={"PYTHONPROFILEIMPORTTIME": "1"})
        shutil.copytree(job, folder / "early")
        egor(*run, "--order", "query", "--query", "sail boat", "--max-pages", 2)
        focused = web.pages()
        # The example in the manual, as a user's order.
        example = re.search(r"```python\n(.*?)```", (ROOT / "docs/ordering.md").read_text(), re.S)[1]
        (folder / "my_orders.py").write_text(example)
        mix, path = "my_orders.Newest:2,my_orders.Rare,pagerank", {"PYTHONPATH": f"{ROOT}:{folder}"}
        # Only the planner reads the scores, so they may come through a pipe.
        scores = {"input": "/b 3", "env": path}
        egor(*run, web.url(1), "--order", f"{mix},file", "--scores", "/dev/stdin", "--workers", 2, **scores)
    return SimpleNamespace(job=job, folder=folder, web=web, imports=first.stderr, focused=focused)


def printed(*arguments):
    return [json.loads(line) for line in egor(*arguments, "--json").stdout.splitlines()]


@pytest.fixture(scope="module")
def graph(crawl):
    egor("graph", crawl.job, "-o", path := crawl.folder / "pages.graphml.gz", env={"LC_ALL": "C"})
    return nx.read_graphml(path, node_type=int)


def test_breadth_first_loads_nothing_of_the_other_orders(crawl):
    assert "planner.breadth_first" in crawl.imports
    assert not re.search(r"planner\.orders|planner\.best_first", crawl.imports)


def test_a_query_follows_anchor_text_from_the_streams_and_from_new_pages(crawl):
    assert crawl.focused == [crawl.web.url(0, path) for path in ("/", "/z", "/y")]
    assert len(crawl.web.pages()) == len(set(crawl.web.pages())) == 8


def test_graphml_holds_each_link_once_with_its_text(crawl, graph):
    named, url = nx.relabel_nodes(graph, dict(graph.nodes(data="url"))), crawl.web.url
    away = "http://elsewhere.invalid/"
    assert set(named[url(0, "/a")]) == {url(0, "/b"), url(0, "/moved"), url(1), away}
    assert set(named[url(0, "/moved")]) == {url(0, "/b")}
    assert named[url(0)][url(0, "/b")]["anchor"] == NASTY
    assert named[url(0, "/z")][url(0, "/y")]["anchor"] == "A boat that sails"
    assert [name for name, fetched in named.nodes(data="fetched") if not fetched] == [away]


def test_ids_stay_as_the_job_grows_and_a_cell_is_never_a_formula(crawl, graph):
    rows = list(csv.DictReader(egor("graph", crawl.folder / "early", "--format", "csv").stdout.splitlines()))
    assert [row["anchor"] for row in rows] == ["Cars", "'" + NASTY, "Sailing boats"]
    assert all(graph.nodes[int(row["target"])]["url"] == row["target_url"] for row in rows)


def test_rank_agrees_with_networkx(crawl, graph):
    rows, wanted = printed("rank", crawl.job), exact_pagerank(graph)
    assert [row["pagerank"] for row in rows] == pytest.approx(sorted(wanted.values())[::-1], abs=1e-6)
    for row in rows:
        assert row["pagerank"] == pytest.approx(wanted[node := row["id"]], abs=1e-6)
        assert (row["backlinks"], row["forward_links"]) == (graph.in_degree(node), graph.out_degree(node))
        assert row["url"] == graph.nodes[node]["url"]


def test_hosts_are_ranked_and_exported_by_the_links_between_them(crawl):
    one, two = crawl.web.host(0), crawl.web.host(1)
    rows = printed("graph", crawl.job, "--hosts")
    edges = {(row["source_host"], row["target_host"], row["weight"]) for row in rows}
    assert edges == {(one, two, 1), (two, one, 1), (one, "elsewhere.invalid", 1)}
    wanted = exact_pagerank(nx.DiGraph([edge[:2] for edge in edges]))
    _, best = egor("rank", crawl.job, "--hosts", "--limit", 1).stdout.splitlines()
    assert best.split()[1:] == ["1", "2", one]
    assert float(best.split()[0]) == pytest.approx(wanted[one], abs=1e-6)


def test_compare_prints_a_table_and_draws_the_curves(crawl):
    table = egor(
        "compare", crawl.job, "--importance", "query", "--query", "sailing <boats>", "--at", 4
    ).stdout
    rows = {line.split()[0]: line.split()[1:] for line in table.splitlines()[2:]}
    assert rows["query"][0] == rows["ideal"][0] == "1.00" > rows["breadth"][0]
    words = " ".join(ElementTree.parse(crawl.job / "compare.svg").getroot().itertext())
    assert all(name in words for name in [*rows, "sailing <boats>", "Limited Buffer"])


def test_a_budget_is_exact_across_workers(tmp_path):
    with Web(3, lambda hit: Answer(page(*(f"{hit.path}{n}" for n in range(3))))) as web:
        flags = ["--delay", 0, "--order", "pagerank", "--workers", 2, "--max-pages", 53]
        egor("crawl", *map(web.url, range(3)), "--job", tmp_path / "job", *flags)
    assert len(web.pages()) == len(set(web.pages())) == 53


def test_a_single_round_spends_its_budget_by_the_order(tmp_path):
    (tmp_path / "scores").write_text("/7 2\n/4 9")
    with Web(1, lambda _: Answer(page())) as web:
        files = [
            "-i",
            "-",
            "-e",
            tmp_path / "list",
            "-o",
            tmp_path / "stream",
            "--scores",
            tmp_path / "scores",
        ]
        urls = "\n".join(web.url(0, f"/{n}") for n in range(9))
        egor("process", *files, "--delay", 0, "--order", "file", "--max-pages", 2, input=urls)
    assert web.pages() == [web.url(0, "/4"), web.url(0, "/7")]


def test_a_bad_order_is_refused_before_a_job_is_made(tmp_path):
    done = egor("crawl", "http://127.88.0.1:1/", "--job", tmp_path / "job", "--order", "pagrank", check=False)
    assert (done.returncode, (tmp_path / "job").exists()) == (2, False)
    assert 'Did you mean "pagerank"' in done.stderr
    assert "Traceback" not in done.stderr
