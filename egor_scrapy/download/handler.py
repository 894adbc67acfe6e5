"""Scrapy's download handler for http and https: it sends the fetcher's query through Egor's client."""

from typing import Any

from scrapy import Request, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Response
from twisted.python.failure import Failure

from egor_scrapy.download.translate import response_of, spider_response_of
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.run.saved_requests import TICKET, TURN
from egor_scrapy.run.spider import JobSpider
from egor_scrapy.scrapy_internals import has_receiver, response_headers
from egor_scrapy.web.http.messages import HeaderMap

STOPPED = "download_stopped"  # in Response.flags


class _Signals:
    """Tells the receivers of a reply as it arrives. Any of them may stop it."""

    def __init__(self, crawler: Crawler, request: Request, *, max_size: int) -> None:
        """A reply that says it is over `max_size` is not read. 0 is no limit."""
        self._crawler, self._request, self._max_size = crawler, request, max_size
        self.stop: StopDownload | None = None
        self.certificate: bytes | None = None

    def on_head(self, headers: HeaderMap, length: int | None) -> bool:
        length = -1 if length is None else length
        goes_on = self._send(signals.headers_received, headers=response_headers(headers), body_length=length)
        return goes_on and not 0 < self._max_size < length

    def on_bytes(self, data: bytes) -> bool:
        return self._send(signals.bytes_received, data=data)

    def _send(self, signal: object, **named: Any) -> bool:
        crawler = self._crawler
        answers = crawler.signals.send_catch_log(
            signal, request=self._request, spider=crawler.spider, **named
        )
        for _, answer in answers:
            if isinstance(answer, Failure) and isinstance(answer.value, StopDownload):
                self.stop = answer.value
        return self.stop is None


class HttpHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._client = run_of(crawler).client
        self._is_foreign = self._watches = not isinstance(crawler.spider, JobSpider)
        crawler.signals.connect(self._look_for_receivers, signals.engine_started)

    def _look_for_receivers(self) -> None:
        heard = (
            has_receiver(self.crawler, each) for each in (signals.headers_received, signals.bytes_received)
        )
        self._watches |= any(heard)

    async def download_request(self, request: Request) -> Response:
        turn: Ticket = request.meta[TURN]
        assert turn.query is not None
        watcher = None
        if self._watches:
            needs_whole = self._is_foreign and request.meta.get(TICKET, turn).kind is not Kind.ROBOTS
            watcher = turn.query.watcher = _Signals(
                self.crawler, request, max_size=turn.query.max_size * needs_whole
            )
        reply = turn.reply = await self._client.fetch(turn.query)
        request.meta["download_latency"] = reply.latency
        if watcher is None:
            return response_of(request, turn.url, reply)
        if self._is_foreign:
            url = request.url.partition("#")[0]
            response = spider_response_of(request, url, reply, watcher.certificate)
        else:
            response = response_of(request, turn.url, reply)
        if watcher.stop is not None:
            response.flags[:] = [STOPPED]
            if watcher.stop.fail:
                watcher.stop.response, turn.reply = response, None
                raise watcher.stop
        return response
