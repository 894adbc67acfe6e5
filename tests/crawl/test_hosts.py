"""Hosts that fail, slow down or never end, beside one that is well."""

import calendar
from email.utils import formatdate
from urllib.parse import quote

import pytest

from tests.crawl.sites import Sites, fate, prose, redirect
from tests.server import Answer, page

MANY = [f"/{n}" for n in range(12)]


def endless(make):
    return lambda hit: Answer(status=404) if hit.path == "/robots.txt" else make(hit.path)


def number(path):
    return int(path.rpartition("=")[2]) if "=" in path else 0


def month(path):
    year, month = divmod(24_000 + number(path), 12)
    table = calendar.HTMLCalendar().formatmonth(year, month + 1)
    return Answer(page(f"/?m={number(path) + 1}", f"/?m={number(path) - 1}", text=table + "No events"))


def table(path):
    cells = "".join(f"<tr><td>{n}<td>{hash((number(path), n)) % 99_991}" for n in range(30))
    return Answer(page(f"/?t={min(number(path) + 1, 150)}", text=f"<h1>Rainfall</h1><table>{cells}</table>"))


TRAPS = {
    "repeating": (lambda path: Answer(page("a/b/", text=prose(path))), "trap-repeating-path", 6),
    "deep": (lambda path: Answer(page(f"d{len(path)}/", text=prose(path))), "trap-deep-path", 22),
    "long": (lambda path: Answer(page(path + "x" * 300, text=prose(path))), "trap-long-url", 8),
    "redirects": (lambda path: redirect(f"/?n={number(path) + 1}"), "trap-redirects", 11),
    "refreshes": (
        lambda path: Answer(headers={"Refresh": f"0; url=/?n={number(path) + 1}"}),
        "trap-redirects",
        11,
    ),
    "calendar": (month, "trap-same-pages", 150),
    "echo": (
        lambda path: Answer(page(f"/?q={number(path) + 1}", text=f"Nothing at {quote(path)}. {prose(0)}")),
        "trap-same-pages",
        150,
    ),
}
NO_TRAPS = {
    "archive": lambda path: Answer(page(f"/?p={min(number(path) + 1, 150)}", text=prose(path))),
    "tables": table,
}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with Sites() as web:
        for name, make in ({name: make for name, (make, _, _) in TRAPS.items()} | NO_TRAPS).items():
            web.serve(name, endless(make))
        dates = {"Date": formatdate(10**9, usegmt=True), "Retry-After": formatdate(10**9 + 2, usegmt=True)}
        for name, wait in {
            "seconds": Answer(status=429, headers={"Retry-After": "2"}),
            "date": Answer(status=503, headers=dates),
        }.items():
            web.serve(name, {"/": page("/a", "/b"), "/a": [wait, Answer("fine")], "/b": "fine"})
        web.serve("broken page", {"/": Answer(status=500)})
        web.serve("forbidden", {"/": Answer(status=403)})
        web.serve("failing", {"/": page(*MANY)} | dict.fromkeys(MANY, Answer(status=500)))
        web.serve("slowing", {"/": page("/a"), "/a": Answer(page("/b"), wait=1)})
        yield web.crawl(tmp_path_factory.mktemp("job"), EGOR_MAX_FAILURES=4, EGOR_MAX_LAG=0.2)


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_by_itself_with_its_rule_recorded(web, name):
    _, rule, most = TRAPS[name]
    assert 3 <= len(web.asked(name)) <= most
    assert f"refused {rule}" in {fate(row) for url, row in web.rows.items() if url.startswith(web.at(name))}


@pytest.mark.parametrize("name", NO_TRAPS)
def test_a_long_series_of_real_pages_is_no_trap(web, name):
    assert len(web.asked(name)) == 151


@pytest.mark.parametrize("name", ["seconds", "date"])
def test_retry_after_pauses_the_whole_host(web, name):
    first = [hit.path for hit in web.hits_of(name)].index("/a")
    assert web.pauses(name)[first] >= 1.95
    assert web.fate(name, "/a") == web.fate(name, "/b") == "fetched"


def test_only_a_passing_failure_is_retried_and_ever_later(web):
    _, first, second = web.pauses("broken page")
    assert first >= 0.95 and second >= 1.95
    assert web.fate("broken page") == web.fate("forbidden") == "failed http-status"
    assert web.asked("forbidden") == ["/"]


def test_a_host_that_keeps_failing_is_put_off(web):
    assert len(set(web.asked("failing"))) < len(MANY)
    assert "pending host-failing" in {web.fate("failing", path) for path in MANY}


def test_a_host_that_slows_down_is_given_a_rest(web):
    assert web.pauses("slowing")[-1] >= 1.9


def test_caps_on_a_host_hold_over_runs_until_they_are_raised(sites, job):
    sites.serve("wide", {"/": page(*MANY)})
    sites.serve("heavy", {"/": page(*MANY, text="x" * 50_000)})
    sites.crawl(job, EGOR_HOST_MAX_PAGES=5, EGOR_HOST_MAX_BYTES="40k")
    assert (len(sites.asked("wide")), len(sites.asked("heavy"))) == (5, 1)
    assert sites.fate("heavy", "/0") == "refused host-cap"
    sites.crawl(job, EGOR_HOST_MAX_PAGES=7)
    assert (len(sites.asked("wide")), len(sites.asked("heavy"))) == (7, 1)


def test_a_trap_ends_with_workers_too_and_stays_ended(sites, job):
    sites.serve("calendar", endless(month))
    for _ in range(2):
        sites.crawl(job, EGOR_WORKERS=2, EGOR_MAX_SAME_PAGES=20)
        assert 20 < len(sites.asked("calendar")) < 60
