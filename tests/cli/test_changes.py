"""Runs, the shadow view and `egor changes`, over a recrawl that is killed and resumed."""

import json
import shutil
import time

import pytest

from egor_scrapy import Job
from egor_scrapy.cli.main import _run
from egor_scrapy.errors import BadInput, EgorError
from egor_scrapy.job.store.manifest import read_manifest
from tests.commands import ROOT, scrapy_crawl, start_scrapy_crawl, wait_for
from tests.server import Answer, Web, page, site

BEFORE = {
    "/": page("/a", "/b", "/c"),
    "/a": "<p>Herons<p>stay here",
    "/b": "bee",
    "/c": page("/d"),
    "/d": "dee",
}
AFTER = BEFORE | {
    "/a": page("/new", text="<p>Cranes\x1b[2J<p>stay here<p>"),
    "/b": Answer(status=410),
    "/new": "new",
}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    job = folder / "done"
    with Web(1, site(BEFORE)) as web:
        scrapy_crawl(job, web.url(0))
        web.between, web.answer = time.time(), site(AFTER | {"/d": Answer(wait=100)})
        with start_scrapy_crawl(job, None, recrawl="all") as running:
            wait_for(lambda: Job(job).get(web.url(0, "/b")).status == 410, 60)
            running.kill()
            running.wait()
        shutil.copytree(job, folder / "killed")
        web.answer = site(AFTER)
        scrapy_crawl(job, None, recrawl="all")
        web.done, web.killed = job, folder / "killed"
        yield web


@pytest.fixture
def out(capfd, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*words):
        _run(list(map(str, words)))
        return capfd.readouterr().out

    return run


def listed(text):
    return sorted(
        (row["change"], row["url"].rpartition("/")[2]) for row in map(json.loads, text.splitlines())
    )


FOUND = [("changed", "a"), ("gone", "b"), ("new", "new")]


def test_a_killed_run_that_is_resumed_is_one_run(story, out):
    assert [run.kind for run in read_manifest(story.done).runs] == ["crawl", "recrawl"]
    assert listed(out("changes", story.done, "--json")) == FOUND


def test_since_takes_a_time_or_an_age(story, out):
    assert listed(out("changes", story.done, "--json", "--since", story.between)) == FOUND
    assert len(listed(out("changes", story.done, "--json", "--since", "7d"))) == len(BEFORE) + len(FOUND)
    assert out("changes", story.done, "--since", "2999-01-01") == ""
    with pytest.raises(BadInput, match="such as 36h"):
        out("changes", story.done, "--since", "7")


def test_a_diff_shows_the_lines_that_differ_as_plain_text(story, out):
    text = out("changes", story.done, "--diff")
    assert "    -Herons\n    +Cranes" in text
    assert "     stay here\n" in text
    assert "\x1b" not in text


def test_the_shadow_stays_until_the_run_completes(story, out):
    a, b = story.url(0, "/a"), story.url(0, "/b")
    assert "Cranes" in out("cat", story.killed, a)
    assert "Herons" in out("cat", story.killed, a, "--shadow")
    assert out("urls", story.killed, "--shadow").split() == [story.url(0, path) for path in BEFORE]
    assert b in out("export", story.killed, "--shadow", "--fields", "url")
    assert a in out("search", story.killed, "herons", "--shadow")
    assert Job(story.killed, shadow=True).get(b).status == 200
    assert list(Job(story.done, shadow=True).urls()) == list(Job(story.done).urls())
    assert "Cranes" in Job(story.done, shadow=True).document(a).text


@pytest.mark.parametrize("lost", ["job.json", "shadow"])
def test_repair_brings_back_the_runs_and_the_shadow(story, out, tmp_path, lost):
    job = shutil.copytree(story.killed, tmp_path / "job")
    before = read_manifest(job)
    (job / (lost if lost == "job.json" else f"known/{before.shadow.known[-1]}")).write_bytes(b"x")
    out("repair", job)
    out("verify", job)
    assert read_manifest(job).runs == before.runs
    assert list(Job(job, shadow=True).urls()) == list(Job(story.killed, shadow=True).urls())


def test_a_job_with_no_completed_run_has_no_shadow(out, tmp_path):
    out("add", tmp_path / "job", "https://example.org/")
    with pytest.raises(EgorError, match="no run of it has completed"):
        Job(tmp_path / "job", shadow=True)


def test_a_job_from_before_runs_is_one_run(out):
    job = ROOT / "tests/fixtures/job-1"
    assert len(listed(out("changes", job, "--json"))) == len(list(Job(job).documents())) > 0
