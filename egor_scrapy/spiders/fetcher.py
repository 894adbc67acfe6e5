"""The spider of a fetcher on another machine."""

from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler

from egor_scrapy.errors import BadInput
from egor_scrapy.run.config.table import ARGUMENTS
from egor_scrapy.spiders.egor import EgorSpider


class FetcherSpider(Spider):
    """It waits for a planner, and is then replaced by a copy of the planner's spider."""

    name = "fetcher"

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Any:
        from egor_scrapy.run.redis_fetcher import join  # every crawl loads this module

        if given := [name for name in kwargs if name in ARGUMENTS]:
            raise BadInput(f"A fetcher has no job of its own. Give {given[0]} to the planner.")
        return join(crawler, super().from_crawler(crawler), kwargs, default_spider=EgorSpider)
