"""Another project's spider gets what plain Scrapy would give it, or a warning."""

from collections import Counter

import pytest

from tests.contract.running import crawl, sealed_web
from tests.crawl.stub_dns import name_server
from tests.server import Answer, page, site


def moved(to, status=302):
    return Answer(status=status, headers={"Location": to})


ROUTES = {
    "/robots.txt": "User-agent: *\nDisallow: /private",
    "/start": moved("/on"),
    "/on": moved("/home", 301),
    "/refresh": '<meta http-equiv="refresh" content="5; url=/refreshed">',
    "/nowhere": Answer(status=302),
    "/banned": [Answer(status=403), Answer(page())],
    "/unlisted": Answer(status=507),
    "/stubborn": Answer(status=500),
    "/big": "x" * 6000,
    "/cut": Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"),
    "/slow": Answer(wait=30),
    "/untyped.xml": Answer("<a/>", type=None),
    "/file": moved("/file.zip"),
    "/flaky-file": [Answer(status=500), Answer("PK")],
    **dict.fromkeys(["/home", "/refreshed", "/private/open", "/stamped", "/login", "/file.zip"], page()),
    **dict.fromkeys(["/head-only", "/stopped"], page()),
}


@pytest.fixture(scope="module", params=[1, 2], ids=["alone", "workers"])
def cases(tmp_path_factory, request):
    with sealed_web(site(ROUTES)) as web, name_server(lambda name: None) as (names, _):
        flags = "-s", f"EGOR_WORKERS={request.param}", "-s", f"EGOR_NAMESERVERS={names}"
        urls = {"site": web.url(0, ""), "dead": web.dead, "other": web.url(1)}
        run = crawl(tmp_path_factory.mktemp("cases"), "cases", *flags, **urls)
    run.web, run.by_case = web, {item["case"]: item for item in run.items}
    assert len(run.by_case) == len(run.items), run.log
    return run


def test_errbacks_get_scrapys_exceptions(cases):
    assert {item["case"]: item["status"] or item["error"] for item in cases.items if "error" in item} == {
        "big": "DownloadCancelledError",
        "cut": "ResponseDataLossError",
        "dead": "DownloadConnectionRefusedError",
        "missing": 404,
        "nameless": "CannotResolveHostError",
        "nowhere": 302,
        "private/shut": "IgnoreRequest",
        "slow": "DownloadTimeoutError",
        "stopped": "StopDownload",
        "stubborn": 500,
        "unlisted": 507,
    }


def test_redirects_leave_their_trail_in_meta(cases):
    start, refresh = cases.by_case["start"], cases.by_case["refresh"]
    assert start["redirect_urls"] == [cases.web.url(0, "/start"), cases.web.url(0, "/on")]
    assert (start["redirect_reasons"], start["redirect_times"]) == ([302, 301], 2)
    assert (refresh["path"], refresh["redirect_reasons"]) == ("/refreshed", ["meta refresh"])


def test_retries_go_by_the_settings_and_the_request(cases):
    tries = Counter(hit.path for hit in cases.web.hits)
    assert [tries[path] for path in ("/banned", "/unlisted", "/stubborn", "/slow", "/cut")] == [2, 1, 3, 1, 2]
    assert cases.by_case["banned"]["retry_times"] == 1


def test_redirects_and_retries_adjust_the_priority(cases):
    assert [cases.by_case[case]["priority"] for case in ("start", "refresh", "banned", "login")] == [
        4,
        2,
        -1,
        0,
    ]


def test_nothing_is_said_of_what_did_not_differ(cases):
    assert not {f"egor/differences/{name}" for name in ("copies", "user_agent", "hidden_headers")} & {
        *cases.stats
    }


