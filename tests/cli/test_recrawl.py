"""One job with real servers: a crawl, a recrawl that is killed, and its end by two fetchers."""

import gzip
import json
import shutil
import signal
import sys
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from egor_scrapy import Job
from egor_scrapy.cli.main import main
from egor_scrapy.cli.status import describe
from egor_scrapy.errors import BadInput
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.run.config.config import read_recrawl
from tests.commands import egor, records, start, wait_for
from tests.replay import COLLECTIONS, pywb, tool
from tests.server import Answer, Web, page

DATE = "Mon, 01 Jan 2024 00:00:00 GMT"
FILLER = " ".join(f"word{n * n}" for n in range(200))
PACKED = gzip.compress(f"<p>packed {FILLER}".encode())
# What each page says in the end.
SAYS = {"/": "home", "/etag": "tagged", "/dated": "dated", "/packed": "packed", "/packed-too": "packed"}
SAYS |= {"/a/": "twin", "/b/": "twin", "/a/leaf": "/a/leaf", "/b/leaf": "/b/leaf", "/clock": "stands"}
SAYS |= {"/edited": "egrets", "/new": "/new"}
FIRST = [path for path in SAYS if path != "/new" and "leaf" not in path] + ["/gone", "/moved", "/hidden"]


def answer(state, hit):
    path, later = hit.path, state.phase != "first"
    if path == "/a/leaf" and state.phase == "hanging":
        return Answer(wait=100)
    if hit.headers.get("if-none-match") == '"1"' or hit.headers.get("if-modified-since") == DATE:
        return Answer(status=304, type=None)
    if path.startswith("/packed"):
        body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(PACKED), PACKED)
        return Answer(body, headers={"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"})
    return {
        "/robots.txt": Answer(status=404),
        "/": Answer(page(*FIRST, text="home"), headers={"ETag": '"1"'}),
        "/etag": Answer("tagged", headers={"ETag": '"1"'}),
        "/dated": Answer("dated", headers={"Last-Modified": DATE}),
        "/a/": Answer(page("leaf", text=f"twin {FILLER}")),
        "/b/": Answer(page("leaf", text=f"twin {FILLER}")),
        "/clock": Answer(f"<div class=banner>{state.phase}</div>It stands, at 12:0{int(later)}"),
        "/edited": Answer(page("/new", text="egrets") if later else "herons"),
        "/gone": Answer("It was here", 410 if later else 200),
        "/moved": Answer(status=301, headers={"Location": "/etag"}),
        "/hidden": Answer("<meta name=robots content=noindex>", headers={"ETag": '"1"'}),
    }.get(path, Answer(path))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    state = SimpleNamespace(job=tmp_path_factory.mktemp("recrawl") / "job", phase="first")
    with Web(1, lambda hit: answer(state, hit)) as web:
        state.web, state.url = web, lambda path: web.url(0, path)
        egor("crawl", web.url(0), "--job", state.job, "--delay", 0)
        time.sleep(1 - time.time() % 1)  # replay tools tell versions apart by whole seconds
        state.phase, state.since = "hanging", len(web.hits)

        def committed():
            return {v.url for _, v in JobFiles(state.job).journal.visits() if v.previous}

        with start("recrawl", state.job, "--delay", 0, "-s", "EGOR_MAX_LAG=inf") as running:
            wait_for(lambda: committed() >= set(map(state.url, FIRST)), 120)
            running.kill()
            running.wait()
        state.status = describe(state.job)
        state.phase, state.killed_at = "later", len(web.hits)
        state.messages = egor("recrawl", state.job, "--delay", 0, "--workers", 2).stderr
        state.resumed = web.pages(state.killed_at)
        yield state


@pytest.fixture
def command(monkeypatch, capfd):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["egor", *map(str, words)])
        main()
        return capfd.readouterr().out

    return run


def test_a_killed_recrawl_resumes_and_asks_conditionally(made):
    assert "stopped during a recrawl" in made.status and "Resuming the recrawl" in made.messages
    assert made.url("/a/leaf") in made.resumed and not set(made.resumed) & set(map(made.url, FIRST))
    hits = made.web.hits[made.since : made.killed_at]
    conditional = {hit.path for hit in hits if {"if-none-match", "if-modified-since"} & set(hit.headers)}
    assert conditional == {"/", "/etag", "/dated"}
    stored = Counter(r.url for r in records(made.job) if r.type == "response" and r.status == 200)
    assert {url for url, count in stored.items() if count > 1} == {made.url("/edited"), made.url("/clock")}
    assert stored[made.url("/a/")] + stored[made.url("/b/")] == 1


def test_every_reader_sees_through_revisit_records(made, command):
    job, url = made.job, made.url
    assert "damage" not in command("verify", job)
    changes = map(json.loads, command("changes", job, "--json").splitlines())
    wanted = {url("/edited"): "changed", url("/gone"): "gone", url("/new"): "new"}
    assert {row["url"]: row["change"] for row in changes} == wanted
    exported = {row["url"]: row["text"] for row in map(json.loads, egor("export", job).stdout.splitlines())}
    assert exported.keys() == set(map(url, SAYS))
    for path, words in SAYS.items():
        assert words in exported[url(path)] and words in Job(job).document(url(path)).text
        assert words in command("cat", job, url(path))
    assert url("/etag") in command("search", job, "tagged")
    links = command("links", *job.glob("streams/*")).splitlines()
    assert {f"2 {url('/a/leaf')}", f"2 {url('/b/leaf')}"} <= set(links)


def test_pywb_resolves_revisit_records_and_keeps_old_versions(made, tmp_path):
    with pywb(made.job, tmp_path) as get:
        for name in COLLECTIONS:
            for path, words in SAYS.items():
                status, _, body = get(f"/{name}/2999mp_/{made.url(path)}")
                assert status == 200 and words in body, (name, path)
            for path, words in {
                "/edited": "herons",
                "/gone": "was here",
                "/a/": "twin",
                "/b/": "twin",
            }.items():
                status, _, body = get(f"/{name}/2000mp_/{made.url(path)}")
                assert status == 200 and words in body, (name, path)
    assert "the passed WACZ is valid" in tool("wacz", "validate", "-f", tmp_path / "a.wacz")


def test_a_continuous_recrawl_goes_on_until_it_is_stopped(made, tmp_path):
    job, since = shutil.copytree(made.job, tmp_path / "job"), len(made.web.hits)
    with start("recrawl", job, "--delay", 0, "--every", 0.2, "--continuous") as running:
        wait_for(lambda: made.web.pages(since).count(made.url("/etag")) >= 2, 120)
        running.send_signal(signal.SIGINT)
        assert "0 changed, 0 gone" in running.finish(check=False).stderr


@pytest.mark.parametrize(
    ("mode", "interval", "budget", "by_rank", "words"),
    [("due", 60, 5, False, "two policies"), ("due", None, 0, True, "--budget"), ("all", 60, 0, False, "due")],
)
def test_policies_that_clash_are_refused(mode, interval, budget, by_rank, words):
    given = {"EGOR_RECRAWL_INTERVAL": interval, "EGOR_RECRAWL_BUDGET": budget}
    with pytest.raises(BadInput, match=words):
        read_recrawl(mode, given | {"EGOR_RECRAWL_BY_RANK": by_rank, "EGOR_CONTINUOUS": False})
