"""A crawl with Egor's components turned off or replaced, and with those of others."""

import gzip
import json

import pytest

from tests.commands import egor, scrapy_crawl, start_scrapy_crawl, wait_for
from tests.crawl.sites import disallow
from tests.server import Answer, page

STREAM = "egor_scrapy.pipelines.stream.StreamPipeline"
HANDLERS = {
    "aiohttp": ("scrapy.core.downloader.handlers._aiohttp.AiohttpDownloadHandler", False),
    "twisted": ("scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler", True),
}


@pytest.mark.parametrize(
    "off",
    [{"ITEM_PIPELINES": STREAM}, {"SPIDER_MIDDLEWARES": "egor_scrapy.middlewares.output.OutputMiddleware"}],
)
def test_a_crawl_that_could_store_nothing_is_refused(sites, job, off):
    sites.serve("a", {"/": page()})
    [(name, path)] = off.items()
    result = scrapy_crawl(job / "new", sites.seeds, check=False, **{name: json.dumps({path: None})})
    assert result.returncode == 2 and f"{name} turns off {path}" in result.stderr
    assert "Traceback" not in result.stderr and not sites.hits and not (job / "new").exists()


def test_rendering_without_its_middleware_is_refused(sites, job):
    sites.serve("a", {"/": page()})
    off = json.dumps({"egor_scrapy.middlewares.render.RenderMiddleware": None})
    result = scrapy_crawl(job, sites.seeds, check=False, DOWNLOADER_MIDDLEWARES=off, EGOR_RENDER="auto")
    assert result.returncode == 2 and "no page could be rendered" in result.stderr and not sites.hits


def test_every_record_is_made_by_the_stream_pipeline(sites, job):
    sites.serve("a", {"/": page("/item-replaced"), "/item-replaced": page(), "/sitemap.xml": "<urlset/>"})
    ours = {"tests.crawl.components.MarkingStreams": 900, "tests.crawl.components.Pipeline": 500}
    sites.crawl(job, ITEM_PIPELINES=json.dumps({STREAM: None} | ours), EGOR_SITEMAPS=True)
    replies = [record for record in sites.records if record.type == "response"]
    paths = {"/robots.txt", "/", "/item-replaced", "/sitemap.xml", "/llms.txt"}
    assert sorted(record.url for record in replies) == sorted(sites.at("a", path) for path in paths)
    assert all(record.block.endswith(b"<!-- marked -->") for record in replies)


def test_each_robots_middleware_takes_its_rule_with_it(sites, job):
    meta = '<meta name="robots" content="none">'
    sites.serve("a", {"/robots.txt": disallow("/"), "/": page("/next", text=meta)})
    off = ["robots.RobotsMiddleware", "metarobots.MetaRobotsMiddleware"]
    sites.crawl(job, DOWNLOADER_MIDDLEWARES=json.dumps({f"egor_scrapy.middlewares.{n}": None for n in off}))
    assert [hit.path for hit in sites.hits] == ["/", "/next"] and sites.stored("a")
    assert b"robots: ignore" in sites.records[0].block


def test_a_middleware_may_retry_robots_txt_or_hold_it_up_for_a_request_of_its_own(sites, job):
    sites.serve("a", {"/robots.txt": disallow("/shut"), "/": page("/shut")})
    sites.crawl(job, DOWNLOADER_MIDDLEWARES='{"tests.crawl.components.Retries": 540}', timeout=30)
    assert [hit.path for hit in sites.hits] == ["/token", "/robots.txt", "/robots.txt", "/", "/"]
    assert (sites.fate("a"), sites.fate("a", "/shut")) == ("fetched", "refused robots")


@pytest.mark.parametrize(("handler", "reactor"), HANDLERS.values(), ids=HANDLERS)
def test_another_download_handler_sends_the_same_request_and_gives_the_same_visit(
    sites, job, handler, reactor
):
    def proxy(hit):
        if hit.path == sites.at("a"):
            headers = {"Content-Encoding": "gzip", "Set-Cookie": "seen=1", "ETag": '"1"'}
            return Answer(gzip.compress(page("/picture").encode()), headers=headers)
        return Answer(b"PNG", type="image/png") if hit.path.endswith("/picture") else Answer(status=404)

    sites.serve("a", {})
    sites.serve("proxy", proxy, seed=None)
    settings = {
        "DOWNLOAD_HANDLERS": json.dumps({"http": handler}),
        "TWISTED_REACTOR_ENABLED": reactor,
        "EGOR_PROXY": sites.at("proxy").replace("//", "//me:secret@"),
        "EGOR_CONTACT": "me@example.org",
    }
    sites.crawl(job, **settings)
    assert (sites.fate("a"), sites.fate("a", "/picture")) == ("fetched", "refused content-type")
    assert b'href="/picture"' in sites.stored("a")[0].body and sites.hits[-1].headers["cookie"] == "seen=1"
    sites.crawl(job, recrawl="all", **settings)
    assert [hit.headers.get("if-none-match") for hit in sites.hits if hit.path == sites.at("a")] == [
        None,
        '"1"',
    ]
    assert not sites.hits_of("a")
    for hit in sites.hits:
        assert "me@example.org" in hit.headers["user-agent"]
        assert hit.headers["proxy-authorization"] == "Basic bWU6c2VjcmV0"


def test_a_hosts_own_delay_holds_across_a_kill(sites, job):
    sites.serve("a", {"/": Answer(wait=60)})
    host = sites.at("a").split("/")[2].partition(":")[0]
    settings = {"DOWNLOAD_SLOTS": json.dumps({host: {"delay": 2}}), "ROBOTSTXT_OBEY": False}
    with start_scrapy_crawl(job, sites.seeds, **settings):
        wait_for(lambda: sites.hits)
    egor("add", job, sites.at("a", "/next"))
    with start_scrapy_crawl(job, None, **settings):
        wait_for(lambda: sites.hits[1:])
    assert sites.pauses("a")[0] >= 1.99
