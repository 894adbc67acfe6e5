"""Makes a page's WARC records. They travel with its Visit, and the planner appends them to the stream."""

from typing import Any

from egor_scrapy.fetcher.recorder import record
from egor_scrapy.pipelines.base import PagePipeline


class StreamPipeline(PagePipeline):
    def process_item(self, item: Any) -> Any:
        if ticket := self._in_pipelines.ticket(item):
            record(ticket)
        return item