@pytest.mark.parametrize("obeys", [True, False], ids=["robots", "no robots"])
def test_each_request_for_a_dead_host_reaches_its_errback_and_headers_are_shown_or_warned_of(tmp_path, obeys):
    settings = f"ROBOTSTXT_OBEY={obeys}", "RETRY_TIMES=0", "EGOR_MAX_FAILURES=2"
    flags = [part for each in (*settings, 'DEFAULT_REQUEST_HEADERS={"X-Key": "k"}') for part in ("-s", each)]
    with sealed_web(lambda hit: Answer(page(), headers={"Set-Cookie": "a=1"})) as web:
        run = crawl(tmp_path, "mourning", *flags, site=web.url(0, ""), dead=web.dead)
    assert sorted((item["url"], item["error"]) for item in run.items if "error" in item) == sorted(
        (f"{web.dead}/{number}", "DownloadConnectionRefusedError") for number in range(100)
    )
    assert run.stats["downloader/request_count"] < 10
    (shown,) = (
        {name.lower(): v for name, v in item["headers"].items()} for item in run.items if "headers" in item
    )
    assert shown["cookie"] == "a=1" and "x-key" not in shown and web.hits[-1].headers["x-key"] == "k"
    assert run.log.count("does not show a login") == run.log.count("the User-Agent is Egor's") == 1


def test_a_response_is_as_scrapy_makes_it(cases):
    wanted = {"class": "XmlResponse", "flags": [], "protocol": "HTTP/1.1", "agent": "Mine/1"}
    assert wanted.items() <= cases.by_case["untyped.xml"].items()
    assert cases.by_case["stamped"]["stamp"] == cases.by_case["stamped"]["seen_at"] == 1


def test_meta_can_pass_robots_txt_and_log_in(cases):
    assert cases.by_case["private/open"]["path"] == "/private/open"
    logins = {
        hit.path: hit.headers["authorization"] for hit in cases.web.hits if "authorization" in hit.headers
    }
    assert logins == {"/login": "Basic bWU6c2VjcmV0"}


def test_signals_see_each_request_and_can_stop_it(cases):
    stopped = cases.by_case["head-only"]
    assert (stopped["flags"], stopped["size"], stopped["signalled"]) == (["download_stopped"], 0, True)
    assert "vetoed" not in cases.by_case and "/vetoed" not in [hit.path for hit in cases.web.hits]


def test_a_media_pipeline_is_redirected_and_retried_and_kept_on_site(cases):
    urls = [file["url"] for file in cases.by_case["files"]["files"]]
    assert urls == [cases.web.url(0, "/file"), cases.web.url(0, "/flaky-file")]
    assert not [hit for hit in cases.web.hits if hit.site == 1]


def test_scrapys_stats_are_kept(cases):
    wanted = {
        "offsite/filtered": 2,
        "egor/differences/dns": 1,
        "robotstxt/forbidden": 1,
        "request_depth_max": 1,
    }
    wanted |= {"retry/reason_count/403 Forbidden": 1, "robotstxt/response_status_count/200": 1}
    assert {name: cases.stats.get(name) for name in wanted} == wanted


def test_priority_and_the_spiders_own_delay_count_and_its_state_lasts(tmp_path):
    flags = "-s", "JOBDIR=job", "-s", "CLOSESPIDER_ITEMCOUNT=3"
    with sealed_web(lambda hit: Answer(page())) as web:
        first, second = (crawl(tmp_path, "paced", *flags, site=web.url(0, "")) for _ in range(2))
    assert [item["priority"] for item in first.items[:3]] == [39, 38, 37]
    assert web.shortest_pause(0) >= 0.1
    assert (second.items[0]["seen"], second.items[0]["year"]) == (len(first.items) + 1, 2024)
    assert first.log.count("spider.state['unsaved']") == 1


def test_what_is_turned_off_stays_off_and_what_differs_is_named_once(tmp_path):
    with sealed_web(site(ROUTES)) as web:
        run = crawl(tmp_path, "differing", site=web.url(0, ""), other=web.url(1))
    assert [item["status"] for item in run.items] == [302, 500]
    assert web.pages() == [web.url(0, "/start"), web.url(0, "/stubborn")]
    assert web.shortest_pause(0) >= 0.1  # AutoThrottle halves its first delay with each quick reply
    words = [
        "bindaddress",
        "dupefilter/filtered",
        "CookiesMiddleware",
        "trap",
        "allowed_domains",
        "robots.txt",
    ]
    warnings = [line for line in run.log.splitlines() if "Unlike plain Scrapy" in line]
    assert [sum(word in line for line in warnings) for word in words] == [1] * len(words), run.log
