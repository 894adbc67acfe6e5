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
        return () if isinstance(exception, HttpError) else None
