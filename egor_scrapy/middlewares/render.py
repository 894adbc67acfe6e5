"""Puts the DOM in the place of a page's body, so that meta robots and the spider see that."""

from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response

from egor_scrapy.download.translate import headers_of, response_of
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.fetcher import Fetcher
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.fetcher.visit import note_made_reply, rebuilt_reply
from egor_scrapy.run.saved_requests import TICKET
from egor_scrapy.web.warc.write import DOM_TYPE

if TYPE_CHECKING:  # a crawl that renders nothing does not import it
    from egor_scrapy.fetcher.render import Renderer


class RenderMiddleware:
    needs_browser = True  # so it joins late, if `egor set` turns rendering on

    def __init__(self, renderer: "Renderer", fetcher: Fetcher) -> None:
        self._renderer, self._fetcher = renderer, fetcher

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        if run.renderer is None:
            raise NotConfigured
        return cls(run.renderer, run.fetcher)

    def process_request(self, request: Request) -> Response | None:
        """A page whose reply the job already holds is not requested again."""
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is None or (held := ticket.task.held) is None:
            return None
        ticket.visit.reused = held.serial
        return response_of(request, ticket.url, rebuilt_reply(held.status, held.headers, held.body))

    async def process_response(self, request: Request, response: Response) -> Response:
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is None or not ticket.task.render:
            return response
        visit, page = ticket.visit, (response.status, headers_of(response, ticket.reply), response.body)
        if not self._renderer.wants(ticket, request.method, *page):
            return response
        self._fetcher.end_turn(ticket)  # a reply from a cache still has it, and the page's files need theirs
        visit.time = visit.time or self._fetcher.clock.time()
        if ticket.reply is None or ticket.reply.status != response.status:
            note_made_reply(ticket, *page)  # or the DOM would be recorded as the server's reply
        if (dom := await self._renderer.render(ticket, *page)) is None:
            return response
        headers = response.headers.copy()
        headers[b"Content-Type"], headers[b"Content-Length"] = DOM_TYPE, len(dom)
        kept = {name: getattr(response, name) for name in Response.attributes}
        changed = {"body": dom, "headers": headers, "flags": [*response.flags, "rendered"]}
        return HtmlResponse(**kept | changed, encoding="utf-8")
