import random
import shutil
from collections import Counter
from contextlib import closing

import pytest

from egor_scrapy.analysis.job import Job
from egor_scrapy.analysis.outlinks import outlinks
from egor_scrapy.job.bodies import BodyLocation
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Change
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.orders.registry import ORDERS
from egor_scrapy.planner.revisits import RevisitRecorder
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.warc.revisits import IDENTICAL, NOT_MODIFIED
from egor_scrapy.web.warc.stream import members
from tests.commands import records
from tests.planner.living import ALL, HOME, LivingWeb, text
from tests.planner.paperweb import best_first
from tests.planner.simulation import problems, shrink

NUMBERS = [str(n) for n in range(20)]
COPIED = text('copied <img src="pic">', "leaf")


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def web(tmp_path):
    pages = {"": text("home", "a/", "b/", *NUMBERS[:10]), "a/": COPIED, "b/": COPIED}
    pages |= {n: text(f"page {n}", str(int(n) % 10 + 10)) for n in NUMBERS}
    pages |= {name: text(name) for name in ("a/leaf", "b/leaf", "a/pic", "b/pic")}
    return LivingWeb(tmp_path / "job", pages)


def bodies(job):
    return {each.url.removeprefix(HOME): each.body.decode() for each in Job(job).documents()}


def changes(job):
    visits = JobFiles(job).journal.visits()
    return [(visit.url.removeprefix(HOME), visit.change) for _, visit in visits if visit.change]


def whole(job):
    return Counter(r.url.removeprefix(HOME) for r in records(job) if r.type == "response" and r.status == 200)


@pytest.mark.parametrize(("etags", "profile"), [(True, NOT_MODIFIED), (False, IDENTICAL)])
def test_a_recrawl_stores_only_what_has_changed_and_follows_new_links(web, etags, profile):
    web.etags = etags
    first = web.run()
    web.pages |= {"3": text("edited", "new"), "new": text("new")}
    assert sorted(web.run(ALL)) == sorted(web.run(ALL)) == sorted([*first, "new"])
    assert web.run() == []
    assert whole(web.job) == Counter([*web.pages, "3"]) - Counter(["b/"])
    assert bodies(web.job) == web.pages
    assert changes(web.job) == [("3", Change.CHANGED)]
    original, *later = [r for r in records(web.job) if r.url == HOME + "5" and r.type != "request"]
    for revisit in later:
        assert revisit.headers["WARC-Profile"] == profile
        assert revisit.headers["WARC-Refers-To"] == original.headers["WARC-Record-ID"]
    assert len(later) == 2 and not problems(web.job)


def test_a_page_goes_and_comes_back_and_a_failure_takes_nothing_away(web, caplog):
    web.run()
    before = dict(web.pages)
    web.pages |= {"11": 404, "12": 410, "13": 503}
    web.run(ALL)
    with caplog.at_level("INFO"):
        web.run(ALL)
    assert "to revisit, and 1 that failed to try again" in caplog.text
    assert bodies(web.job) == {path: body for path, body in before.items() if path not in ("11", "12")}
    assert whole(web.job)["11"] == 1
    web.pages = before
    assert web.run() == ["13"] and web.log[-1][2] == 304
    web.run(ALL)
    assert bodies(web.job) == before and whole(web.job)["11"] == 1
    assert sorted(changes(web.job)) == [(n, c) for n in ("11", "12") for c in (Change.GONE, Change.BACK)]


def test_a_new_date_is_stored_but_is_no_change(web):
    web.pages["5"] = lambda now: text(f"Updated at 12:{now % 60:02.0f}", "15")
    web.run()
    web.now += 7
    web.run(ALL)
    assert changes(web.job) == [] and bodies(web.job)["5"] == web.pages["5"](web.now)


