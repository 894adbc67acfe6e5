"""Reports a page's Visit to the planner."""

from typing import Any, Self

from scrapy.crawler import Crawler

from egor_scrapy.extensions.run import run_of
from egor_scrapy.run.items import PageItems


class VisitPipeline:
    def __init__(self, items: PageItems) -> None:
        self._items = items

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler).page_items)

    def process_item(self, item: Any) -> Any:
        ticket = self._items.ticket(item)
        if ticket and ticket.records:  # if this pipeline comes first, the stream pipeline reports the page
            self._items.settle(item)
        return item
