"""Scrapy as it comes, tuned as its guide to broad crawls advises. It stores nothing."""

from collections.abc import AsyncIterator
from pathlib import Path

from scrapy import Request
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class StockSpider(CrawlSpider):
    name = "stock"
    seeds: str  # a file of URLs, given with -a
    rules = (Rule(LinkExtractor()),)

    async def start(self) -> AsyncIterator[Request]:
        # start_urls skip the duplicate filter, which would fetch each home page twice.
        for url in Path(self.seeds).read_text().split():
            yield Request(url)
