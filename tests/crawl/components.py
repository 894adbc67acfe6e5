"""Scrapy components that misbehave on the paths that name the fault."""

import asyncio
from dataclasses import asdict
from urllib.parse import urljoin

from scrapy import Request
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import HtmlResponse

from egor_scrapy.pipelines.stream import StreamPipeline
from egor_scrapy.spiders.egor import EgorSpider


class MarkingStreams(StreamPipeline):
    def make_records(self, ticket):
        ticket.reply.payload += b"<!-- marked -->"
        super().make_records(ticket)


class PanicException(BaseException):
    """What a Rust extension raises."""


def misbehave(url, place):
    for name, error in {"raises": ValueError, "panics": PanicException, "ignores": IgnoreRequest}.items():
        if url.endswith(f"/{place}-{name}"):
            raise error(f"{place} {name}")


class Middleware:
    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_request(self, request):
        misbehave(request.url, "request")
        base, _, path = request.url.rpartition("/")
        if path == "request-answered":
            return HtmlResponse(request.url, body=b'<a href="/from-answer">x</a>')
        if path == "request-replaced":
            return request.replace(url=f"{base}/stand-in")
        if path == "request-replaced-for-ever":
            return request.copy()
        if path == "request-asks-first":
            await self.crawler.engine.download_async(Request(f"{base}/token"))
        if path == "request-asks-in-vain":
            await self.crawler.engine.download_async(Request(f"{base}/shut"))
        if path == "request-cancelled":
            raise asyncio.CancelledError
        return None

    def process_response(self, request, response):
        misbehave(request.url, "response")
        if response.headers.get("Content-Type") == b"text/plain":
            raise IgnoreRequest("only pages are wanted")
        if request.url.endswith("/response-replaced"):
            return response.replace(body=b'<a href="/from-new-body">x</a>')
        if request.url.endswith("/response-retried") and not request.meta.get("again"):
            return request.replace(meta=request.meta | {"again": True})
        return response


class Retries:
    """Asks for everything twice, as a proxy rotator may, and needs a token before it lets anything by."""

    def __init__(self, crawler):
        self.crawler, self.has_token = crawler, False

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_request(self, request):
        if not self.has_token:
            self.has_token = True
            await self.crawler.engine.download_async(
                Request(urljoin(request.url, "/token"), meta={"again": 1})
            )

    def process_response(self, request, response):
        return response if "again" in request.meta else request.replace(meta=request.meta | {"again": 1})


class Pipeline:
    def process_item(self, item):
        misbehave(item.url, "item")
        if item.url.endswith("/item-dropped"):
            raise DropItem("not wanted")
        return asdict(item) if item.url.endswith("/item-replaced") else item


class Spider(EgorSpider):
    def links(self, response):
        misbehave(response.url, "links")
        return super().links(response)

    def _parse(self, response):
        """Scrapy's way to `parse`. A spider that overrode that would send no page items to the pipelines."""
        misbehave(response.url, "callback")
        return self._output(response)

    def _output(self, response):
        misbehave(response.url, "generator")
        yield from ()
