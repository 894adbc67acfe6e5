from collections import Counter

import networkx as nx
import pytest

from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.store import inbox
from egor_scrapy.planner import tasks
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.orders.registry import ORDERS
from egor_scrapy.planner.recrawl.collection_cap import CollectionCap
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of
from tests.planner.paperweb import crawl, crawled, generated, url
from tests.reference_ranks import exact_pagerank

LINKS = generated(3, 120)
HOMES = [url(site) for site in range(3)]
SLOW = host_of(url(0))


def within(depth):
    return set(nx.multi_source_dijkstra_path_length(nx.DiGraph(LINKS), HOMES, cutoff=depth))


@pytest.mark.parametrize("order", [*ORDERS, "depth:2,opic"])
def test_every_order_fetches_just_the_pages_within_the_depth_limit_once(tmp_path, order):
    (scores := tmp_path / "scores").write_text(f"{url(1, 100)} 5")
    given, options = OrderOptions(query="7", file=scores), Options(scope="web", depth_limit=3)
    asked = crawled(tmp_path / "job", LINKS, HOMES, order, given=given, options=options, seconds={SLOW: 3})
    assert sorted(asked) == sorted(within(3)) != sorted(LINKS)


@pytest.mark.parametrize(("round_size", "max_lag"), [(1, 10), (2, 0), (7, 0.3), (50_000, float("inf"))])
def test_a_crawl_is_exact_through_checkpoints_whatever_its_rounds(tmp_path, round_size, max_lag):
    def checkpoint(visit, planner):
        assert len(planner.state.out) <= round_size
        if visit.url.endswith("17"):
            save(planner.job, planner.state)

    limits = {"round_size": round_size, "max_lag": max_lag, "options": Options(scope="web", depth_limit=3)}
    asked = crawled(tmp_path, LINKS, HOMES, "depth", answer=checkpoint, seconds={SLOW: 1}, **limits)
    assert sorted(asked) == sorted(within(3))


def test_each_run_may_have_another_order_and_keeps_its_budget_exactly(tmp_path):
    runs = [("breadth", 31), ("pagerank", 1), ("opic", 77), ("breadth", 9), ("sites", 0)]
    asked = [crawled(tmp_path, LINKS, HOMES, order, max_pages=budget) for order, budget in runs]
    assert list(map(len, asked)) == [31, 1, 77, 9, len(LINKS) - 118]
    assert sorted(page for run in asked for page in run) == sorted(LINKS)


def test_an_order_knows_the_links_that_an_earlier_run_found(tmp_path):
    first = crawled(tmp_path, LINKS, HOMES, "breadth", max_pages=40)
    counts = Counter(link for page in first for link in LINKS[page] if link not in first)
    (next_one,) = crawled(tmp_path, LINKS, [], "backlinks", max_pages=1)
    assert counts[next_one] == max(counts.values()) > 2


def test_with_only_a_budget_given_orders_by_links_beat_breadth_first(tmp_path):
    links = generated(3, 800)
    ranks = exact_pagerank(nx.DiGraph(links))
    best = set(sorted(ranks, key=ranks.get)[-500:])
    found = {
        order: len(best.intersection(crawled(tmp_path / order, links, HOMES, order, max_pages=500)))
        for order in ("breadth", "pagerank", "backlinks")
    }
    assert min(found["pagerank"], found["backlinks"]) > 1.1 * found["breadth"]


@pytest.mark.parametrize("order", ["pagerank", "sites", "location"])
@pytest.mark.parametrize("slowness", [2, 60])
def test_a_slow_host_makes_no_convoy(tmp_path, order, slowness):
    links = {page: [to for to in LINKS[page] if host_of(to) == host_of(page)] for page in LINKS}
    given = OrderOptions(domains=(SLOW,))
    requests = crawl(tmp_path, links, HOMES, order, given=given, seconds={SLOW: slowness}, max_lag=5)
    assert len(requests) == len(links)
    # On their own, one after the other, the quick hosts need 24 s. The slow one needs 240 s at least.
    assert max(when for when, page in requests if host_of(page) != SLOW) < 24 + 2 * 5


def test_with_no_limit_on_lag_the_order_is_kept_across_hosts(tmp_path):
    given, strict = OrderOptions(domains=(SLOW,)), {"max_lag": float("inf"), "max_pages": 100}
    asked = crawled(tmp_path, LINKS, HOMES, "location", given=given, seconds={SLOW: 60}, **strict)
    assert {page for page in asked if host_of(page) != SLOW} == set(HOMES[1:])


