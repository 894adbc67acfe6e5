"""What the HTTP and robots specifications ask of a whole crawl."""

import gzip
import itertools

import pytest

from tests.commands import egor, rows, scrapy_crawl, start_scrapy, wait_for
from tests.crawl.sites import Sites, fate, redirect
from tests.crawl.stub_dns import name_server
from tests.server import Answer, page

PACKED = gzip.compress(page("/yes", text=str(list(range(2000)))).encode())
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    ids = itertools.count()
    with Sites() as web:
        web.serve(
            "session", {"/": redirect("/;jsessionid=A1"), "/;jsessionid=A1": page("yes", text="Inside")}
        )
        web.serve("escapes", {"/caf%C3%A9": redirect("/caf%c3%a9"), "/caf%c3%a9": page()}, seed="/caf%C3%A9")
        web.serve(
            "endless",
            lambda hit: redirect(f"/?PHPSESSID={next(ids)}") if "robots" not in hit.path else Answer(),
        )
        web.serve("closed", {"/robots.txt": "User-agent: *\nDisallow: /*;", "/": redirect("/;jsessionid=1")})
        web.serve("cut", {"/": Answer(PACKED[:-900], headers=GZIP)})
        web.serve("unpacks", {"/": Answer(gzip.compress(b" " * 60_000), headers=GZIP)})
        web.serve("long", {"/": Answer(b" " * 60_000)})
        web.serve("banned", {"/robots.txt": "User-agent: AcmeBot\nDisallow: /"})
        options = {"USER_AGENT": "Mozilla/5.0 (compatible; AcmeBot/1.0)", "DOWNLOAD_MAXSIZE": 50_000}
        web.crawl(tmp_path_factory.mktemp("crawl") / "job", RETRY_TIMES=0, **options)
        yield web


def test_a_redirect_to_another_spelling_is_followed_as_written(web):
    assert web.asked("session") == ["/", "/;jsessionid=A1", "/yes"]
    assert web.asked("escapes") == ["/caf%C3%A9", "/caf%c3%a9"]
    assert web.rows[web.at("escapes", "/caf%C3%A9")]["status"] == 200
    assert "Inside" in egor("cat", web.job, web.at("session", "/;jsessionid=A1")).stdout
    assert "Inside" in egor("export", web.job).stdout
    assert "after a redirect to" in egor("why", web.job, web.at("session")).stdout


def test_other_spellings_end_and_obey_robots_txt(web):
    assert (web.fate("endless"), len(web.asked("endless"))) == ("failed http-status", 6)
    assert (web.fate("closed"), web.asked("closed")) == ("refused robots", ["/"])


def test_a_compressed_body_cut_short_is_a_failure(web):
    assert (web.fate("cut"), web.stored("cut")) == ("failed connection-lost", [])


def test_only_a_payload_that_was_cut_is_marked_so(web):
    assert web.fate("unpacks") == web.fate("long") == "fetched truncated"
    assert ["WARC-Truncated" in web.stored(name)[0].headers for name in ("unpacks", "long")] == [False, True]
    egor("verify", web.job)


def test_a_ban_on_the_name_that_we_send_counts(web):
    assert web.asked("banned") == []
    assert "line 2: Disallow: /" in egor("why", web.job, web.at("banned", "/other")).stdout


def test_x_robots_tag_counts_on_a_304(sites, job):
    def tagged(*tags):
        first = Answer(page("/next", text="Kept"), headers={"ETag": '"1"'})
        return [first, *(Answer(status=304, headers={"X-Robots-Tag": tag}) for tag in tags)]

    sites.serve("noindex", {"/": tagged("noindex")})
    sites.serve("nofollow", {"/": tagged("nofollow")})
    sites.serve("other", {"/": tagged("otherbot: none")})
    held = Answer(page("/next"), headers={"ETag": '"1"', "X-Robots-Tag": "nofollow"})
    sites.serve("lifted", {"/": [held, Answer(status=304, headers={"X-Robots-Tag": "all"})]})
    assert not sites.crawl(job).rows.get(sites.at("lifted", "/next"))
    sites.crawl(job, recrawl="all")
    assert (sites.fate("noindex"), sites.fate("other")) == ("fetched noindex", "fetched")
    assert egor("export", job).stdout.count('"url"') == 3
    assert sites.asked("lifted") == ["/", "/", "/next"]
    graph = egor("graph", job).stdout
    assert sites.at("other", "/next") in graph and sites.at("nofollow", "/next") not in graph
    egor("verify", job)


