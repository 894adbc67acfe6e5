"""Subclasses of the spider, and scope rules. One crawl holds many cases, each under a path of its own."""

import json
import logging
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from scrapy import FormRequest, Request, Spider
from scrapy.exceptions import CloseSpider
from scrapy.http import JsonRequest

from egor_scrapy import EgorError, EgorSpider, Job
from tests.commands import egor
from tests.server import Answer, Web, page, site


def moved(status, to):
    return Answer(status=status, headers={"Location": to})


ROUTES = {
    "/": page("/chosen", "/passed-over", "/bad-links"),
    "/bad-links": page(),
    "/chosen": page(),
    "/see-other": moved(303, "/echo?after-303"),
    "/temporary": moved(307, "/echo?after-307"),
    "/stays": moved(302, "/never"),
    "/flaky": [Answer(status=500), Answer(page())],
    "/once": Answer(status=500),
    "/cut": Answer(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
}


def answer(hit, by_path=site(ROUTES)):  # noqa: B008
    return by_path(hit) if hit.path in ROUTES or hit.path == "/missing" else Answer(page())


class Busy(EgorSpider):
    name = "busy"

    async def start(self):
        async for request in super().start():
            yield request
        yield Request(self.start_urls[0] + "first", self.note, cb_kwargs={"case": "start"})

    def links(self, response):
        if response.url.endswith("/bad-links"):
            return [7]
        return [link for link in super().links(response) if "passed-over" not in link]

    def parse(self, response):
        if response.meta["depth"]:
            return

        def to(path, case, kind=Request, **more):
            return kind(response.urljoin(path), callback=self.note, cb_kwargs={"case": case}, **more)

        yield response.follow("/plain")
        yield to("/echo?all", "all", meta={"k": [1, "é"]}, headers={"X-Mine": b"\xe9"}, cookies={"c": b"1"})
        yield to("/echo?all", "repeat")
        yield to("/form", "form a", FormRequest, formdata={"q": "a"})
        yield to("/form", "form b", FormRequest, formdata={"q": "b"})
        yield to("/json", "json", JsonRequest, data={"a": 1})
        yield to("/see-other", "303", method="POST", body=b"\xff")
        yield to("/temporary", "307", method="POST", body=b"\xff")
        yield to("/stays", "stays", meta={"handle_httpstatus_list": [302]})
        yield to("/flaky", "flaky", errback=self.failed)
        yield to("/once", "once", errback=self.failed, meta={"dont_retry": True})
        yield to("/missing", "missing", errback=self.failed)
        yield to("/cut", "cut", errback=self.failed)
        yield from [Request(response.urljoin("/again"), self.again, dont_filter=True) for _ in range(2)]
        yield Request(response.urljoin("/raises"), self.raises)
        yield Request(response.urljoin("/unsaved-1"), lambda response: None)
        yield to("/unsaved-2", "", meta={"when": object()})
        yield to("/unsaved-3", "", meta={"by": {1: 2}})

    def note(self, response, case):
        meta = {name: response.meta.get(name) for name in ("k", "depth", "redirect_urls")}
        yield {"case": case, "url": response.url, "status": response.status, **meta}

    def failed(self, failure):
        case = failure.request.cb_kwargs["case"]
        yield {"case": f"{case} failed"}
        yield failure.request.replace(
            url=failure.request.url + "-instead", cb_kwargs={"case": f"{case} instead"}
        )

    def again(self, response):
        yield response.request.replace()  # for ever, but for the depth limit

    def raises(self, response):
        raise ValueError("a mistake")


def test_a_subclass_chooses_links_and_yields_items_and_requests(make, tmp_path, caplog):
    feed = tmp_path / "items.jsonl"
    settings = {"FEEDS": {feed: {"format": "jsonl"}}, "DEPTH_LIMIT": 3, "RETRY_TIMES": 1}
    with Web(1, answer) as web:
        crawler = make(spider=Busy, start_urls=[web.url(0)], settings=settings)
        assert crawler.start().wait(90)
    items = [json.loads(line) for line in feed.read_text().splitlines()]
    cases = {item["case"]: item for item in items}
    failures = [f"{case} {end}" for case in ("once", "missing", "cut") for end in ("failed", "instead")]
    assert sorted(item["case"] for item in items) == sorted(
        ["start", "all", "form a", "form b", "json", "303", "307", "stays", "flaky", "", "", *failures]
    )
    assert (cases["all"]["k"], cases["stays"]["status"]) == ([1, "é"], 302)
    assert [cases[case]["depth"] for case in ("start", "303", "cut instead", "once instead")] == [0, 1, 2, 2]
    assert cases["303"]["redirect_urls"] == [web.url(0, "/see-other")]

    hits, counts = {hit.path: hit for hit in web.hits}, Counter(hit.path for hit in web.hits)
    assert (hits["/echo?all"].headers["x-mine"], hits["/echo?all"].headers["cookie"]) == ("é", "c=1")
    assert sorted(hit.body for hit in web.hits if hit.path == "/form") == [b"q=a", b"q=b"]
    assert (hits["/json"].method, hits["/json"].body) == ("POST", b'{"a": 1}')
    assert (hits["/echo?after-303"].method, hits["/echo?after-303"].body) == ("GET", b"")
    assert (hits["/echo?after-307"].method, hits["/echo?after-307"].body) == ("POST", b"\xff")
    expected = {"/": 1, "/chosen": 1, "/plain": 1, "/flaky": 2, "/once": 1, "/cut": 2, "/again": 6}
    expected |= {"/passed-over": 0, "/never": 0, "/unsaved-1": 1, "/unsaved-2": 1, "/unsaved-3": 1}
    assert {path: counts[path] for path in expected} == expected

    job = Job(crawler.job)
    assert job.get(web.url(0, "/plain")).state == "fetched"
    assert crawler.is_visited(web.url(0, "/json")) and not crawler.is_visited(web.url(0, "/jso"))
    assert job.get(web.url(0, "/json")).status == job.document(web.url(0, "/json")).status == 200
    assert egor("cat", job.path, web.url(0, "/see-other")).stderr.endswith("/echo?after-303\n")
    egor("export", job.path, "-o", tmp_path / "pages.sqlite")
    with closing(sqlite3.connect(tmp_path / "pages.sqlite")) as db:
        exported = Counter(url for (url,) in db.execute("SELECT url FROM pages"))
    assert (exported[web.url(0, "/again")], exported[web.url(0, "/form")]) == (1, 2)
    assert "#" not in "".join([*exported, *job, egor("urls", job.path).stdout])
    broken = [row.url for row in job.urls("failed") if row.reason == "internal-error"]
    assert broken == [web.url(0, "/bad-links"), web.url(0, "/raises")]
    (warning,) = [
        text for _, level, text in caplog.record_tuples if level >= logging.WARNING and "saved" in text
    ]
    assert "/unsaved-1" in warning and "no method of the spider" in warning


@pytest.mark.parametrize("generator", [False, True])
def test_the_page_that_closes_the_spider_is_kept(make, generator):
    class Closing(EgorSpider):
        def parse(self, response):
            if generator:
                return (self.close_now() for _ in range(1))
            return self.close_now()

        def close_now(self):
            raise CloseSpider("enough")

    with Web(1, answer) as web:
        assert next(iter(make(web.url(0), spider=Closing))).url == web.url(0)


def test_a_crawler_runs_any_spider(make):
    class Plain(Spider):
        name = "plain"

        def __init__(self, url):
            super().__init__(start_urls=[url])

        def parse(self, response):
            yield response.follow("/chosen")

    with Web(1, answer) as web:
        found = [document.url for document in make(spider=Plain, url=web.url(0))]
    assert found == web.pages() == [web.url(0), web.url(0, "/chosen")]


KEPT_OUT = set()


def is_wanted(url):
    return not url.endswith(tuple(KEPT_OUT))


def test_a_scope_rule_refuses_with_its_own_reason_and_is_asked_again_each_run(make):
    def crawl(rules, *kept_out):
        KEPT_OUT.clear()
        KEPT_OUT.update(kept_out)
        crawler = make(web.url(0), settings={} if rules is None else {"EGOR_SCOPE_RULES": rules})
        crawler.start().wait(60)
        return {row.url[-1]: row.reason for row in Job(crawler.job).urls("refused")}

    rule = f"{__name__}.is_wanted"
    with Web(1, site({"/": page("/a", "/b")})) as web:
        assert crawl(rule, "/", "a", "b") == {"a": "scope-rule", "b": "scope-rule"}
        assert crawl([is_wanted], "b") == {"b": "scope-rule"}
        for rules, words in [
            (None, f"Set EGOR_SCOPE_RULES={rule} again"),
            ("nowhere.rule", "No module named 'nowhere'"),
            (f"{__name__}.KEPT_OUT", "not a plain function"),
            ([lambda url: 1 / 0], "raised ZeroDivisionError"),
        ]:
            with pytest.raises(EgorError, match=words):
                crawl(rules)
        assert crawl("") == {}
    assert web.pages() == [web.url(0, path) for path in ("/", "/a", "/b")]