def test_a_copy_keeps_its_own_links_and_outlives_its_original(web):
    assert sorted(web.run()) == sorted(web.pages)
    (stream,) = web.job.glob("streams/*")
    reader, found = PageReader(UrlForm(), agent="egor", requisites=True), set()
    for offset, length, _ in members(stream, 0, stream.stat().st_size):
        for depth, urls in outlinks(BodyLocation(stream, offset, length).record(), reader, UrlForm()):
            found.update((depth, url.removeprefix(HOME)) for url in urls)
    assert {(2, "b/leaf"), (1, "b/pic")} <= found
    web.pages["a/"] = 410
    web.run(ALL)
    assert bodies(web.job)["b/"] == COPIED and whole(web.job)["b/"] == 0


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x" * 5000)])
def test_the_index_of_bodies_is_made_again(web, harm):
    web.run()
    harm(web.job / "bodies.sqlite")
    web.pages["7"] = web.pages["8"]
    web.run(ALL)
    assert whole(web.job)["7"] == 1 and bodies(web.job) == web.pages


@pytest.mark.parametrize("stop", [{"crash_after": 1}, {"crash_after": 19}, {"max_pages": 12}])
def test_a_stopped_recrawl_goes_on_and_the_next_starts_afresh(web, stop):
    first = web.run()
    assert sorted(web.run(ALL, **stop) + web.run(ALL)) == sorted(first) == sorted(web.run(ALL))


def test_a_recrawl_keeps_to_the_rules_as_they_now_are_but_not_to_a_hosts_cap(web):
    first = web.run(options=Options(host_max_pages=9))
    assert len(first) == 9 and sorted(web.run(ALL)) == sorted(first)
    asked = web.run(ALL, Options(exclude=("/0$",), depth_limit=1))
    assert sorted(asked) == sorted(["", "a/", "b/", "a/pic", "b/pic", *NUMBERS[1:10]])


@pytest.mark.parametrize("order", ORDERS)
def test_every_order_revisits_each_page_once(web, order, tmp_path):
    (scores := tmp_path / "scores").write_text(f"{HOME}7 5")
    web.run()
    web.pages |= {"13": text("edited", "new"), "new": text("new")}
    asked = web.run(ALL, selection=best_first(order, OrderOptions(query="edited", file=scores)))
    assert sorted(asked) == sorted(web.pages)


def test_a_304_that_was_fetched_for_a_dead_planner_stands_for_its_page(web):
    web.run()
    web.now += 60
    with closing(JobWriter(web.job)) as writer:
        planner = web.planner(writer, ALL)
        revisits = RevisitRecorder(writer, share_bodies=True)
        revisits.prepare(task := Task(HOME + "5", 1), writer.known.get(HOME + "5"))
        assert planner.takeover.salvage([web.answer(task)]) == 1 and web.log[-1][2] == 304
        planner.close()
    assert bodies(web.job) == web.pages
    assert "5" not in web.run(ALL)


def test_a_damaged_original_is_asked_for_whole(web):
    web.run()
    next(web.job.glob("streams/*")).unlink()
    web.run(ALL)
    assert 304 not in {status for *_, status in web.log} and bodies(web.job) == web.pages


def test_after_any_damage_a_repair_and_a_crawl_give_the_latest_pages(web, tmp_path):
    web.run()
    web.pages["3"] = text("edited", "13")
    web.run(ALL)
    web.etags = False
    web.run(ALL)
    sound, rng = web.job, random.Random(1)
    harmed = [*sorted(sound.glob("streams/*")), *sorted(sound.glob("links/*"))[::2]]
    for number, path in enumerate(harmed * 2):
        web.job = shutil.copytree(sound, tmp_path / str(number))
        data = path.read_bytes()
        kept = b"" if number < len(harmed) else data[: rng.randrange(len(data))]
        (web.job / path.relative_to(sound)).write_bytes(kept)
        assert repair(web.job).problems and not problems(web.job), path
        web.run()
        assert bodies(web.job) == web.pages and not problems(web.job), path
