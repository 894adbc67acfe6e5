"""One crawl on a terminal, and then what `why`, `log` and `broken` tell of it."""

import json
import signal
import sys
from types import SimpleNamespace

import pytest

from benchmarks.terminal import Terminal
from egor_scrapy.analysis.why.refusals import in_words
from egor_scrapy.cli.main import _run
from egor_scrapy.errors import BadInput
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from tests.commands import egor, start, wait_for
from tests.processes import environment, python
from tests.server import Answer, Web, page, site

ROBOTS = "User-agent: other\nDisallow: /private\n\n# us\nUser-agent: me\nDisallow: /tmp\nDisallow: /private\n"
ROUTES = {
    "/robots.txt": Answer(status=301, headers={"Location": "/rules.txt"}),
    "/rules.txt": Answer(ROBOTS, type="text/plain"),
    "/": page("/a", "/old", "/private/x", "/cart/1", "/flaky", "/gone"),
    "/a": page("/b", "/moved"),
    "/b": page("/deep"),
    "/old": Answer(status=301, headers={"Location": "/new"}),
    "/new": page(),
    "/moved": Answer(status=302, headers={"Location": "/gone"}),
    "/flaky": [Answer(status=503, headers={"Retry-After": "1"}), Answer(page())],
}


def terminal(folder, *words, columns=100):
    command = python("-m", "egor_scrapy", *words)
    return Terminal(command, folder, environment({}), columns)


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """Site 1 asks for a long pause, so the crawl goes on until it is stopped."""
    folder, first = tmp_path_factory.mktemp("why"), site(ROUTES)
    second = site({"/": Answer(status=429, headers={"Retry-After": "500"})})
    with Web(2, lambda hit: (second if hit.site else first)(hit)) as web:
        flags = ["--job", "job", "--delay", 0, "--depth", 2, "--exclude", "/cart", "-s", "EGOR_MAX_LAG=0"]
        flags += ["-s", "ROBOTSTXT_USER_AGENT=me"]
        with terminal(folder, "crawl", web.url(0), web.url(1), *flags, "--workers", 2) as shown:
            wait_for(lambda: shown.read() and "Depth" in shown.screen(), 90)
            with start("log", folder / "job", "--follow", "--json") as following:
                wait_for(following.output, 90)
                wait_for(
                    lambda: shown.read() and "8 fetched" in (text := shown.screen()) and "Retry-A" in text, 90
                )
                running = shown.screen()
                shown.process.send_signal(signal.SIGINT)
                wait_for(lambda: not shown.read(), 90)
                followed = following.finish().stdout
            assert shown.process.wait() == 0
    return SimpleNamespace(job=folder / "job", web=web, running=running, shown=shown, followed=followed)


@pytest.fixture
def say(crawl, capsys):
    def say(command, *words):
        _run([command, str(crawl.job), *(crawl.web.url(0, w) if w.startswith("/") else w for w in words)])
        text = capsys.readouterr().out.replace(crawl.web.url(0, ""), "")
        return [json.loads(line) for line in text.splitlines()] if "--json" in words else text

    return say


def test_the_display_stands_below_the_warnings_and_leaves_only_the_summary(crawl):
    running, after = crawl.running, crawl.shown.screen()
    assert running.index("Sites cannot tell") < running.index("Depth") and running.count("Depth") == 1
    assert f"{crawl.web.host(1)}  Retry-After next in " in running and "about " in running
    assert "HTTP 404 (1)" in running and "1 robots" in running
    assert "Depth" not in after and "Sites cannot tell" in after and "\x1b" not in after
    assert "Stopped after 10 page requests" in after and " broken job " in after
    assert b"\x1b[?" not in crawl.shown.output, "no mode of the terminal is changed"


