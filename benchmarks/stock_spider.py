"""Scrapy as it comes, tuned as its guide to broad crawls advises. It stores nothing."""

from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class StockSpider(CrawlSpider):
    name = "stock"
    rules = (Rule(LinkExtractor()),)

    def __init__(self, seeds: str, own_hosts: str = "") -> None:
        """Given with -a: a file of URLs, and whether to keep to their hosts."""
        super().__init__()
        self._seeds = Path(seeds).read_text().split()
        self.allowed_domains = [urlsplit(url).netloc for url in self._seeds if own_hosts]

    async def start(self) -> AsyncIterator[Request]:
        # start_urls skip the duplicate filter, which would fetch each home page twice.
        for url in self._seeds:
            yield Request(url)
