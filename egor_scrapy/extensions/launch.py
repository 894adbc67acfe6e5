"""Running one crawl to its end in a Scrapy process."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler, CrawlerProcessBase
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from egor_scrapy.errors import EgorError
from egor_scrapy.extensions.tuning import tune_process

logger = logging.getLogger(__name__)

FAULT = object()  # a signal, sent with `error` when a run has ended in a fault
METERED = object()  # a signal, sent with `meter` once the job is open, and before any fetcher starts


class Outcome:
    """Keeps what kept a crawl from starting, or stopped it. Scrapy would only log that."""

    def __init__(self, crawler: Crawler, begin: Callable[[], Awaitable[None]]) -> None:
        self._errors: list[BaseException] = []
        crawler.signals.connect(self._keep_fault, FAULT)
        self._is_open = False
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawl = begin()
        if isinstance(crawl, Deferred):
            crawl.addErrback(self._keep_failure)
        elif isinstance(crawl, asyncio.Future):
            crawl.add_done_callback(self._keep_error)

    def _opened(self) -> None:
        self._is_open = True

    def _closed(self) -> None:
        self._is_open = False

    def _keep_fault(self, error: EgorError) -> None:
        self._errors.append(error)

    def _keep_error(self, task: asyncio.Future[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)

    def _keep_failure(self, failure: Failure) -> None:
        self._errors.append(failure.value or RuntimeError())

    def raise_error(self) -> None:
        if self._errors:
            raise self._errors[0]
        if self._is_open:  # at a second signal, Scrapy stops the event loop and returns as if all were done
            logger.info("Stopped at once. The job is safe as last committed: run the same command to go on.")
            raise KeyboardInterrupt


def crawl_to_end(process: CrawlerProcessBase, crawler: Crawler, arguments: dict[str, Any]) -> None:
    outcome = Outcome(crawler, lambda: process.crawl(crawler, **arguments))
    tune_process()
    process.start()
    outcome.raise_error()
