"""Every use of something that Scrapy does not document: private names, patches, the engine's own state.

Each has a test in tests/test_scrapy_internals.py, so that a new release of Scrapy is checked in one place.
"""

import argparse
import sys
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import IO, Any

from scrapy import Request, Spider
from scrapy.commands import BaseRunSpiderCommand, ScrapyCommand
from scrapy.core.downloader import Downloader
from scrapy.core.scraper import Scraper
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

Send = Callable[[Request], Coroutine[Any, Any, Response]]
RunCommand = Callable[[ScrapyCommand, list[str], argparse.Namespace], None]


def is_panic(error: BaseException) -> bool:
    """A Rust extension's panic is not an Exception. Scrapy lets it through, and then waits for ever."""
    return type(error).__name__ == "PanicException"


def as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else RuntimeError(f"a library gave up: {error!r}")


def contain_panics(scraper: Scraper) -> None:
    """Scrapy has no hook round a callback or a pipeline, so the methods that call them are wrapped."""
    for owner, name in ((scraper, "call_spider_async"), (scraper.itemproc, "process_item_async")):
        setattr(owner, name, _contained(getattr(owner, name)))


def _contained(call: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def contained(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call(*args, **kwargs)
        except BaseException as error:
            if is_panic(error):
                raise as_exception(error) from error
            raise

    return contained


def engine_is_running(crawler: Crawler) -> bool:
    """False while the spider opens. An engine cannot be stopped before this is true."""
    return crawler.engine.running


def let_engine_stop(crawler: Crawler) -> None:
    """After a signal that came before the engine ran, Scrapy would take it for stopped, and hang."""
    if engine_is_running(crawler):
        crawler.crawling = True


def is_being_scraped(crawler: Crawler, request: object) -> bool:
    """Whether a request's response is with the spider, or an item from it with the pipelines."""
    slot = crawler.engine.scraper.slot
    return slot is not None and request in slot.active


def default_callback_is_parse(spider: Spider) -> bool:
    """In a CrawlSpider, no callback means its rules, and `parse` is a callback like any other."""
    return type(spider)._parse is Spider._parse


class SlotlessDownloader(Downloader):
    """Scrapy's downloader with its slots left out. A subclass says how a request gets to the handler."""

    @property
    def waiting(self) -> int:
        """How many of the requests in hand are not to count against CONCURRENT_REQUESTS."""
        return 0

    async def download(self, request: Request) -> Response | Request:
        return await self.through_middlewares(self.through_handler, request)

    def through_middlewares(self, send: Send, request: Request) -> Awaitable[Response | Request]:
        return self.middleware.download_async(send, request)

    def through_handler(self, request: Request) -> Coroutine[Any, Any, Response]:
        return self.handlers.download_request_async(request)

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active) - self.waiting

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        return deferred_from_coro(self._fetch(request))

    async def _fetch(self, request: Request) -> Response | Request:
        try:
            return await self.download(request)
        finally:
            self.active.remove(request)


def wrap_command_runner(
    wrapper: Callable[[RunCommand, ScrapyCommand, list[str], argparse.Namespace], None],
) -> None:
    """Make the `scrapy` program run its command through `wrapper`. Does nothing in any other program."""
    cmdline: Any = sys.modules.get("scrapy.cmdline")
    if cmdline is not None and not isinstance(cmdline._run_command, partial):
        cmdline._run_command = partial(wrapper, cmdline._run_command)


def wrap_crawl(command: ScrapyCommand, wrapper: Callable[..., None]) -> None:
    """Make a command start its crawl by `wrapper(crawl, crawler, **arguments)`."""
    process: Any = command.crawler_process
    process.crawl = partial(wrapper, process.crawl)


def crawler_for_command(command: BaseRunSpiderCommand, spider_name: str) -> Crawler:
    """Unlike the public `create_crawler`, this warns if -o is given while feed exports are off."""
    return command._create_crawler(spider_name)


class LogPreservingCrawler(Crawler):
    """Scrapy's own replaces the root log handler that the host program's use of Scrapy has installed."""

    def _update_root_log_handler(self) -> None:
        pass


def open_feed_files(exporter: FeedExporter) -> list[IO[bytes]]:
    return [slot.file for slot in exporter.slots if slot.file is not None]


def abandon_feeds(exporter: FeedExporter) -> None:
    """After this the exporter writes nothing more, even when the spider closes."""
    exporter.slots = []
