"""Scrapy makes two log records for each page, which cost as much whether they are shown or not."""

import logging
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.logformatter import LogFormatter


class PageLogFormatter(LogFormatter):
    """Scrapy logs nothing for None, though its annotations do not say so."""

    def __init__(self, *, shows_pages: bool = True) -> None:
        self.shows_pages = shows_pages

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(shows_pages=crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG))

    def crawled(self, request: Request, response: Response, spider: Spider) -> Any:
        return super().crawled(request, response, spider) if self.shows_pages else None

    def scraped(self, item: Any, response: Any, spider: Spider) -> Any:
        return super().scraped(item, response, spider) if self.shows_pages else None
