"""Sitemaps under each order, budget and policy."""

from functools import partial

import pytest

from egor_scrapy.planner.best_first import BestFirst
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.orders.registry import make_order
from egor_scrapy.planner.recrawl.rates import DAY, Recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from tests.planner.rig import run, running

HOME = "http://10.0.0.1/"
USUAL = HOME + "sitemap.xml"
ON = Options(sitemaps=True)


def at(*names):
    return tuple(sorted(f"{HOME}{name}" for name in names))


def by(order):
    if order == "breadth":
        return None
    return partial(BestFirst, order=make_order(order, OrderOptions()), link_text_of=lambda job: None)


def indexed(url):
    if url == USUAL:
        return "index", {"sitemaps": at(*(f"{n}.xml" for n in range(40)))}
    if url.endswith(".xml"):
        return url, {"links": (url.replace(".xml", ".html"),)}
    return url, {"links": at("a", "b") if url == HOME else at("c") if url == HOME + "a" else ()}


@pytest.mark.parametrize("order", ["breadth", "pagerank", "opic", "random"])
def test_every_order_fetches_each_listed_page_once(tmp_path, order):
    listed = at(*(f"{n}.{ending}" for n in range(40) for ending in ("xml", "html")))
    asked = run(tmp_path, indexed, [HOME], options=ON, selection=by(order))
    assert sorted(asked) == sorted([*at("", "a", "b", "c"), USUAL, *listed])


def test_a_large_index_does_not_keep_the_best_pages_waiting(tmp_path):
    asked = run(tmp_path, indexed, [HOME], options=ON, selection=by("backlinks"), max_pages=4)
    assert sum(not url.endswith(".xml") for url in asked) == 4
    assert sum(url.endswith(".xml") for url in asked) < 20


@pytest.mark.parametrize(("max_pages", "host_max_pages"), [(3, 0), (0, 3)])
def test_a_budget_ends_a_tree_of_indexes_with_no_pages(tmp_path, monkeypatch, max_pages, host_max_pages):
    def endless(url):
        return url, {"sitemaps": tuple(f"{url}.{n}" for n in range(9))} if url != HOME else {}

    monkeypatch.setattr("egor_scrapy.web.pages.sitemaps._EXEMPT", 50)
    options = Options(sitemaps=True, host_max_pages=host_max_pages)
    assert 50 < len(run(tmp_path, endless, [HOME], options=options, max_pages=max_pages)) < 100


@pytest.mark.parametrize("budget", [0, 1])
def test_a_later_lastmod_brings_one_visit_forward(tmp_path, budget):
    midnight = 20_000 * DAY
    dates = dict.fromkeys(at("day", "exact", "future", "still"), midnight - 9 * DAY)

    def web(url):
        hints = {page: (date, 0.0) for page, date in dates.items()}
        return (str(dates), {"links": tuple(dates), "hints": hints}) if url == USUAL else ("same", {})

    def revisited(now):
        recrawl = Recrawl("due", budget=3 * budget, clock=lambda: now)
        with running(tmp_path, web, options=ON, time=now, recrawl=recrawl) as rig:
            pages = sorted(set(rig.finish()) - {USUAL})
            assert sum(rig.planner.recrawler.revisits.values()) == len(pages)
            assert not any(key[1] == Reason.DUE_AGAIN for key in +rig.planner.job.known.tally)
        return tuple(pages)

    run(tmp_path, web, [HOME], options=ON, time=midnight + 1000)
    assert revisited(midnight + 2000) == ()
    dates |= zip(at("day", "exact", "future"), (midnight, midnight + 2500, midnight + 99 * DAY), strict=True)
    assert revisited(midnight + 3000) == at("day", "exact", "future")
    assert revisited(midnight + 4000) == ()
