"""`egor watch`, with a real receiver and real kills. Site 0 is watched, and site 1 is the webhook."""

import json
import shutil
import time
from contextlib import nullcontext

import pytest

from egor_scrapy.cli.main import _run
from egor_scrapy.errors import BadInput, Damaged, EgorError, NewerFormat
from egor_scrapy.job.store.lock import JobLock, writer_of
from egor_scrapy.job.store.manifest import read_manifest
from egor_scrapy.job.store.visit import Change
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.run.watch.subscriptions import FOLDER, Subscription, editing, read_subscriptions
from egor_scrapy.run.watch.watcher import Watcher
from egor_scrapy.run.watch.webhook import Poster
from tests.analysis.report import jobs
from tests.analysis.report.jobs import A
from tests.commands import egor, scrapy_crawl, start, wait_for
from tests.server import Answer, Web, page, site

QUICK = ("--delay", "0.05", "--contact", "me@example.org")


@pytest.fixture
def web():
    with Web(2, lambda hit: web.hook if hit.site else site(web.routes)(hit)) as web:
        web.hook = Answer(status=204)
        yield web


def posts(web):
    return [json.loads(hit.body) for hit in web.hits if hit.site == 1]


def test_changes_under_a_prefix_outlast_an_outage_and_kills(web, tmp_path):
    job = tmp_path / "job"
    web.routes = {"/": page("/docs/a", "/docs/b", "/other"), "/docs/a": "herons", "/docs/b": "b"}
    web.routes["/other"] = page("/backlog")
    scrapy_crawl(job, web.url(0), EGOR_MAX_PAGES=4)
    since, web.hook = len(web.hits), Answer(status=503)
    web.routes |= {"/docs/a": page("/docs/c", "/unwatched", text="cranes"), "/docs/c": "c", "/other": "else"}
    web.routes["/docs/b"] = Answer(status=404)
    hook = web.url(1, "/secret").replace("//", "//me:pass@")
    subscribe = (web.url(0, "/docs/"), "--prefix", "--every", "1h", "--webhook", hook, "--diff")
    with start("watch", job, *subscribe, *QUICK) as running:
        wait_for(lambda: len(posts(web)) >= 2, 60)
        web.hook = Answer(wait=100)  # the next kill falls between a post and its answer
        wait_for(lambda: web.hits[-1].answered is None and len(posts(web)) >= 3)
        assert "status 503" in running.messages()
        assert "secret" not in running.messages()
        running.kill()
        running.wait()
    refused, web.hook = len(posts(web)), Answer(status=204)
    with start("watch", job, *QUICK):
        wait_for(lambda: read_subscriptions(job).popitem()[1].delivered == read_manifest(job).journal - 1, 60)
    taken = posts(web)[refused:]
    assert [(each["change"], each["url"]) for each in taken] == [
        (change, web.url(0, f"/docs/{name}"))
        for change, name in zip(("changed", "gone", "new"), "abc", strict=True)
    ]
    assert taken[0]["diff"].startswith("-herons\n+cranes")
    assert {each["id"] for each in posts(web)[:refused]} == {taken[0]["id"]}
    assert len({each["id"] for each in taken}) == 3
    assert web.hits[-1].headers["authorization"] == "Basic bWU6cGFzcw=="
    visited = [hit.path for hit in web.hits[since:] if hit.site == 0]
    assert visited == ["/robots.txt", "/docs/a", "/docs/b", "/docs/c"]
    assert not read_manifest(job).runs[-1].end, "a watch has completed the crawl that stopped at its cap"


def test_a_page_is_revisited_at_its_interval_through_redirects_and_printed(web, tmp_path, capfd):
    job, url, began = tmp_path / "job", web.url(0, "/old"), time.monotonic()
    web.routes = {
        "/old": Answer(status=301, headers={"Location": "/price"}),
        "/price": page("/x", text="dear"),
    }
    with start("watch", job, url, "--every", "1.5s", "--json", *QUICK) as running:
        wait_for(running.output, 60)
        web.routes["/price"] = page("/x", text="cheap")
        wait_for(lambda: "changed" in running.output(), 60)
        _run(["watch", str(job), "--list", "--json"])
        assert json.loads(capfd.readouterr().out)["every"] == 1.5
        _run(["watch", str(job), url, "--remove"])
        printed = [json.loads(line) for line in running.finish().stdout.splitlines()]
    assert [(row["change"], row["url"]) for row in printed] == [
        (change, web.url(0, "/price")) for change in ("new", "changed")
    ]
    assert {hit.path for hit in web.hits} == {"/robots.txt", "/old", "/price"}
    assert web.shortest_pause(0) >= 0.045
    passes = sum(hit.path == "/old" for hit in web.hits)
    assert 2 <= passes <= 1 + (time.monotonic() - began) / 1.5
    assert read_subscriptions(job) == {}


