"""Scrapy's feed exports (-O items.jsonl), except that a failed write stops the run and is its result."""

import asyncio
from contextlib import suppress
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter

from egor_scrapy.errors import EgorError
from egor_scrapy.run.signals import FLUSH_FEEDS
from egor_scrapy.scrapy_internals import abandon_feeds, open_feed_files


class StrictFeedExporter(FeedExporter):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._error: OSError | None = None
        crawler.signals.connect(self.flush, FLUSH_FEEDS)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        if self._error is not None:
            return
        try:
            super().item_scraped(item, spider)
        except OSError as error:
            self._give_up(error)

    def flush(self) -> None:
        """Call before the items' page is reported, so that a kill may repeat an item but not lose one."""
        try:
            for file in open_feed_files(self):
                if hasattr(file, "flush"):
                    file.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._error = error
        for file in open_feed_files(self):
            with suppress(OSError):
                file.close()
        abandon_feeds(self)
        self._closing = asyncio.ensure_future(self.crawler.engine.close_spider_async(reason="feed_failed"))

    @property
    def fault(self) -> EgorError | None:
        counted = any(name.startswith("feedexport/failed_count") for name in self.crawler.stats.get_stats())
        if self._error is None and not counted:
            return None
        cause = f": {self._error.strerror or self._error}" if self._error else ""
        return EgorError(
            f"Cannot write the feed of items{cause}. It lacks some pages, but the job has them all. "
            "Make room or name another file, then run the command again."
        )
