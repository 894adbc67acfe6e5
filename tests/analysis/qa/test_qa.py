"""One crawl without a browser, whose pages lack things in every way, and what `egor qa` makes of it."""

import json
from types import SimpleNamespace

import pytest

from egor_scrapy.analysis.qa.archive import without_clock
from egor_scrapy.analysis.qa.sample import MOST_PAGES, PER_SHAPE, sample
from tests.commands import egor, rows, scrapy_crawl
from tests.namespace import browser_program, loopback_only
from tests.server import Answer, Web, page, site

ASKS = """<script>
for (const name of ['shut/a', 'sk' + 'ip', 'data/' + 6 * 7]) fetch('/' + name).catch(() => {});
fetch('/' + 'order', {method: 'POST', body: 'x'}).catch(() => {});
new Image().src = 'THERE' + 'far' + '.png'</script>"""
WORDS = "High water is at noon, and low water at six. " * 5


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    browser_program()
    job, png = tmp_path_factory.mktemp("qa") / "job", Answer("x", type="image/png")
    routes = {
        "/robots.txt": "User-agent: *\nDisallow: /shut/",
        "/whole/page": page(text='<img src="/moved"><img src="/gone.png">'),
        "/broken/page": page(text='<img src="/busy.png"><img src="/lost.png">'),
        "/wiped/page": page(text=f"{WORDS}<script>document.body.innerHTML = ''</script>"),
        "/moved": Answer(status=302, headers={"Location": "/a.png"}),
        "/a.png": png,
        "/far.png": png,
        "/busy.png": Answer(status=500),
        "/lost.png": Answer(raw=b""),
        "/data/42": Answer("{}", type="application/json"),
    }
    with loopback_only(), Web(2, site(routes)) as web:
        routes["/"] = page(
            "/whole/page",
            "/broken/page",
            "/wiped/page",
            web.url(1, "/linked"),
            text=ASKS.replace("THERE", web.url(1)),
        )
        scrapy_crawl(job, web.url(0), types="all", depth=1, exclude="skip", RETRY_TIMES=0)
        since = len(web.hits)
        done = egor("qa", job, "--json", "--add-missing")
        asked, report = web.hits[since:], egor("report", job, "-o", "-").stdout
        scrapy_crawl(job, None, RETRY_TIMES=0)
        fetched = web.pages(since)
    pages = {
        row["url"].removeprefix(web.url(0, "")): row for row in map(json.loads, done.stdout.splitlines())
    }
    return SimpleNamespace(
        job=job, url=web.url, pages=pages, said=done.stderr, asked=asked, report=report, fetched=fetched
    )


def causes(row):
    assert row["missing"] == list(row["why"])
    return {url: why["cause"] for url, why in row["why"].items()}


def test_each_lack_has_its_cause_and_no_server_is_asked(checked):
    url, home = checked.url, checked.pages["/"]
    assert checked.asked == []
    assert causes(home) == {
        url(0, "/shut/a"): "refused",
        url(0, "/skip"): "refused",
        url(0, "/order"): "refused",
        url(0, "/data/42"): "never found",
        url(1, "/far.png"): "never found",
    }
    assert home["why"][url(0, "/shut/a")]["detail"].endswith("line 2: Disallow: /shut/")
    assert "--exclude skip" in home["why"][url(0, "/skip")]["detail"]
    assert causes(checked.pages["/broken/page"]) == {
        url(0, "/busy.png"): "failed",
        url(0, "/lost.png"): "failed",
    }


def test_a_page_is_whole_if_it_lacks_only_what_its_site_lacks_and_shows_its_text(checked):
    assert [path for path, row in checked.pages.items() if row["whole"]] == ["/whole/page"]
    assert checked.pages["/whole/page"]["missing"] == [checked.url(0, "/gone.png")]
    assert checked.pages["/wiped/page"]["problem"] == "it shows 0 words, where the crawl saw 50"
    assert "1 of 4 web pages replays whole. Missing: 6 URLs" in checked.said


def test_the_report_has_the_verdict_and_says_when_it_is_old(checked):
    assert "1 of 4 web pages replays whole" in checked.report and "changed since" not in checked.report
    assert checked.report.count('<img src="data:image/jpeg;base64,/9j/') == 4
    assert "changed since" in egor("report", checked.job, "-o", "-").stdout


def test_what_is_added_is_fetched_at_its_pages_depth_and_widens_no_scope(checked):
    url, known = checked.url, rows(checked.job)
    wanted = [url(0, "/data/42"), url(1, "/far.png"), url(0, "/busy.png"), url(0, "/lost.png")]
    assert set(checked.fetched) == set(wanted)
    assert (known[url(1, "/far.png")]["state"], known[url(1, "/far.png")]["depth"]) == ("fetched", 0)
    assert known[url(1, "/linked")]["reason"] == "scope"
    path = json.loads(egor("why", checked.job, url(1, "/far.png"), "--json").stdout)["path"]
    assert [step["via"] for step in path] == ["seed", "embed"]
    egor("verify", checked.job)


def test_without_a_browser_it_says_how_to_get_one(checked):
    refused = egor("qa", checked.job, "--browser", "/nowhere", check=False)
    assert refused.returncode == 2 and "apt install" in refused.stderr


def test_a_sample_has_a_few_of_each_shape_and_the_seed_whatever_the_order():
    pages = [
        SimpleNamespace(url=f"http://a.example/{folder}/{n}", depth=int((folder, n) != ("a", 7)))
        for folder, count in {"a": 50, "b": 2}.items()
        for n in range(count)
    ]
    chosen, total = sample(pages)
    assert (len(chosen), total) == (PER_SHAPE + 2, 52) and pages[7] in chosen
    assert sample(reversed(pages))[0] == chosen
    many = [SimpleNamespace(url=f"http://site{n}.example/", depth=0) for n in range(2 * MOST_PAGES)]
    assert len(sample(many)[0]) == MOST_PAGES


def test_only_a_number_that_is_the_time_is_looked_past():
    url = "http://a.example/?id=1234567890&_={}"
    assert without_clock(url.format(1700000000123), 1.7e9) == without_clock(url.format(1700000005), 1.7e9)
    assert without_clock(url.format(1700000000123), 1.7e9) == url.format("")
