"""Each test runs a stock Scrapy crawl or command, and fails if Scrapy changes what we depend on."""

import argparse
import asyncio
import logging
from types import SimpleNamespace

import pytest
import scrapy.cmdline
from scrapy import Request, Spider, signals
from scrapy.commands.crawl import Command
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Headers
from scrapy.settings import Settings
from scrapy.spiders import CrawlSpider
from scrapy.utils import log
from scrapy.utils.reactor import is_reactor_installed

from egor_scrapy import scrapy_internals as internals
from egor_scrapy.scrapy_internals import add_late_middlewares, contain_panics


class PanicException(BaseException):
    pass


class OnePage(Spider):
    name = "one"

    async def start(self):
        yield Request("data:,page")

    def parse(self, response):
        return {"text": response.text}


def stock_settings(**given):
    off = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "TWISTED_REACTOR": None}
    return Settings({"TWISTED_REACTOR_ENABLED": is_reactor_installed(), **off, **given})


def crawl(spider=OnePage, settings=None, **handlers):
    """Each keyword is the name of a signal. Its function is called with the crawler."""
    crawler = Crawler(spider, stock_settings(**settings or {}))
    receivers = {name: lambda handler=handler: handler(crawler) for name, handler in handlers.items()}
    for name, receiver in receivers.items():
        crawler.signals.connect(receiver, getattr(signals, name))
    asyncio.run(asyncio.wait_for(crawler.crawl_async(), 20))
    return crawler


def test_a_panic_in_a_callback_is_an_ordinary_spider_error():
    class Panics(OnePage):
        def parse(self, response):
            raise PanicException

    stats = crawl(Panics, spider_opened=contain_panics).stats
    assert stats.get_value("spider_exceptions/RuntimeError") == 1


def test_a_panic_in_a_pipeline_is_an_ordinary_item_error():
    class Panics:
        def process_item(self, item):
            raise PanicException

    errors = []
    crawl(settings={"ITEM_PIPELINES": {Panics: 1}}, spider_opened=contain_panics, item_error=errors.append)
    assert len(errors) == 1


def test_the_engine_runs_only_after_the_spider_has_opened():
    seen = []

    def note(crawler):
        seen.append(internals.engine_is_running(crawler))

    crawl(spider_opened=note, item_scraped=note)
    assert seen == [False, True]


def test_an_engine_that_was_told_to_stop_before_it_ran_can_still_be_stopped():
    class Endless(OnePage):
        def parse(self, response):
            yield Request(response.url, dont_filter=True)

    async def stop_twice(crawler):
        crawling = asyncio.ensure_future(crawler.crawl_async())
        while not internals.is_crawling(crawler) or not internals.engine_is_running(crawler):
            await asyncio.sleep(0.001)
        crawler.crawling = False  # as a stop before the engine ran leaves it
        await crawler.stop_async()
        assert internals.engine_is_running(crawler), "Scrapy no longer needs let_engine_stop"
        internals.let_engine_stop(crawler)
        await crawler.stop_async()
        assert not internals.is_crawling(crawler)
        await crawling

    asyncio.run(asyncio.wait_for(stop_twice(Crawler(Endless, stock_settings())), 20))


def test_a_request_is_being_scraped_until_its_items_have_left_the_pipelines():
    request, seen = Request("data:,page"), []

    class Known(OnePage):
        async def start(self):
            yield request

    def note(crawler):
        seen.append(internals.is_being_scraped(crawler, request))

    crawl(Known, request_reached_downloader=note, item_scraped=note, spider_idle=note)
    assert seen == [False, True, False]


def test_a_stock_middleware_can_be_called_by_hand():
    class OneSite(OnePage):
        allowed_domains = ("example.org",)

    crawler = crawl(OneSite)
    offsite = internals.without_signals(OffsiteMiddleware(crawler.stats), crawler)
    offsite.process_request(Request("http://example.org/"))
    with pytest.raises(IgnoreRequest):
        offsite.process_request(Request("http://example.com/"))


def test_the_default_callback_is_parse_except_in_a_crawl_spider():
    assert internals.default_callback_is_parse(OnePage())
    assert not internals.default_callback_is_parse(CrawlSpider("rules"))


def test_our_downloader_goes_through_middlewares_and_handlers_and_past_the_slots():
    seen = []

    class Notes:
        def process_request(self, request):
            seen.append(crawlers[0].engine.downloader.needs_backout())

    crawlers, in_a_slot = [], []
    settings = {
        "DOWNLOADER": internals.SlotlessDownloader,
        "DOWNLOADER_MIDDLEWARES": {Notes: 1},
        "CONCURRENT_REQUESTS": 1,
    }
    crawler = crawl(
        settings=settings, spider_opened=crawlers.append, request_reached_downloader=in_a_slot.append
    )
    assert (seen, in_a_slot, crawler.stats.get_value("item_scraped_count")) == ([True], [], 1)


