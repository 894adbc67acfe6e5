"""Running one crawl to its end in a Scrapy process."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from scrapy.crawler import Crawler, CrawlerProcessBase
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from egor_scrapy.errors import EgorError
from egor_scrapy.extensions.tuning import tune_process

FAULT = object()  # a signal, sent with `error` when a run has ended in a fault
METERED = object()  # a signal, sent with `meter` once the job is open, and before any fetcher starts


class Outcome:
    """Keeps what kept a crawl from starting, or stopped it. Scrapy would only log that."""

    def __init__(self, crawler: Crawler, begin: Callable[[], Awaitable[None]]) -> None:
        self._errors: list[BaseException] = []
        crawler.signals.connect(self._keep_fault, FAULT)
        crawl = begin()
        if isinstance(crawl, Deferred):
            crawl.addErrback(self._keep_failure)
        elif isinstance(crawl, asyncio.Future):
            crawl.add_done_callback(self._keep_error)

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


def crawl_to_end(process: CrawlerProcessBase, crawler: Crawler, arguments: dict[str, Any]) -> None:
    outcome = Outcome(crawler, lambda: process.crawl(crawler, **arguments))
    tune_process()
    process.start()
    outcome.raise_error()
