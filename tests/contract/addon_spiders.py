"""Spiders as the manuals of four add-ons write them. Importing this needs .venv/addons on the path."""

# ruff: noqa: RUF012
from scrapy import Request
from scrapy_playwright.page import PageMethod
from spidermon import Monitor, MonitorSuite
from spidermon.contrib.scrapy.monitors import (
    ErrorCountMonitor,
    FinishReasonMonitor,
    ItemCountMonitor,
    UnwantedHTTPCodesMonitor,
)
from web_poet import HttpClient, HttpResponse, WebPage, field

from tests.contract.spiders import Base

_HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


class Browsing(Base):
    name = "playwright"
    custom_settings = {"DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER}}

    async def start(self):
        yield Request(self.site + "/", meta={"playwright": True})

    def parse(self, response):
        yield {"made": response.css("#made::text").get()}
        steps = [PageMethod("click", "button"), PageMethod("evaluate", "6 * 7")]
        meta = {"playwright": True, "playwright_include_page": True, "playwright_page_methods": steps}
        yield response.follow("/next", self.clicked, meta=meta)

    async def clicked(self, response):
        page = response.meta["playwright_page"]
        yield {"title": await page.title(), "result": response.meta["playwright_page_methods"][1].result}
        await page.close()


class Book(WebPage):
    def __init__(self, response: HttpResponse, http: HttpClient):
        self.response, self.http = response, http

    @field
    def name(self):
        return self.css("h1::text").get()

    @field
    async def price(self):
        return (await self.http.get(self.url + "/price")).text


class Counted(Monitor):
    def test_requests_are_counted(self):
        assert self.data.stats["downloader/request_method_count/GET"] >= 3


class Suite(MonitorSuite):
    monitors = [Counted, ErrorCountMonitor, FinishReasonMonitor, ItemCountMonitor, UnwantedHTTPCodesMonitor]

    def on_monitors_finished(self, result):
        counts = {"run": len(result.monitor_results), "passed": len(result.monitors_passed_results)}
        print("monitors:", counts)


class Books(Base):
    """With scrapy-poet and spidermon."""

    name = "books"
    custom_settings = {
        "ADDONS": {"scrapy_poet.Addon": 300},
        "EXTENSIONS": {"spidermon.contrib.scrapy.extensions.Spidermon": 500},
        "ITEM_PIPELINES": {"spidermon.contrib.scrapy.pipelines.ItemValidationPipeline": 800},
        "SPIDERMON_ENABLED": True,
        "SPIDERMON_SPIDER_CLOSE_MONITORS": [f"{__name__}.Suite"],
        "SPIDERMON_MIN_ITEMS": 2,
        "SPIDERMON_MAX_ERRORS": 0,
        "SPIDERMON_VALIDATION_SCHEMAS": ["schema.json"],
        "SPIDERMON_VALIDATION_DROP_ITEMS_WITH_ERRORS": True,
    }

    async def start(self):
        yield Request(self.site + "/")

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.book)

    async def book(self, response, page: Book):
        yield await page.to_item()


class Proxied(Base):
    name = "proxied"
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {
            "rotating_proxies.middlewares.RotatingProxyMiddleware": 610,
            "rotating_proxies.middlewares.BanDetectionMiddleware": 620,
        }
    }

    async def start(self):
        for number in range(30):
            yield Request(f"{self.site}/{number}")

    def parse(self, response):
        yield {"url": response.url, "proxy": response.meta["proxy"]}