def test_a_gzipped_sitemap_cut_short_fails_and_is_read_whole_later(sites, job):
    whole = gzip.compress("".join(sites.at("a", f"/{n}\n") for n in range(40)).encode())
    sitemap = [Answer(body, type="application/gzip") for body in (whole[:-40], whole)]
    sites.serve("a", {"/robots.txt": f"Sitemap: {sites.at('a', '/m.gz')}", "/m.gz": sitemap})
    sites.crawl(job, EGOR_SITEMAPS=1, RETRY_TIMES=0)
    assert sites.fate("a", "/m.gz") == "failed connection-lost"
    assert "/0" in sites.asked("a") and "/39" not in sites.asked("a")
    sites.crawl(job, RETRY_TIMES=0)
    assert sites.fate("a", "/m.gz") == "fetched" and "/39" in sites.asked("a")
    egor("verify", job)


def test_a_paused_address_outlasts_the_run_and_reaches_workers(sites, job):
    sites.serve("farm", lambda hit: Answer(status=429, headers={"Retry-After": "3600"}), seed=None)
    seeds = [f"http://site{n}.test:{sites.port}/" for n in range(20)]
    with name_server(lambda name: sites.host(0)) as (server, _):
        scrapy_crawl(job, seeds[:10], EGOR_NAMESERVERS=server, EGOR_ADDRESS_CONCURRENCY=1)
        assert len(sites.hits) == 3
        scrapy_crawl(job, seeds, EGOR_NAMESERVERS=server, EGOR_WORKERS=2)
    assert (len(sites.hits), {fate(row) for row in rows(job).values()}) == (3, {"pending host-asked-to-wait"})


POSTER = """
from scrapy import Request
from egor_scrapy import EgorSpider

class Poster(EgorSpider):
    name = "poster"
    custom_settings = {"ADDONS": {"egor_scrapy.Addon": 100}}

    def parse(self, response):
        yield Request(response.urljoin("/order"), method="POST", body="1")
"""


def test_a_post_that_got_no_reply_is_never_sent_again(sites, job, tmp_path):
    sites.serve("shop", {"/": page(), "/order": Answer(raw=b"")})
    (tmp_path / "poster.py").write_text(POSTER)
    flags = ["-a", f"seeds={sites.at('shop')}", "-a", f"job={job}"]
    for _ in range(2):
        with start_scrapy("runspider", "poster.py", *flags, cwd=tmp_path, RETRY_TIMES=2) as running:
            running.finish()
    assert (sites.asked("shop"), sites.read(job).fate("shop", "/order")) == (
        ["/", "/order"],
        "failed unconfirmed",
    )
    assert "is not sent again" in egor("why", job, sites.at("shop", "/order")).stdout


def test_a_post_that_a_kill_left_open_is_sent_again_with_a_warning(sites, job, tmp_path):
    sites.serve("shop", {"/": page(), "/order": [Answer(wait=60), Answer()]})
    (tmp_path / "poster.py").write_text(POSTER)
    words = ["runspider", "poster.py", "-a", f"seeds={sites.at('shop')}", "-a", f"job={job}"]
    with start_scrapy(*words, cwd=tmp_path) as running:
        wait_for(lambda: "/order" in sites.asked("shop") and rows(job).get(sites.at("shop", "/order")))
        running.kill()
        assert "was killed" not in running.finish(check=False).stderr
    with start_scrapy(*words, cwd=tmp_path) as running:
        assert f"may get it twice: POST {sites.at('shop', '/order')}" in running.finish().stderr
    assert sites.asked("shop") == ["/", "/order", "/order"]