def test_why_gives_the_path_the_attempts_and_the_next_visit(say, crawl):
    [new], [flaky] = say("why", "/new#top", "--json"), say("why", "/flaky", "--json")
    assert [tuple(step.values()) for step in new["path"]] == [
        ("/", 0, "seed"),
        ("/old", 1, "link"),
        ("/new", 1, "redirect"),
    ]
    assert new["due"] > new["attempts"][0]["time"] and "every 1 d" in new["next"]
    assert [(each["state"], each["status"]) for each in flaky["attempts"]] == [
        ("failed", 503),
        ("fetched", 200),
    ]
    assert "Retry-After of 1 s" in say("why", "/flaky")
    assert "once its host's pause is over" in say("why", crawl.web.url(1))


@pytest.mark.parametrize(
    ("path", "state", "words"),
    [
        ("/private/x", "refused", "/rules.txt, line 7: Disallow: /private"),
        ("/cart/1", "refused", "it matches --exclude /cart"),
        ("/deep", "pending", "--depth 3"),
        ("/tmp/never", "unknown", "/rules.txt, line 6: Disallow: /tmp"),
        ("/cart/2", "unknown", "it matches --exclude /cart"),
        ("elsewhere.test/x", "unknown", "outside the scope"),
        ("/never", "unknown", "a link to it would be followed"),
    ],
)
def test_why_names_the_rule(say, path, state, words):
    assert say("why", path, "--json")[0]["state"] == state and words in say("why", path)


def test_why_takes_a_path_and_names_the_job_for_a_folder_near_it(crawl, capsys):
    _run(["why", str(crawl.job), "/new", "--json"])
    assert json.loads(capsys.readouterr().out)["url"] == crawl.web.url(0, "/new")
    for folder in (crawl.job.parent, crawl.job / "streams"):
        with pytest.raises(BadInput, match=f"Did you mean {crawl.job}"):
            _run(["why", str(folder), "/new"])


def test_why_has_words_for_every_refusal_and_refuses_what_is_no_url(say):
    assert all(
        in_words(reason, "http://a.test/", Options(), "x") for reason in Reason if reason >= Reason.SCOPE
    )
    with pytest.raises(BadInput, match="not an http"):
        say("why", "ftp://a.test/")


def test_the_log_has_each_request_and_following_it_gives_the_same(say, crawl):
    rows = say("log", "--json")
    asked = sorted(
        crawl.web.url(hit.site, hit.path).removeprefix(crawl.web.url(0, "")) for hit in crawl.web.hits
    )
    assert sorted(row["url"] for row in rows if row["requested"]) == asked
    assert list(map(json.loads, crawl.followed.replace(crawl.web.url(0, ""), "").splitlines())) == rows
    assert len(say("log").splitlines()) == len(rows) and say("log", "-n", "2", "--json") == rows[-2:]
    assert [row["url"] for row in say("log", "-n", "1", "--state", "refused", "--json")] == ["/private/x"]
    assert not say("log", "--since", "2999-01-01")


def test_broken_names_the_pages_and_the_redirects(say):
    assert "404 /gone\n    on /\n    on /a, by way of /moved\n" in say("broken")
    assert "and on 1 more" in say("broken", "--limit", "1")
    assert [(row["status"], row["linked_from"]) for row in say("broken", "--json")] == [(404, 2), (429, 0)]


def test_a_crawl_that_fetches_nothing_says_why_in_plain_lines(tmp_path):
    with Web(1, site({})) as web:
        said = egor("crawl", web.url(0), "--job", tmp_path / "job", "--exclude", ".").stderr
    assert "Nothing was fetched: every URL was refused (1 excluded)" in said and "\x1b" not in said
    assert f"why {tmp_path / 'job'} {web.url(0)}" in said and not web.hits


def test_a_bar_shows_on_a_terminal_and_never_shares_a_line_with_data(crawl, tmp_path):
    at_once = (
        "import egor_scrapy.progress as p; p._FIRST_SECONDS = p._SECONDS = 0; import egor_scrapy.__main__"
    )
    with Terminal(
        [sys.executable, "-c", at_once, "log", str(crawl.job)], tmp_path, environment({}), 60
    ) as shown:
        wait_for(lambda: not shown.read(), 90)
    assert b"Reading visits" in shown.output and b"%" in shown.output
    assert [line[:2] for line in shown.screen().splitlines()] == ["20"] * len(crawl.followed.splitlines())
