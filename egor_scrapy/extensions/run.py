"""Makes the crawl's Run, and reports a fault that ends it.

It is an extension because Scrapy builds those first, and an error there ends the crawl cleanly.
"""

import logging
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler

from egor_scrapy.addon import Addon
from egor_scrapy.errors import EgorError
from egor_scrapy.extensions.feeds import StrictFeedExporter
from egor_scrapy.run.run import Run
from egor_scrapy.run.signals import FAULT, RUN_MADE
from egor_scrapy.scrapy_internals import running_command

logger = logging.getLogger(__name__)


class RunExtension:
    def __init__(self, crawler: Crawler, run: Run) -> None:
        self._crawler, self.run = crawler, run
        crawler.signals.connect(self._report_fault, signals.spider_closed)
        crawler.signals.connect(self._report_feed_fault, signals.engine_stopped)  # feeds close last

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = crawler.get_addon(Addon)
        assert addon is not None, "the add-on enables this extension"
        run = Run(crawler, addon.config)
        crawler.signals.send_catch_log(RUN_MADE, run=run)
        return cls(crawler, run)

    def _report_fault(self) -> None:
        self._report(self.run.fault)

    def _report_feed_fault(self) -> None:
        feeds = self._crawler.get_extension(StrictFeedExporter)
        self._report(feeds.fault if feeds else None)

    def _report(self, fault: EgorError | None) -> None:
        if fault and not self._crawler.signals.send_catch_log(FAULT, error=fault):
            logger.error("%s", fault)  # nothing else will say it
            if command := running_command():  # the add-on came with the spider, too late to wrap it
                command.exitcode = fault.exit_code


def run_of(crawler: Crawler) -> Run:
    """For a component's `from_crawler`."""
    extension = crawler.get_extension(RunExtension)
    assert extension is not None, "the add-on enables it"
    return extension.run
