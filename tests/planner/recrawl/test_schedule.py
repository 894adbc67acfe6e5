from collections import Counter

import numpy as np
import pytest

from benchmarks.freshness import ChangingWeb, compare
from egor_scrapy.analysis.freshness import change_stats, forecast
from egor_scrapy.analysis.job import Job
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Change, Visit
from egor_scrapy.planner.recrawl.history import History
from egor_scrapy.planner.recrawl.rates import DAY, Recrawl
from egor_scrapy.rules.options import Options
from tests.planner.living import ALL, HOME, LivingWeb, text
from tests.planner.paperweb import best_first
from tests.planner.simulation import problems, shrink

HOUR = 3600
STILL = [f"still{n}" for n in range(8)]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def web(tmp_path):
    pages = {"": text("home", "news", *STILL), "news": lambda now: text(f"issue {now // (3 * DAY)}")}
    return LivingWeb(tmp_path, pages | {name: text(name) for name in STILL})


def held(job):
    return {each.url.removeprefix(HOME) for each in Job(job).documents()}


def test_a_budget_keeps_pages_fresher_than_other_policies_and_nearly_as_an_oracle(monkeypatch):
    monkeypatch.undo()
    results = compare(ChangingWeb(pages=60, days=90, seed=1), budget=10)
    fresh = {name: result.freshness for name, result in results.items()}
    assert fresh["egor"] > max(fresh["uniform"], fresh["proportional"], 0.95 * fresh["oracle"])
    assert all(9.5 < result.visits_a_day <= 10 for result in results.values())


def test_a_page_is_due_after_the_interval_which_the_job_remembers(web):
    web.run(max_pages=4)
    web.now += HOUR
    later, start = web.run(), web.now
    web.now += 5.5 * HOUR
    assert sorted(web.run(Recrawl("due", interval=6 * HOUR))) == sorted(web.asked()[:4])
    assert forecast(JobFiles(web.job), HOME + later[0]).due == start + 6 * HOUR
    assert forecast(JobFiles(web.job), HOME + "unknown") is None
    assert web.run(Recrawl("due", keeps_policy=True)) == []
    web.now += HOUR
    assert sorted(web.run(Recrawl("due", keeps_policy=True))) == sorted(later)


def test_a_budget_binds_across_runs_and_saves_up_for_a_day_at_most(web):
    web.run()
    counts = []
    for days in (0, 0.5, 0, 0.25, 30):
        web.now += days * DAY
        counts.append(len(web.run(Recrawl("due", budget=4))))
    assert counts == [0, 2, 0, 1, 4]


def test_a_budget_goes_to_the_page_that_changes_and_the_forecast_says_so(web):
    asked = Counter(web.run(Recrawl("due", budget=3, continuous=True), seconds=60 * DAY, step=DAY / 3))
    assert asked["news"] > 2 * max(asked[name] for name in STILL) and min(asked.values()) > 3
    last = {path: time for time, path, _ in web.log}
    news, still = (forecast(JobFiles(web.job), HOME + name) for name in ("news", "still0"))
    assert news.revisits == asked["news"] - 1
    assert 0.2 < news.changes_a_day < 0.6 and still.changes_a_day < 0.02
    assert 0.3 * DAY < news.due - last["news"] < 1.5 * DAY < still.due - last["still0"]


def test_by_rank_the_page_that_all_link_to_gets_most_visits(web):
    web.pages = {name: text(name, "still0") for name in STILL} | {"": text("home", *STILL)}
    policy = Recrawl("due", budget=3, by_rank=True, continuous=True)
    asked = Counter(web.run(policy, seconds=40 * DAY, step=DAY / 3))
    assert asked.pop("still0") > 1.5 * max(asked.values())


@pytest.mark.parametrize("order", ["breadth", "pagerank"])
def test_a_continuous_run_rests_until_a_page_is_due_and_soon_tries_a_failure_again(web, order):
    start = web.now
    web.pages["still0"] = lambda now: 503 if now < start + HOUR else text("mended")
    web.pages["still1"] = lambda now: text("more", *["new"] * (now > start))
    selection = None if order == "breadth" else best_first(order)
    policy = Recrawl("due", interval=10 * HOUR, continuous=True)
    web.run(policy, seconds=25 * HOUR, step=HOUR, selection=selection)

    def hours(wanted):
        return [(time - start) / HOUR for time, path, _ in web.log if path == wanted]

    assert (hours(""), hours("new"), hours("still0")) == ([0, 10, 20], [10, 20], [0, 1, 11, 21])


def test_turnover_has_rates_and_lifetimes(web):
    web.run()
    for day in range(1, 5):
        web.now += DAY
        web.pages["still0"] = 410 if day >= 3 else web.pages["still0"]
        web.run(ALL)
    found = change_stats(JobFiles(web.job))
    assert found.lifetimes.tolist() == [3] and found.ages.tolist() == [4] * 9
    assert len(found.changes_a_day) == 10 and (found.changes_a_day > 0.1).sum() == 2


def test_a_new_page_starts_from_its_hosts_rate_or_from_a_hint():
    history, fast, slow = History(), "http://fast.test/", "http://slow.test/"
    for day in range(1, 12):
        history.note(day, Visit(fast, day * DAY, change=Change.CHANGED))
        history.note(day, Visit(slow, day * DAY))
    history.note(20, Visit(slow + "map", DAY, hints={slow + "hourly": (0, 24)}))
    new = [fast + "new", slow + "new", slow + "hourly"]
    for url in [*new, *(f"{slow}{n}" for n in range(200))]:
        history.note(21, Visit(url, 12 * DAY))
    rates = history.rates()[[history.place(url) for url in new]] * DAY
    assert rates[0] > 1 and rates[1] < 0.03 and np.isclose(rates[2], 24, rtol=0.01)


@pytest.mark.parametrize("order", ["breadth", "opic"])
def test_in_a_full_collection_a_more_important_page_replaces_the_least(web, order):
    def run(*arguments):
        return web.run(*arguments, selection=None if order == "breadth" else best_first(order))

    web.pages = {"": text("home", *"abcd"), "star": text("star"), "minor": text("minor")}
    web.pages |= {name: text(name, *(set("abc") - {name})) for name in "abcd"}
    run(Recrawl(), Options(max_collection=5))
    assert held(web.job) == {"", *"abcd"}
    web.pages |= {name: text(name, *(set("abc") - {name}), "star") for name in "abc"}
    web.pages["d"] = text("d", "minor", *"abc")
    assert "minor" not in run(ALL)
    assert held(web.job) == {"", "star", *"abc"}
    assert Job(web.job).get(HOME + "d").reason == Job(web.job).get(HOME + "minor").reason == "collection-cap"
    assert sorted(run(ALL)) == sorted(held(web.job))
    assert run(Recrawl(), Options(max_collection=2)) == [] and len(held(web.job)) == 2 and "" in held(web.job)
    run(Recrawl(), Options())
    assert held(web.job) == set(web.pages) and not problems(web.job)


def test_a_continuous_run_fills_the_place_of_a_page_that_has_gone(web):
    web.run(options=Options(max_collection=4))
    web.pages[gone := max(held(web.job))] = 410
    web.run(Recrawl("due", interval=HOUR, continuous=True), seconds=2 * HOUR, step=HOUR / 2)
    assert len(held(web.job)) == 4 and gone not in held(web.job)
