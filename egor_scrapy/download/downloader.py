"""Scrapy's downloader without its slots, as the scheduler has already paced each request.

It sees all that the downloader middlewares return or raise, so here a ticket is either settled or
passed on to the spider, whatever they do.
"""

import asyncio
import logging
import time
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.core.downloader import Downloader as ScrapyDownloader
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from egor_scrapy.download.callbacks import keeps_redirect, marking_errback, will_retry
from egor_scrapy.fetcher.fetcher import NotAsked
from egor_scrapy.fetcher.recorder import record, record_robots
from egor_scrapy.fetcher.sitemaps import read_sitemap
from egor_scrapy.fetcher.ticket import TICKET, TURN, Ticket, ticket_of
from egor_scrapy.fetcher.visit import note_error, note_reply, stand_in_reply
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import normalize
from egor_scrapy.run.run import run_of
from egor_scrapy.scrapy_internals import as_exception, is_panic

logger = logging.getLogger(__name__)

_MOST_REPLACEMENTS = 10


def _no_output(response: Response, **_: Any) -> None:
    """The callback for a reply that the spider has no use for."""


def _is_stray_cancellation(error: BaseException) -> bool:
    """Whether a middleware awaited something that was cancelled, while nobody cancelled this download."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and not (task and task.cancelling())


class Downloader(ScrapyDownloader):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._run = run_of(crawler)
        self._fetcher = self._run.fetcher

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active) - self._fetcher.waiting_inside

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        return deferred_from_coro(self._fetch(request))

    async def _fetch(self, request: Request) -> Response | Request:
        try:
            if ticket := ticket_of(request):
                return await self._fetch_for(ticket, request)
            request.meta.pop(TICKET, None)  # it may have come along in a copy of another's meta
            return await self.middleware.download_async(self._download_in_turn, request)
        finally:
            self.active.remove(request)

    async def _fetch_for(self, ticket: Ticket, request: Request) -> Response:
        ticket.visit.requested = False
        try:
            response = await self._through_middlewares(ticket, request)
        except Exception as error:
            self._fail(ticket, request, error)
            if request.errback is not None or ticket.visit.reason is Reason.INTERNAL_ERROR:
                raise
            raise IgnoreRequest from None  # it is on record, and Scrapy would log a traceback
        self._fetcher.end_turn(ticket)
        visit = ticket.visit
        visit.time = visit.time or time.time()
        if ticket.reply is None or ticket.reply.status != response.status:
            ticket.reply = stand_in_reply(response)
            visit.note_status(response.status)
        response.request = request
        if ticket.kind is Kind.ROBOTS:
            request.callback = _no_output
            record_robots(ticket, response)
            self._fetcher.settle(ticket, response.body)
        elif ticket.task.role and read_sitemap(ticket, response, self._run.form, self._run.options.types):
            request.callback = _no_output
            record(ticket)
            self._fetcher.settle(ticket)
        elif (
            ticket.reply.skipped
            or (
                300 <= response.status < 400
                and not keeps_redirect(request, self.crawler.spider, visit.status)
            )
            or will_retry(ticket, request)
        ):
            request.callback, request.errback = _no_output, None
        return response

    async def _through_middlewares(self, ticket: Ticket, request: Request) -> Response:
        """A request that a middleware returns stands in for the one that it was given."""
        for _ in range(_MOST_REPLACEMENTS):
            try:
                result = await self.middleware.download_async(self._download_in_turn, request)
            except BaseException as error:
                if is_panic(error) or _is_stray_cancellation(error):
                    raise as_exception(error) from error
                raise
            if isinstance(result, Response):
                return result
            request = result
            request.meta[TICKET] = ticket
        raise IgnoreRequest(f"the middlewares replaced the request {_MOST_REPLACEMENTS} times over")

    def _fail(self, ticket: Ticket, request: Request, error: Exception) -> None:
        note_error(ticket.visit, error)
        if self._run.aborted or (self._fetcher.stopped and isinstance(error, NotAsked)):
            self._fetcher.abandon(ticket)
            request.errback = None
            return
        request.errback = None if will_retry(ticket, request) else marking_errback(ticket, request)
        logger.debug("%s: %s", ticket.url, ticket.visit.detail)
        # The rules of a robots.txt hold even if a middleware has no use for its reply.
        self._fetcher.settle(ticket, ticket.reply.body if ticket.reply else b"")

    async def _download_in_turn(self, request: Request) -> Response:
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is not None and ticket.has_turn and request.url == ticket.url:
            return await self._send(request, ticket)
        if ticket is not None:
            self._fetcher.end_turn(ticket)
        if (url := normalize(request.url)) is None:
            raise IgnoreRequest("only http and https URLs are fetched")
        turn = await self._fetcher.wait_for_turn(url, request.meta.get("depth", 0))
        try:
            return await self._send(request, turn)
        finally:
            if ticket is not None:
                ticket.reply, ticket.sent_at, ticket.visit.requested = turn.reply, turn.sent_at, True
                if turn.reply is not None:
                    ticket.visit.type = turn.visit.type
                    note_reply(ticket.visit, turn.reply)
            self._fetcher.settle(turn)

    async def _send(self, request: Request, turn: Ticket) -> Response:
        send, spider = self.signals.send_catch_log, self.crawler.spider
        request.meta[TURN] = turn
        turn.on_wire, turn.visit.requested, turn.sent_at = True, True, time.time()
        send(signals.request_reached_downloader, request=request, spider=spider)
        try:
            response = await self.handlers.download_request_async(request)
            turn.reply = turn.reply or stand_in_reply(response)
            note_reply(turn.visit, turn.reply)
            send(signals.response_downloaded, response=response, request=request, spider=spider)
        except Exception as error:
            note_error(turn.visit, error)
            raise
        finally:
            self._fetcher.end_turn(turn)
            # By the Visit's own time, so that `time - seconds` is just when the request was sent.
            turn.visit.seconds = max((turn.visit.time or time.time()) - turn.sent_at, 0.0)
            send(signals.request_left_downloader, request=request, spider=spider)
        return response
