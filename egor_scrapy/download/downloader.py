"""Scrapy's downloader without its slots, as the scheduler has already paced each request.

It sees all that the downloader middlewares return or raise, so here a ticket is either settled or
passed on to the spider, whatever they do.
"""

import logging
from contextvars import ContextVar
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from scrapy.utils.misc import load_object
from twisted.internet.defer import Deferred

from egor_scrapy.download import other_handlers
from egor_scrapy.download.callbacks import keeps_redirect, mark_source, marking_errback, will_retry
from egor_scrapy.download.failures import failure_of, refusal_error, scrapy_error
from egor_scrapy.download.handler import HttpHandler
from egor_scrapy.download.translate import (
    headers_of,
    page_of,
    parts_of,
    ticket_of,
)
from egor_scrapy.extensions.local import LocalRequests, is_local
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.respelling import Respelling
from egor_scrapy.fetcher.sitemaps import read_sitemap
from egor_scrapy.fetcher.ticket import NotRequested, Ticket
from egor_scrapy.fetcher.visit import (
    note_error,
    note_if_unconfirmed,
    note_made_reply,
    note_reply,
    note_robots_redirect,
)
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.pipelines.stream import stream_pipeline_of
from egor_scrapy.rules.content_types import is_pdf, media_type
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import as_written, normalize
from egor_scrapy.run.saved_requests import TICKET, TURN
from egor_scrapy.run.spider import JobSpider
from egor_scrapy.scrapy_internals import (
    INTERIM,
    SETTLED,
    SlotlessDownloader,
    as_exception,
    is_panic,
    is_stray_cancellation,
)
from egor_scrapy.web.http.messages import DownloadFailed, DownloadStopped

if TYPE_CHECKING:
    from egor_scrapy.download.direct import DirectDownloads
    from egor_scrapy.download.spider_requests import SpiderRequests

logger = logging.getLogger(__name__)

_MOST_REPLACEMENTS = 10  # beyond RETRY_TIMES
# The ticket that is in the middlewares. A request that one of them makes for itself inherits this.
_in_middlewares: ContextVar[Ticket | None] = ContextVar("in_middlewares", default=None)


def _no_output(response: Response, **_: Any) -> None:
    """The callback for a reply that the spider has no use for."""


