"""Reports a page's Visit to the planner."""

from typing import Any

from egor_scrapy.pipelines.base import PagePipeline


class VisitPipeline(PagePipeline):
    def process_item(self, item: Any) -> Any:
        if self._in_pipelines.ticket(item):
            self._in_pipelines.settle(item)
        return item
