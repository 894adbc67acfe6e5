from urllib.parse import quote

import pytest

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.compaction.compact import compact
from egor_scrapy.job.compaction.retention import Keep
from egor_scrapy.job.state import read_job
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from tests.planner.living import LivingWeb
from tests.planner.rig import run
from tests.planner.simulation import problems

HOME = "http://example.org/"
PAGES = tuple(f"{HOME}{n:02}" for n in range(60))
WALLS = [{"redirect": HOME + "login"}, {"links": (HOME + "login",)}]


def member(url):
    return url, {"links": (*PAGES, HOME + "logout")}


@pytest.mark.parametrize("wall", WALLS)
def test_a_lost_login_puts_the_host_off_and_the_next_run_makes_up_for_it(tmp_path, wall):
    options = Options(logs_in=True)
    assert sorted(run(tmp_path, member, [HOME], options=options)) == [HOME, *PAGES]
    asked = run(tmp_path, lambda url: ("Who are you?", wall), options=options, recrawl=Recrawl("all"))
    assert 3 <= len(asked) < len(PAGES)
    assert {read_job(tmp_path).known.get(url).reason for url in asked} == {Reason.LOGIN_LOST}
    assert sorted(run(tmp_path, member, options=options)) == [HOME, *PAGES]


OPTIONS, FEW = Options(logs_in=True), PAGES[:8]
TARGETS = {
    "oauth": lambda url: "https://id.test/realms/a/protocol/openid-connect/auth?client_id=w&redirect_uri=x",
    "saml": lambda url: "https://id.test/idp/profile?SAMLRequest=abc",
    "way back": lambda url: f"{HOME}auth?weiter={quote(url, safe='')}",
    "one target": lambda url: f"https://id.test/kirjaudu?t={url[-2:]}",
    "home": lambda url: HOME,
    "a target each": lambda url: f"https://id.test/{url[-2:]}",
}


def small(url):
    return f"Text of {url}", {"links": (*FEW, HOME + "logout")}


def recrawl(job, web, time):
    return run(job, web, options=OPTIONS, recrawl=Recrawl("all"), time=time)


def texts(job):
    return {each.url: each.location.reply().body().decode() for each in Snapshot(job).pages()}


@pytest.mark.parametrize("wall", TARGETS)
def test_no_page_is_lost_to_a_login_that_no_word_gives_away(tmp_path, wall):
    def web(url):
        return ("", {"redirect": TARGETS[wall](url)}) if url in FEW else ("Who are you?", {})

    run(tmp_path, small, [HOME], options=OPTIONS)
    for time in (2e9, 3e9, 4e9):
        recrawl(tmp_path, web, time)
    compact(tmp_path, Keep(versions=1), lambda *_: None)
    assert {url: texts(tmp_path).get(url) for url in FEW} == {url: small(url)[0] for url in FEW}
    assert not problems(tmp_path)


@pytest.mark.parametrize(
    "moves",
    [
        {FEW[3]: HOME + "new"},
        {FEW[3]: "https://other.test/new"},
        {url: url + "-new" for url in FEW},
        dict.fromkeys(FEW[:2], HOME + "joined"),
    ],
)
def test_a_move_is_believed_in_the_next_run(tmp_path, moves):
    def web(url):
        return ("", {"redirect": moves[url]}) if url in moves else small(url)

    run(tmp_path, small, [HOME], options=OPTIONS)
    recrawl(tmp_path, web, 2e9)
    assert {read_job(tmp_path).known.get(url).reason for url in moves} == {Reason.LOGIN_LOST}
    recrawl(tmp_path, web, 3e9)
    assert {read_job(tmp_path).known.get(url).reason for url in moves} == {Reason.NONE}


def test_a_page_that_is_sent_round_for_a_cookie_is_asked_again_and_keeps_its_history(tmp_path):
    def web(url):
        if url == HOME + "bounce":
            bounced.append(url)
            return "", {"redirect": FEW[0], "set_cookie": True}
        return ("", {"redirect": HOME + "bounce"}) if url == FEW[0] and not bounced else small(url)

    bounced = []
    run(tmp_path, small, [HOME], options=OPTIONS)
    assert recrawl(tmp_path, web, 2e9).count(FEW[0]) == 2
    state = read_job(tmp_path)
    last = state.job.journal.get(state.known.get(FEW[0]).visit)
    assert last.holds_page and last.previous


def test_a_lone_page_that_leads_to_a_password_form_never_counts_as_moved(tmp_path):
    web = LivingWeb(tmp_path, {"": '<a href="/a">A</a><a href="/logout">Out</a>', "a": "Good"}, etags=False)
    web.run(options=OPTIONS)
    web.pages |= {"a": '<meta http-equiv="refresh" content="0;url=/ovi">', "ovi": "<input type=password>"}
    for _ in range(3):
        web.now += 1000
        web.run(Recrawl("all"))
    assert "ovi" in web.asked() and texts(tmp_path)[web.home + "a"] == "Good"


def test_a_session_that_ends_twice_at_one_page_is_no_move(tmp_path):
    def web(url):
        return ("", {"redirect": "https://id.test/ovi"}) if url == FEW[-1] else small(url)

    run(tmp_path, small, [HOME], options=OPTIONS)
    for time, each in ((2e9, web), (3e9, small), (4e9, web)):
        recrawl(tmp_path, each, time)
    assert FEW[-1] in texts(tmp_path)