def test_retries_refusals_and_caps_work_as_in_breadth_first(tmp_path):
    def answer(visit, _):
        if visit.url == url(1, 1):
            visit.state, visit.reason, visit.retryable, visit.links = State.FAILED, Reason.TIMEOUT, True, ()
        elif host_of(visit.url) == host_of(url(2)):
            visit.state, visit.reason, visit.links = State.PENDING, Reason.ROBOTS_UNREACHABLE, ()
            visit.requested = False

    options = Options(scope="web", host_max_pages=50)
    asked = crawled(tmp_path, LINKS, [*HOMES, url(1, 1)], "opic", options=options, answer=answer)
    assert Counter(map(host_of, asked)) == {SLOW: 50, host_of(url(1)): 50}
    assert asked.count(url(1, 1)) == 3
    later = crawled(tmp_path, LINKS, [], "random")
    assert sorted([*set(asked) - {url(1, 1)}, *later]) == sorted(LINKS)


def test_a_host_that_was_put_off_is_called_back_and_a_seed_may_come_at_any_time(tmp_path):
    def answer(visit, _):
        if visit.url == url(0, 1):
            inbox.post(tmp_path, [(url(5), False)])
        if host_of(visit.url) == host_of(url(2)) and visit.time < 1:
            visit.state, visit.reason, visit.links = State.PENDING, Reason.ROBOTS_UNREACHABLE, ()
            visit.requested = False

    links = LINKS | {url(5): []}
    asked = crawled(tmp_path, links, HOMES, "backlinks", answer=answer, put_off_seconds=2)
    assert sorted(asked) == sorted(links)


@pytest.mark.parametrize("order", ["pagerank", "depth"])
def test_a_recrawl_revisits_each_page_once_over_several_budgets(tmp_path, order):
    crawled(tmp_path, LINKS, HOMES, "breadth", options=(options := Options(scope="web", depth_limit=3)))
    again = {"options": options, "recrawl": Recrawl(mode="all")}
    first, rest = (crawled(tmp_path, LINKS, [], order, max_pages=most, **again) for most in (25, 0))
    assert len(first) == 25
    assert sorted(first + rest) == sorted(within(3))


def test_a_page_that_leaves_the_collection_while_it_waits_is_not_revisited(tmp_path):
    def stored(visit, _):
        visit.status, visit.digest = 203, visit.url  # a 200 would need its record

    def reviewed(visit, planner):
        stored(visit, planner)
        next(each for each in planner.policies.all if isinstance(each, CollectionCap)).review()

    crawled(tmp_path, LINKS, HOMES, "breadth", max_pages=30, answer=stored)
    again = {"options": Options(scope="web", max_collection=3), "recrawl": Recrawl(mode="all")}
    assert sorted(crawled(tmp_path, LINKS, [], "depth", answer=reviewed, round_size=1, **again)) == HOMES


def test_a_redirect_is_followed_at_once_however_its_target_scores(tmp_path):
    def answer(visit, _):
        if visit.url == url(0, "a"):
            visit.status, visit.redirect = 301, far

    far, others = url(0, "far/down/below"), [url(0, name) for name in ("a", "bb", "ccc")]
    links = {url(0): others} | {page: [] for page in [*others, far]}
    assert crawled(tmp_path, links, [url(0)], "location", answer=answer)[1:3] == [url(0, "a"), far]


@pytest.mark.parametrize("order", ["breadth", "depth", "pagerank"])
@pytest.mark.parametrize("limits", [{}, {"round_size": 2, "max_lag": 0}, {"max_lag": float("inf")}])
def test_breaks_in_refusing_a_backlog_lose_and_repeat_nothing(tmp_path, monkeypatch, order, limits):
    seeds, most, take_batch = (
        [url(site, n) for site in range(3) for n in range(1, 60)],
        [],
        tasks.Tasks.take_batch,
    )
    crawled(tmp_path, LINKS, seeds, order, options=Options(depth_limit=0), max_seconds=-1)
    monkeypatch.setattr(tasks, "_REFUSALS_AT_ONCE", 3)
    monkeypatch.setattr(
        tasks.Tasks, "take_batch", lambda self: most.append(self._refused) or take_batch(self)
    )
    options = Options(depth_limit=0, exclude=(r"/[1-4]\d?$",))
    asked = crawled(tmp_path, LINKS, [], order, options=options, **limits)
    assert sorted(asked) == sorted(seed for seed in seeds if seed.rpartition("/")[2] >= "5")
    assert 3 <= max(most) < 44 < sum(most)