def test_a_watch_stops_when_another_job_takes_its_folders_name(web, tmp_path):
    job, web.routes = tmp_path / "job", {"/": page(text="dear")}
    with start("watch", job, web.url(0), "--every", "1h", *QUICK) as running:
        wait_for(lambda: any(each.delivered for each in read_subscriptions(job).values()), 60)
        job.rename(tmp_path / "moved")
        shutil.copytree(tmp_path / "moved", job)
        before = {path: path.stat().st_mtime_ns for path in job.rglob("*")}
        ended = running.finish(check=False)
    assert ended.returncode == 1 and "was moved" in ended.stderr
    assert {path: path.stat().st_mtime_ns for path in job.rglob("*")} == before


def test_a_job_that_takes_the_name_during_a_delivery_keeps_its_own_place(tmp_path):
    job = jobs.write_job(tmp_path / "job", [jobs.page(A), jobs.page(A, previous=1, change=Change.CHANGED)])
    with editing(job) as subscriptions:
        subscriptions[A] = Subscription(A, 60)

    def swap(_event):
        shutil.copytree(job.rename(tmp_path / "moved"), job)

    lock = JobLock(job / FOLDER)
    with pytest.raises(EgorError, match="was moved"):
        Watcher(job, lock, lambda *_: True, swap, print, Poster()).once()
    lock.release()
    assert read_subscriptions(job)[A].delivered == 0


def test_a_kill_during_a_pass_frees_the_job_and_once_says_what_it_could_not_deliver(web, tmp_path):
    job, web.routes = tmp_path / "job", {"/": Answer(wait=100)}
    with start("watch", job, web.url(0), "--webhook", web.url(1), *QUICK) as running:
        wait_for(web.pages, 60)
        running.kill()
        wait_for(lambda: writer_of(job) is None)
    web.routes, web.hook = {"/": "here"}, Answer(status=302, headers={"Location": "/moved"})
    done = egor("watch", job, "--once", *QUICK, check=False)
    assert (done.returncode, "not delivered" in done.stderr) == (1, True)
    assert {(hit.method, hit.path) for hit in web.hits if hit.site == 1} == {("POST", "/")}


@pytest.mark.parametrize(
    ("pattern", "lost"),
    [("held", "held"), ("h*", "held"), ("never", "never"), ("never*", "never"), ("n*", None), ("open", None)],
)
def test_once_fails_while_a_watched_page_asks_for_a_login(tmp_path, pattern, lost):
    wall = {"state": State.FAILED, "reason": Reason.LOGIN_LOST}
    visits = [
        jobs.page(A + "held"),
        jobs.page(A + "held", previous=1, **wall),
        jobs.page(A + "never", **wall),
    ]
    job = jobs.write_job(tmp_path, [*visits, jobs.page(A + "open")])
    with editing(job) as subscriptions:
        subscriptions[A + pattern] = Subscription(A + pattern, 60)
    lock = JobLock(job / FOLDER)
    with pytest.raises(EgorError, match=f"1 watched page .* {A}{lost}") if lost else nullcontext():
        Watcher(job, lock, lambda *_: True, print, print, Poster()).once()
    lock.release()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Nothing in"),
        (["ftp://example.org/"], "not a URL"),
        (["https://example.org/", "--every", "0"], "such as 90s"),
        (["https://example.org/", "--webhook", "file:///tmp/x"], "--webhook takes"),
        (["https://example.org/", "--remove"], "is not watched"),
        (["--every", "1h"], "Give its URL"),
        (["https://example.org/", "--stay"], "must end"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, words, said):
    with pytest.raises(BadInput, match=said):
        _run(["watch", str(tmp_path / "job"), *words])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("text", "error"), [('{"version": 2}', NewerFormat), ("{", Damaged)])
def test_subscriptions_that_cannot_be_read_are_refused(tmp_path, text, error):
    (tmp_path / "watch").mkdir()
    (tmp_path / "watch/subscriptions.json").write_text(text)
    with pytest.raises(error):
        read_subscriptions(tmp_path)
