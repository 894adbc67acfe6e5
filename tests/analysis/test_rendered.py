"""One crawl of the React app and of an app with routes, and what each reader and replay tool makes of it."""

import json
import shutil
import zipfile
from types import SimpleNamespace

import pytest

from egor_scrapy import Job
from egor_scrapy.analysis.export.wacz import write_wacz
from egor_scrapy.job.store.folder import JobFiles
from tests.browser import Browser
from tests.commands import egor
from tests.namespace import browser_program, loopback_only
from tests.replay import pywb_proxy
from tests.server import Answer, Web, site
from tests.viewer import BOATS, react_app, replay_web_page, shown

ROUTER = """<title>Notes</title><div id="root"></div><script>
fetch('/note' + 's/' + (location.hash.slice(2) || 'home')).then(r => r.text()).then(t => root.innerHTML = t);
fetch('/ab' + 'sent')</script>"""
NOTES = {
    "/": ROUTER,
    "/notes/home": Answer('<a href="#/tides">Read about the tides</a>', type="text/plain"),
    "/notes/tides": Answer("High water is at noon.", type="text/plain"),
}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    browser_program()
    job = tmp_path_factory.mktemp("rendered") / "job"
    with loopback_only(), react_app() as web, Web(1, site(NOTES)) as notes:
        flags = ["--types", "all", "--render", "auto", "--allow-post", web.url(0, "/api/query"), "--delay", 0]
        networks = "EGOR_ALLOWED_NETWORKS=127.88.0.0/16"
        egor("crawl", web.url(0), notes.url(0), "--job", job, *flags, "-s", networks)
    titles = {web.url(0): "The fleet"} | {web.url(0, f"/boats/{n}"): name for n, name in BOATS.items()}
    titles |= {notes.url(0): "Notes", notes.url(0, "/#/tides"): "Notes"}
    return SimpleNamespace(job=job, url=web.url, notes=lambda path: notes.url(0, path), titles=titles)


def lines(*command):
    return [json.loads(line) for line in egor(*command, "--json").stdout.splitlines()]


def pages(job):
    return {
        row["url"]: (row["title"], row["text"])
        for row in lines("export", job)
        if row["text"] and row["type"] == "text/html"
    }


def check_boat(crawled, page):
    assert page.title == "Bertha" and "sails on every tide" in page.text and "berth 2" in page.text
    assert {url for url in page.failed if not url.endswith("/favicon.ico")} == {
        crawled.url(0, "/counter/visit")
    }
    assert crawled.url(1, "/pictures/2") in page.loaded and any("/waves-" in url for url in page.loaded)


def test_replay_web_page_shows_the_apps_with_their_servers_gone(crawled, tmp_path):
    write_wacz(crawled.job, tmp_path / "a.wacz")
    with replay_web_page(tmp_path) as show:
        check_boat(crawled, show("a.wacz", crawled.url(0, "/boats/2")))
        assert show("a.wacz", crawled.notes("/#/tides")).text == "High water is at noon."


def test_pywb_shows_the_app_as_a_proxy(crawled, tmp_path):
    with (
        loopback_only(),
        pywb_proxy(crawled.job, tmp_path) as proxy,
        Browser(tmp_path, loopback=True, proxy=proxy) as browser,
    ):
        check_boat(crawled, shown(browser, crawled.url(0, "/boats/2")))


def test_qa_finds_them_whole(crawled):
    with loopback_only():
        found = [json.loads(line) for line in egor("qa", crawled.job, "--all", "--json").stdout.splitlines()]
    assert {row["url"]: row["whole"] for row in found} == dict.fromkeys(crawled.titles, True)
    assert {url for row in found for url in row["missing"]} == {
        crawled.url(0, "/counter/visit"),
        crawled.notes("/absent"),
    }


def test_the_wacz_lists_each_page_once_as_it_was_rendered(crawled, tmp_path):
    assert "Warning" not in egor("export", crawled.job, "-o", tmp_path / "a.wacz").stderr
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        _, *listed = map(json.loads, archive.read("pages/pages.jsonl").splitlines())
    assert sorted((page["url"], page["title"]) for page in listed) == sorted(crawled.titles.items())
    assert {page["url"]: (page["title"], page["text"]) for page in listed} == pages(crawled.job)


def test_readers_see_the_dom(crawled):
    job, boat, route = crawled.job, crawled.url(0, "/boats/3"), crawled.notes("/#/tides")
    assert [hit["url"] for hit in lines("search", job, "Clara sails")] == [boat]
    assert lines("duplicates", job) == []
    assert not any(
        "/api/" in row["url"] or "/notes/" in row["url"]
        for row in lines("export", job) + lines("changes", job)
    )
    assert "Clara sails" in egor("cat", job, boat).stdout
    assert "<title>Loading</title>" in egor("cat", job, boat, "--as-sent").stdout
    document = Job(job).document(route)
    assert (document.url, document.text, document.rendered) == (route, "High water is at noon.", True)
    assert "auto: 6 pages rendered" in egor("report", job, "-o", "-").stdout


def test_why_and_broken_tell_what_scripts_asked_for(crawled):
    [page] = lines("why", crawled.job, crawled.url(0, "/boats/1"))
    assert page["rendering"][0].startswith("it was rendered")
    assert page["rendering"][1:] == [f"it did not get {crawled.url(0, '/counter/visit')} (robots)"]
    [file] = lines("why", crawled.job, crawled.url(0, "/api/boats/1"))
    assert [step["via"] for step in file["path"]] == ["seed", "link", "script"]
    broken = {row["url"]: [each["page"] for each in row["sources"]] for row in lines("broken", crawled.job)}
    assert broken[crawled.notes("/absent")] == [crawled.notes("/")]


@pytest.mark.parametrize(
    "lost", [["known"], ["journal", "links"], ["known", "journal", "links"]], ids=" ".join
)
def test_a_repair_finds_the_rendered_pages_again(crawled, tmp_path, lost):
    job = shutil.copytree(crawled.job, tmp_path / "job")
    for name in lost:
        for path in (job / name).iterdir():
            path.unlink()
    egor("repair", job)
    egor("verify", job)
    assert pages(job) == pages(crawled.job)
    assert not any("/api/" in row["url"] for row in lines("export", job))
    seeds = (
        {url for url in crawled.titles if lines("why", job, url)[0]["path"][-1]["via"] == "seed"}
        if "known" in lost
        else None
    )
    assert seeds in (None, {crawled.url(0), crawled.notes("/")})


def test_a_page_whose_dom_is_damaged_is_rendered_again(crawled, tmp_path):
    job, boat = shutil.copytree(crawled.job, tmp_path / "job"), crawled.url(0, "/boats/1")
    [visit] = [visit for _, visit in JobFiles(job).journal.visits() if visit.url == boat and visit.rendered]
    with next(job.glob("streams/*")).open("r+b") as stream:
        stream.seek(visit.offset + visit.length - visit.dom_length // 2)
        stream.write(b"damaged")
    assert egor("verify", job, check=False).returncode == 4
    egor("repair", job)
    egor("verify", job)
    assert Job(job).get(boat).reason == "due-again"
    assert pages(job).keys() == crawled.titles.keys() - {boat}
    assert Job(job).document(boat).title == "Loading"