def take_shortcuts(crawler):
    internals.RequestTasks(crawler, take_interim=pytest.fail).install()
    internals.QuickSignals(crawler).install()


class Eventful(Spider):
    name = "eventful"

    async def start(self):
        for name in ("items", "ignored", "replaced", "raises", "recovers"):
            yield Request(f"data:,{name}", errback=lambda failure: [{"text": failure.type.__name__}])

    def parse(self, response):
        yield {"text": response.text}
        if response.text == "raises":
            raise KeyError
        if response.text == "recovers":
            raise IndexError
        if response.text == "items":
            yield from ({"text": "dropped"}, None, {"text": "faulty"}, Request("data:,linked"))


class Meddles:
    def process_request(self, request):
        if request.url == "data:,ignored":
            raise IgnoreRequest
        return Request("data:,other") if request.url == "data:,replaced" else None

    def process_spider_exception(self, response, exception):
        return [{"text": "recovered"}] if isinstance(exception, IndexError) else None

    def process_item(self, item):
        if error := {"dropped": DropItem, "faulty": ValueError}.get(item["text"]):
            raise error("no")
        return item


def eventful_crawl(caplog, prepare):
    events = []

    def note(signal, request=None, response=None, item=None):
        events.append((names[signal], repr(request), repr(response), repr(item)))

    async def note_later(item):
        await asyncio.sleep(0.01)
        events.append(("later", str(item)))

    def fail():
        raise ZeroDivisionError

    def opened(crawler):
        prepare(crawler)
        for signal in names:
            crawler.signals.connect(note, signal)
        for receiver in (fail, note_later):
            crawler.signals.connect(receiver, signals.item_scraped)

    names = {
        getattr(signals, name): name
        for name in dir(signals)
        if name.startswith(("item_", "request_", "response_", "spider_error"))
    }
    settings = {"DOWNLOADER": internals.SlotlessDownloader, "CONCURRENT_ITEMS": 1}
    settings |= {"DOWNLOADER_MIDDLEWARES": {Meddles: 1}, "ITEM_PIPELINES": {Meddles: 1}}
    settings |= {"SPIDER_MIDDLEWARES": {Meddles: 750}, "WARN_ON_GENERATOR_RETURN_VALUE": False}
    caplog.clear()
    with caplog.at_level(logging.DEBUG, "scrapy.core"):
        stats = crawl(Eventful, settings, spider_opened=opened).stats.get_stats()
    lines = [r.getMessage()[:28] for r in caplog.records if r.levelname != "INFO" and "scrapy.c" in r.name]
    errors = [record.exc_info[0].__name__ for record in caplog.records if record.exc_info]
    counts = {name: n for name, n in stats.items() if name.startswith(("item_", "response_", "spider_"))}
    return sorted(events), sorted(lines), sorted(errors), counts


def test_the_shortcuts_give_the_same_signals_log_and_stats_as_scrapy(caplog):
    stock = eventful_crawl(caplog, lambda crawler: None)
    assert eventful_crawl(caplog, take_shortcuts) == stock
    assert stock[3]["item_scraped_count"] == 7
    assert set(stock[2]) == {"KeyError", "ValueError", "ZeroDivisionError"}


def test_signals_that_nothing_else_receives_are_counted_and_not_sent(monkeypatch):
    sent, send = [], scrapy.utils.signal.getAllReceivers
    monkeypatch.setattr(
        scrapy.utils.signal,
        "getAllReceivers",
        lambda sender, signal: sent.append(signal) or send(sender, signal),
    )
    settings = {"DOWNLOADER": internals.SlotlessDownloader}
    stats = crawl(settings=settings, spider_opened=take_shortcuts).stats.get_stats()
    assert (stats["response_received_count"], stats["item_scraped_count"]) == (1, 1)
    assert signals.spider_closed in sent
    assert signals.item_scraped not in sent


def test_with_the_shortcuts_one_task_carries_a_request_to_its_item():
    tasks = []

    class Notes:
        def process_request(self, request):
            tasks.append(asyncio.current_task())

        def process_item(self, item):
            tasks.append(asyncio.current_task())
            return item

    settings = {"DOWNLOADER": internals.SlotlessDownloader, "CONCURRENT_ITEMS": 1}
    settings |= {"DOWNLOADER_MIDDLEWARES": {Notes: 1}, "ITEM_PIPELINES": {Notes: 1}}
    crawl(settings=settings, spider_opened=take_shortcuts)
    assert tasks == [tasks[0]] * 2


