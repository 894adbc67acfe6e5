"""Scrapy's download handler for http and https: it sends the fetcher's query through Egor's client."""

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Response

from egor_scrapy.download.translate import response_of
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.run.saved_requests import TURN


class HttpHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._client = run_of(crawler).client

    async def download_request(self, request: Request) -> Response:
        turn: Ticket = request.meta[TURN]
        assert turn.query is not None
        reply = turn.reply = await self._client.fetch(turn.query)
        request.meta["download_latency"] = reply.latency
        return response_of(request, turn.url, reply)
