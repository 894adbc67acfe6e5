"""A callback's Requests go to the planner with their page, and never pass the engine. This does its part."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure


class DepthMarker:
    """In the place of Scrapy's DepthMiddleware, so that other middlewares see each Request's depth."""

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        async for output in result:
            if isinstance(output, Request):
                output.meta["depth"] = response.meta.get("depth", 0) + 1
            yield output


class SchedulingMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        async for output in result:
            if not isinstance(output, Request) or self._is_scheduled(output, response):
                yield output

    def _is_scheduled(self, request: Request, response: Response) -> bool:
        crawler = self._crawler
        request.meta.setdefault("depth", response.meta.get("depth", 0) + 1)  # a middleware may have made it
        answers = crawler.signals.send_catch_log(
            signals.request_scheduled, request=request, spider=crawler.spider, dont_log=IgnoreRequest
        )
        return not any(
            isinstance(each, Failure) and isinstance(each.value, IgnoreRequest) for _, each in answers
        )