class Downloader(SlotlessDownloader):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        run = run_of(crawler)
        self._fetcher, self._queries, self._may_send = run.fetcher, run.queries, run.may_send
        self._form, self._types, self._parser = run.form, run.options.types, run.parser
        self._renderer, self._is_foreign = run.renderer, not isinstance(crawler.spider, JobSpider)
        self._local = crawler.get_extension(LocalRequests)  # None for Egor's own spider
        self._most_replacements = _MOST_REPLACEMENTS + run.config["RETRY_TIMES"]
        handlers = crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
        paths = [handlers[scheme] for scheme in ("http", "https") if handlers[scheme] is not None]
        self._has_other_handlers = any(load_object(path) is not HttpHandler for path in paths)
        if self._has_other_handlers:
            logger.info(
                "DOWNLOAD_HANDLERS names another handler. It looks names up again after the address guard, "
                "and the streams get its replies' headers rebuilt, not as they were sent."
            )

    @cached_property
    def _spider_requests(self) -> "SpiderRequests":
        from egor_scrapy.download.spider_requests import SpiderRequests  # Egor's own spider has no use for it

        return SpiderRequests(self.crawler, run_of(self.crawler))

    @cached_property
    def _direct(self) -> "DirectDownloads":
        from egor_scrapy.download.direct import DirectDownloads

        return DirectDownloads(self.crawler, partial(self.through_middlewares, self._download_in_turn))

    def _for_spider(self, ticket: Ticket) -> "SpiderRequests | None":
        """None for a link that Egor has chosen itself."""
        is_spiders = ticket.task.request or (self._is_foreign and not (ticket.task.role or ticket.task.file))
        return self._spider_requests if is_spiders and ticket.kind is Kind.PAGE else None

    @property
    def waiting(self) -> int:
        return self._fetcher.awaited + (self._renderer.busy if self._renderer else 0)

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        """Only `engine.download_async` comes this way."""
        if self._local:
            self._local.trust_if_in_start(request)
        return super().fetch(request)

    async def download(self, request: Request) -> Response | Request:
        if ticket := ticket_of(request):
            return await self._download_for(ticket, request)
        request.meta.pop(TICKET, None)  # it may have come along in a copy of another's meta
        if (local := self._local) is None:
            return await self._direct.download(request)
        local.note_start(request)
        try:
            result = await self._direct.download(request)
        except Exception:
            if is_local(request):
                request.errback = marking_errback(request, partial(local.mark_output, request))
            raise
        if isinstance(result, Request):
            local.note_replacement(request, result)
        return result

    async def _download_for(self, ticket: Ticket, request: Request) -> Response:
        visit, own = ticket.visit, self._for_spider(ticket)
        visit.requested = is_redirected = False
        if own:
            own.prepare(ticket, request)
        if ticket.refusal is not None:
            request.errback = marking_errback(request, partial(mark_source, ticket))
            self._fetcher.settle(ticket)
            raise refusal_error(ticket.refusal) if request.errback else IgnoreRequest()
        _in_middlewares.set(ticket)
        respelling = Respelling(ticket, self._form, request.url)
        try:
            response = await self._until_response(ticket, request)
            while url := self._other_spelling(respelling, ticket, request, response):
                response = await self._until_response(ticket, request.replace(url=url))
            if is_pdf("", response.body):  # the type may yet say otherwise
                await self._read_pdf(ticket, response)
            is_redirected = own is not None and own.is_redirected(ticket, request, response)
        except Exception as error:
            self._fail(ticket, request, error)
            if request.errback is not None or visit.reason is Reason.INTERNAL_ERROR:
                raise
            raise IgnoreRequest from None  # it is on record, and Scrapy would log a traceback
        finally:
            _in_middlewares.set(None)
        self._fetcher.end_turn(ticket)
        visit.time = visit.time or self._fetcher.clock.time()
        if ticket.reply is None or ticket.reply.status != response.status:
            address = str(response.ip_address or "")
            note_made_reply(ticket, response.status, headers_of(response), response.body, address)
        respelling.note_outcome()
        response.request = request
        if self._settles_here(ticket, response):
            request.callback = _no_output
            if self._is_foreign:
                response.flags.append(SETTLED)
        elif own:
            if (
                is_redirected
                or own.will_retry(ticket, request, visit.status)
                or visit.reason is Reason.CONTENT_TYPE
            ):
                response.flags.append(INTERIM)
        elif (
            visit.reason is Reason.CONTENT_TYPE
            or (300 <= visit.status < 400 and not keeps_redirect(request, self.crawler.spider, visit.status))
            or will_retry(ticket, request)
        ):
            request.callback, request.errback = _no_output, None
        return response

    def _other_spelling(
        self, respelling: Respelling, ticket: Ticket, request: Request, response: Response
    ) -> str | None:
        status = response.status
        if not 300 <= status < 400 or keeps_redirect(request, self.crawler.spider, status):
            return None
        return respelling.next_url(request.method, status, headers_of(response, ticket.reply))

    async def _read_pdf(self, ticket: Ticket, response: Response) -> None:
        media = media_type(headers_of(response, ticket.reply))
        if ticket.kind is Kind.PAGE and 200 <= response.status < 300 and is_pdf(media, response.body):
            page = ticket.page or page_of(ticket, response, self._parser)
            await self._parser.add_pdf_links(page, ticket.url, response.body, lambda: self._fetcher.stopped)

    def _settles_here(self, ticket: Ticket, response: Response) -> bool:
        """A robots.txt, a sitemap, a feed or a script's file reaches no spider, and so makes no item."""
        if ticket.kind is Kind.ROBOTS:
            note_robots_redirect(ticket, headers_of(response, ticket.reply))
        elif ticket.visit.for_script and self._renderer:
            self._renderer.read_file(
                ticket, response.status, headers_of(response, ticket.reply), response.body
            )
        elif not ticket.task.role or not read_sitemap(
            ticket, headers_of(response, ticket.reply), response.body, self._form, self._types
        ):
            return False
        stream_pipeline_of(self.crawler).make_records(ticket)
        self._fetcher.settle(ticket, response.body)
        return True

    async def _until_response(self, ticket: Ticket, request: Request) -> Response:
        """A request that a middleware returns stands in for the one that it was given."""
        first = request
        for _ in range(self._most_replacements):
            try:
                result = await self.through_middlewares(self._download_in_turn, request)
            except BaseException as error:
                if is_panic(error) or is_stray_cancellation(error):
                    raise as_exception(error) from error
                raise
            finally:
                if request is not first:  # which the spider will get, and must find what middlewares left
                    first.meta.update(request.meta)
            if isinstance(result, Response):
                if request is not first:
                    first.callback, first.errback = request.callback, request.errback
                    first.cb_kwargs.update(request.cb_kwargs)
                    first.headers.update(request.headers)
                return result
            request = result
            request.meta[TICKET] = ticket
        raise IgnoreRequest(f"the middlewares replaced the request {self._most_replacements} times over")

    def _fail(self, ticket: Ticket, request: Request, error: Exception) -> None:
        note_error(ticket.visit, failure := failure_of(error))
        is_unconfirmed = note_if_unconfirmed(ticket.visit, request.method, failure)
        is_interrupted = (
            isinstance(failure, NotRequested)
            and failure.verdict.reason is not Reason.IGNORED
            and (self._fetcher.stopped or not failure.verdict.reason)
        )
        if is_interrupted or (isinstance(error, DownloadStopped) and not is_unconfirmed):
            self._fetcher.abandon(ticket)
            request.errback = None
            return
        own = self._for_spider(ticket)
        retries = own.will_retry(ticket, request, error) if own else will_retry(ticket, request)
        request.errback = None if retries else marking_errback(request, partial(mark_source, ticket))
        if isinstance(error, DownloadCancelledError):
            logger.warning("%s: %s", ticket.url, error)
        logger.debug("%s: %s", ticket.url, ticket.visit.detail)
        # The rules of a robots.txt hold even if a middleware has no use for its reply.
        self._fetcher.settle(ticket, ticket.reply.body if ticket.reply else b"")

    async def _download_in_turn(self, request: Request) -> Response:
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket and ticket.has_turn and (request.url == ticket.url or normalize(request.url) == ticket.url):
            return await self._send(request, ticket, ticket)
        if ticket is not None:
            self._fetcher.end_turn(ticket)
        elif self._local and is_local(request) and self._local.may_read(request):
            return await self.through_handler(request)
        if (url := normalize(request.url)) is None:
            raise IgnoreRequest("only http and https URLs are fetched")
        try:
            depth = request.meta.get("depth", 0)
            is_seed = self._local is not None and self._local.is_trusted(request)
            turn = await self._fetcher.wait_for_turn(
                url, depth, behind=_in_middlewares.get(), is_seed=is_seed
            )
        except NotRequested as error:
            raise refusal_error(error.verdict)  # noqa: B904 - it names its cause
        turn.url = as_written(request.url) or url
        try:
            return await self._send(request, turn, ticket or turn)
        finally:
            if ticket is not None:
                ticket.reply, ticket.sent_at, ticket.visit.requested = None, turn.sent_at, True
                ticket.visit.set_cookie |= turn.visit.set_cookie
                if turn.reply is not None:
                    note_reply(ticket, turn.reply)
            self._fetcher.settle(turn)

    async def _send(self, request: Request, turn: Ticket, owner: Ticket) -> Response:
        send, spider = self.crawler.signals.send_catch_log, self.crawler.spider
        own = self._spider_requests if self._is_foreign or owner.task.request else None
        if own:
            own.before_sending(request, turn)
        parts = parts_of(request)
        request.meta[TURN] = turn
        self._fetcher.start_request(turn)
        send(signals.request_reached_downloader, request=request, spider=spider)
        try:
            query = turn.query = self._queries.build(turn, owner, parts)
            if request.url != turn.url:  # a signature may cover the very spelling
                query.url = as_written(request.url) or turn.url
            if not self._has_other_handlers:
                response = await self.through_handler(request)
            elif not self._may_send():
                raise DownloadStopped
            else:
                with other_handlers.written_into(request, query):
                    response = await self.through_handler(request)
            if turn.reply is None:
                turn.reply, response = other_handlers.reply_from(response, request, query)
            if own:
                own.after_reply(request, response, turn, owner)
            note_reply(turn, turn.reply)
            turn.visit.set_cookie = self._queries.take_reply(
                query, parts, turn.reply, self._fetcher.clock.time()
            )
            send(signals.response_downloaded, response=response, request=request, spider=spider)
        except Exception as error:
            note_error(turn.visit, failure_of(error))
            if turn.visit.reason is Reason.PROXY and request.meta.get("proxy"):
                turn.visit.retryable = (
                    False  # until the turn ends: one proxy of many says nothing of the host
                )
            if isinstance(error, DownloadFailed):
                raise scrapy_error(error)  # noqa: B904 - it names its cause
            raise
        finally:
            turn.query = None
            self._fetcher.end_turn(turn)
            send(signals.request_left_downloader, request=request, spider=spider)
        return response
