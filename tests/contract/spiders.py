"""Spiders that know nothing of Egor. Each takes `-a site=URL`, with no slash at its end."""

# ruff: noqa: RUF012
import json
from datetime import date
from pathlib import Path

from scrapy import Request, Spider, signals
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.spidermiddlewares.httperror import HttpError

META = ("redirect_urls", "redirect_reasons", "redirect_times", "retry_times", "stamp", "seen_at")


class Stamping:
    def process_request(self, request):
        if request.url.endswith("/stamped") and "stamp" not in request.meta:
            return request.replace(meta=request.meta | {"stamp": 1}, dont_filter=True)
        return None


class NotingDepth:
    async def process_spider_output(self, response, result):
        async for output in result:
            if isinstance(output, Request):
                output.meta["seen_at"] = output.meta["depth"]
            yield output


class Base(Spider):
    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.write_stats, signals.engine_stopped)
        return spider

    def write_stats(self):
        Path("stats.json").write_text(json.dumps(self.crawler.stats.get_stats(), default=str))


class Cases(Base):
    name, allowed_domains, user_agent, download_maxsize = (
        "cases",
        ["127.88.0.1", "127.88.0.9", "nameless.test"],
        "Mine/1",
        5000,
    )
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {Stamping: 540},
        "SPIDER_MIDDLEWARES": {NotingDepth: 543},
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": "files",
        "MEDIA_ALLOW_REDIRECTS": True,
        "RETRY_HTTP_CODES": [403, 500],
        "RETRY_TIMES": 1,
        "ROBOTSTXT_OBEY": True,
    }

    def __init__(self, site, dead, other):
        super().__init__(start_urls=[site + "/start"])
        self.site, self.dead, self.other, self.scheduled = site, dead, other, []
        self.depth, self.scope = 0, "its own"

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.on_scheduled, signals.request_scheduled)
        crawler.signals.connect(spider.on_headers, signals.headers_received)
        crawler.signals.connect(spider.on_bytes, signals.bytes_received)
        return spider

    def on_scheduled(self, request):
        self.scheduled.append(request.url)
        if request.url.endswith("/vetoed"):
            raise IgnoreRequest

    def on_headers(self, request):
        if request.url.endswith("/head-only"):
            raise StopDownload(fail=False)

    def on_bytes(self, request):
        if request.url.endswith("/stopped"):
            raise StopDownload

    def parse(self, response):
        def to(case, url="", **meta):
            return Request(
                url or f"{self.site}/{case}",
                self.got,
                errback=self.failed,
                cb_kwargs={"case": case},
                meta=meta,
            )

        yield from self.got(response, "start")
        plain = "refresh nowhere banned unlisted big cut private/shut stamped head-only stopped vetoed"
        yield from map(to, [*plain.split(), "untyped.xml", "missing"])
        yield to("private/open", dont_obey_robotstxt=True)
        yield to("stubborn", max_retry_times=2)
        yield to("slow", download_timeout=0.2, dont_retry=True)
        yield to("login", http_user="me", http_pass="secret")
        yield to("dead", self.dead)
        yield to("nameless", "http://nameless.test/")
        yield to("offsite", self.other)
        yield {"case": "files", "file_urls": [self.site + "/file", self.site + "/flaky-file", self.other]}

    def got(self, response, case):
        yield {
            "case": case,
            "path": response.url.removeprefix(self.site),
            "class": type(response).__name__,
            "flags": response.flags,
            "size": len(response.body),
            "protocol": response.protocol,
            "priority": response.request.priority,
            "agent": response.request.headers["User-Agent"].decode(),
            "signalled": all(url.startswith("http") for url in self.scheduled) and len(self.scheduled) > 1,
            **{name: response.meta[name] for name in META if name in response.meta},
        }

    def failed(self, failure):
        status = failure.value.response.status if failure.check(HttpError) else None
        yield {"case": failure.request.cb_kwargs["case"], "error": failure.type.__name__, "status": status}


class Paced(Base):
    name, download_delay = "paced", 0.1
    custom_settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}

    async def start(self):
        yield Request(self.site + "/", dont_filter=True)

    def parse(self, response):
        self.state.update(day=date(2024, 1, 2), unsaved=lambda: None)
        for number in range(40):
            yield Request(f"{self.site}/{number:02}", self.got, priority=number)

    def got(self, response):
        self.state.setdefault("seen", set()).add(response.url)
        yield {
            "priority": response.request.priority,
            "seen": len(self.state["seen"]),
            "year": self.state["day"].year,
        }


class Mourning(Base):
    name = "mourning"

    async def start(self):
        yield Request(self.site + "/")

    def parse(self, response):
        for number in range(100):
            yield Request(f"{self.dead}/{number}", errback=self.failed)
        yield Request(self.site + "/inside", self.inside)

    def failed(self, failure):
        yield {"url": failure.request.url, "error": failure.type.__name__}

    def inside(self, response):
        yield {"headers": dict(response.request.headers.to_unicode_dict())}


class Differing(Base):
    name, allowed_domains = "differing", ["127.88.0.1"]
    custom_settings = {
        "AUTOTHROTTLE_ENABLED": True,
        "AUTOTHROTTLE_START_DELAY": 0.8,
        "REDIRECT_ENABLED": False,
        "DOWNLOADER_MIDDLEWARES": {
            "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
            "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": None,
        },
        "SPIDER_MIDDLEWARES": {"scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": None},
    }

    async def start(self):
        yield Request(self.site + "/start", meta={"bindaddress": ("127.0.0.1", 0)})
        yield Request(self.other)

    def parse(self, response):
        yield {"status": response.status, "repeats": self.crawler.stats.get_value("dupefilter/filtered")}
        if response.status == 302:
            yield Request(self.site + "/stubborn")
            yield Request(self.site + "/private/shut")
            yield Request(self.site + "/a/b" * 20)
            yield Request(self.other, dont_filter=True)