def test_our_response_headers_are_those_that_scrapy_would_make():
    given = {b"set-cookie": [b"a=1", b"b=2"], b"x-3d": [b""]}
    made = internals.response_headers(given)
    assert dict(made) == dict(Headers(given))
    made.appendlist("Set-Cookie", "c=3")
    assert (made["set-cookie"], given[b"set-cookie"]) == (b"c=3", [b"a=1", b"b=2"])


def test_the_scrapy_program_runs_its_command_through_our_wrapper_once(monkeypatch, capsys):
    monkeypatch.setattr(scrapy.cmdline, "_run_command", scrapy.cmdline._run_command)  # restored afterwards
    seen = []

    def wrapper(run, command, args, opts):
        seen.append(type(command).__module__)
        run(command, args, opts)

    internals.wrap_command_runner(wrapper)
    internals.wrap_command_runner(wrapper)
    with pytest.raises(SystemExit):
        scrapy.cmdline.execute(["scrapy", "version"], stock_settings())
    assert seen == ["scrapy.commands.version"]
    assert scrapy.__version__ in capsys.readouterr().out


@pytest.fixture
def crawl_command():
    command = Command()
    command.settings = stock_settings()
    command.crawler_process = SimpleNamespace(
        create_crawler=lambda name: Crawler({"one": OnePage}[name], command.settings),
        crawl=lambda crawler, **arguments: (crawler.spidercls, arguments),
        start=lambda: None,
        bootstrap_failed=False,
    )
    return command


def test_scrapy_crawl_starts_its_crawl_through_our_wrapper(crawl_command):
    seen = []
    internals.wrap_crawl(crawl_command, lambda crawl, crawler, **given: seen.append(crawl(crawler, **given)))
    crawl_command.run(["one"], argparse.Namespace(spargs={"depth": "2"}))
    assert seen == [(OnePage, {"depth": "2"})]


def test_a_command_makes_a_crawler_from_a_spiders_name(crawl_command):
    assert internals.crawler_for_command(crawl_command, "one").spidercls is OnePage


@pytest.mark.parametrize(("kind", "is_kept"), [(Crawler, False), (internals.LogPreservingCrawler, True)])
def test_only_our_crawler_keeps_the_root_log_handler(monkeypatch, kind, is_kept):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    monkeypatch.setattr(log, "_scrapy_root_handler", None)
    log.install_scrapy_root_handler(stock_settings())
    before = log.get_scrapy_root_handler()
    kind(OnePage, stock_settings())
    assert (log.get_scrapy_root_handler() is before) == is_kept


def test_a_feed_can_be_flushed_and_abandoned(tmp_path):
    feed = tmp_path / "items.json"

    def abandon(crawler):
        exporter = crawler.get_extension(FeedExporter)
        for file in internals.open_feed_files(exporter):
            file.close()
        internals.abandon_feeds(exporter)

    stats = crawl(settings={"FEEDS": {str(feed): {"format": "json"}}}, spider_idle=abandon).stats
    assert feed.read_text().split() == ["[", '{"text":', '"page"}']  # Scrapy would have added "]"
    assert not any(name.startswith("feedexport/") for name in stats.get_stats())


def test_a_component_can_learn_the_spiders_arguments_and_who_listens():
    seen = {}

    class Asking:
        @classmethod
        def from_crawler(cls, crawler):
            seen["given"] = internals.given_arguments(crawler)
            both = signals.spider_closed, signals.robots_parsed
            seen["heard"] = [internals.has_receiver(crawler, each) for each in both]
            internals.replace_stat_reader(crawler.stats, str.upper)
            seen["stat"] = crawler.stats.get_value("a")
            raise LookupError("that is all")

    with pytest.raises(LookupError):
        asyncio.run(Crawler(OnePage, stock_settings(EXTENSIONS={Asking: 1})).crawl_async(colour=7))
    assert seen == {"given": {"colour": 7}, "heard": [True, False], "stat": "A"}


def test_a_middleware_that_was_not_configured_can_join_late_in_its_place():
    class First:
        def process_request(self, request): ...

    class Late(First): ...

    class Last(First): ...

    chain = {First: 1, Late: 2, Last: 3}
    crawler = Crawler(Spider, {"DOWNLOADER_MIDDLEWARES": chain, "DOWNLOADER_MIDDLEWARES_BASE": {}})
    first, last = First(), Last()
    downloader = SimpleNamespace(middleware=DownloaderMiddlewareManager(first, last, crawler=crawler))
    crawler.engine = SimpleNamespace(downloader=downloader)
    add_late_middlewares(crawler, lambda kind: kind is Late)
    before, late, after = (method.__self__ for method in downloader.middleware.methods["process_request"])
    assert (before, type(late), after) == (first, Late, last)
