"""Makes each reply's WARC records, with warcio. They travel with its Visit, and the planner appends them.

A robots.txt or a sitemap has no item, and a page's item may be lost in another pipeline. Those replies
are handed to this pipeline directly, so that every record is made here.
"""

import asyncio
from typing import Any, Self

from scrapy.crawler import Crawler

from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.keys import is_route_key
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.run.items import PageItems
from egor_scrapy.web.http.secret_headers import without_secrets, without_set_cookies
from egor_scrapy.web.warc.write import Capture

UNSTORED = (Reason.NOINDEX, Reason.CONTENT_TYPE)
_SWEEP_SECONDS = 0.2


class StreamPipeline:
    def __init__(self, items: PageItems, *, hides_cookies: bool = False) -> None:
        self._items, self._hides_cookies = items, hides_cookies

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        return cls(run.page_items, hides_cookies=run.options.logs_in)

    def open_spider(self) -> None:
        self._sweeper = asyncio.ensure_future(self._sweep())

    def close_spider(self) -> None:
        self._sweeper.cancel()
        for item in self._items.strays():
            self.finish(item)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for item in self._items.strays():
                self.finish(item)

    def process_item(self, item: Any) -> Any:
        if ticket := self._items.ticket(item):
            self.make_records(ticket)
        return item

    def finish(self, item: Any) -> None:
        """Record and report a page whose item does not come through the pipelines."""
        if ticket := self._items.ticket(item):
            if not ticket.records:
                self.make_records(ticket)
            self._items.settle(item)

    def make_records(self, ticket: Ticket) -> None:
        reply, visit = ticket.reply, ticket.visit
        assert reply is not None
        if self._hides_cookies:
            reply.head = without_set_cookies(reply.head)
            reply.request_head = without_secrets(reply.request_head)
        role = visit.kind.name.lower() if visit.kind is not Kind.PAGE else "sitemap" * visit.is_sitemap
        role, sent = ("script", ticket.task.file) if visit.for_script else (role, None)
        url = ticket.task.url if is_route_key(ticket.task.url) else ticket.url
        time = ticket.sent_at or visit.time
        capture = Capture(
            url, time, visit.depth, reply.address, reply.request_head, role, sent.body if sent else b""
        )
        if visit.reason in UNSTORED:
            outlinks = filter(None, (*visit.links, visit.redirect))
            ticket.records = capture.unstored(visit.reason.label, reply.status, outlinks)
        else:
            ticket.records, visit.digest = capture.stored(
                reply.head,
                reply.payload,
                chunked=reply.chunked,
                truncated=reply.truncated,
                is_whole=reply.payload_is_whole,
            )
            if ticket.rendering is not None:
                conversion, visit.dom_digest = capture.conversion(ticket.rendering.dom)
                ticket.records, visit.dom_length = ticket.records + conversion, len(conversion)


def stream_pipeline_of(crawler: Crawler) -> StreamPipeline:
    pipeline = crawler.get_item_pipeline(StreamPipeline)
    assert pipeline is not None, "the add-on refuses a crawl without it"
    return pipeline
