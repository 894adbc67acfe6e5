"""Keeps error replies from callbacks as Scrapy does, but with no line in the log: each has its Visit."""

from collections.abc import Iterable
from typing import Any

from scrapy import Spider
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware


class QuietHttpErrorMiddleware(HttpErrorMiddleware):
    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> Iterable[Any] | None:
        if not isinstance(exception, HttpError):
            return None
        self.crawler.stats.inc_value("httperror/response_ignored_count")
        self.crawler.stats.inc_value(f"httperror/response_ignored_status_count/{response.status}")
        return ()
