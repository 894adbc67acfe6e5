"""Running one crawl to its end in a Scrapy process."""

import asyncio
from typing import Any

from scrapy.crawler import Crawler, CrawlerProcessBase
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from egor_scrapy.extensions.feeds import StrictFeedExporter
from egor_scrapy.extensions.run import Run
from egor_scrapy.extensions.tuning import tune_process


def crawl_to_end(process: CrawlerProcessBase, crawler: Crawler, arguments: dict[str, Any]) -> None:
    """Raises what kept the crawl from starting, or stopped it. Scrapy would only log that."""
    errors: list[BaseException] = []

    def keep_error(task: asyncio.Future[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            errors.append(error)

    def keep_failure(failure: Failure) -> None:
        errors.append(failure.value or RuntimeError())

    crawl = process.crawl(crawler, **arguments)
    if isinstance(crawl, Deferred):
        crawl.addErrback(keep_failure)
    elif isinstance(crawl, asyncio.Future):
        crawl.add_done_callback(keep_error)
    tune_process()
    process.start()
    if errors:
        raise errors[0]
    if (run := crawler.get_extension(Run)) and run.carrier.fault:
        raise run.carrier.fault
    if (feeds := crawler.get_extension(StrictFeedExporter)) and (fault := feeds.fault):
        raise fault
