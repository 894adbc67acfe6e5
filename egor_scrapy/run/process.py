"""Running one crawl to its end in a Scrapy process."""

import asyncio
import ctypes
import gc
import logging
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler, CrawlerProcessBase
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from egor_scrapy.errors import EgorError
from egor_scrapy.run.signals import FAULT

logger = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # A page leaves a few hundred objects in cycles, and the collector would go over all else each time.
    gc.freeze()
    gc.set_threshold(10_000, 10, 20)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Or glibc gives each page's tree back to the kernel, and faults the next one in.
        mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)
        mallopt(_M_MMAP_THRESHOLD, 2**20)


class CrawlOutcome:
    """Holds the error that stopped a crawl, or its start. Scrapy would only log it."""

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


def _freeze() -> None:
    gc.freeze()


def crawl_to_end(process: CrawlerProcessBase, crawler: Crawler, arguments: dict[str, Any]) -> None:
    outcome = CrawlOutcome(crawler, lambda: process.crawl(crawler, **arguments))
    tune_process()
    crawler.signals.connect(_freeze, signals.engine_started)  # its components have been imported by then
    process.start()
    outcome.raise_error()
