"""The outermost spider middleware: it gathers a page's links and Requests, and adds the page's item."""

import logging
import time
from collections.abc import AsyncIterator, Iterable
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from egor_scrapy.extensions.run import Run, run_of
from egor_scrapy.fetcher.outcome import note_error
from egor_scrapy.fetcher.panics import as_exception, is_panic
from egor_scrapy.fetcher.recorder import UNSTORED
from egor_scrapy.fetcher.requests import PAGE, redirected
from egor_scrapy.fetcher.ticket import Ticket, ticket_of
from egor_scrapy.items import PageItem
from egor_scrapy.middlewares.metarobots import read_page
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.page import Page
from egor_scrapy.rules.sameness import SamePages
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.spiders.egor import EgorSpider

logger = logging.getLogger(__name__)


class OutputMiddleware:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._plain_reader = run.page_reader(obey=False)
        self._same_pages = SamePages(run.options.max_same_pages)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler))

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        if self._run.planner is not None:  # once for the crawl, not once for each fetcher
            async for output in start:
                yield output

    def process_spider_input(self, response: Response) -> None:
        if response.request and (ticket := ticket_of(response.request)):
            if ticket.page is None:  # the meta robots middleware is turned off
                read_page(self._plain_reader, ticket, response)
            response.meta[PAGE] = ticket.page

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        ticket = ticket_of(response.request) if response.request else None
        closing = None
        try:
            try:
                async for output in result:
                    if ticket is None or not isinstance(output, Request):
                        yield output
                    elif saved := self._run.save_request(output):
                        ticket.yielded.update([saved])
            except CloseSpider as error:
                closing = error  # the page that ends a crawl is kept
            if ticket is not None:
                yield self._item(ticket, response)
        except BaseException as error:
            if not (isinstance(error, Exception) or is_panic(error)):
                raise
            # Scrapy shows a middleware no exception that arose in the middleware itself.
            self.process_spider_exception(response, fault := as_exception(error))
            raise fault  # noqa: B904 - it is the error itself, or stands for it
        if closing is not None:
            raise closing

    def process_spider_exception(self, response: Response, exception: Exception) -> Iterable[Any] | None:
        ticket = ticket_of(response.request) if response.request else None
        if ticket is not None and not ticket.settled and not isinstance(exception, CloseSpider):
            note_error(ticket.visit, exception)
            self._run.fetcher.settle(ticket)
        return None

    def _item(self, ticket: Ticket, response: Response) -> PageItem:
        page, visit = ticket.page or Page(), ticket.visit
        if visit.state is State.FETCHED:
            self._note_links(ticket, page, response)
        if page.noindex and visit.reason is not Reason.CONTENT_TYPE and 200 <= visit.status < 300:
            visit.reason = Reason.NOINDEX
        item = PageItem(
            url=ticket.url,
            status=visit.status,
            depth=visit.depth,
            content_type=visit.type,
            size=len(response.body),
            links=len(visit.links),
            redirect=page.redirect,
            stored=visit.reason not in UNSTORED,
            fetched_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(visit.time)),
        )
        self._run.in_pipelines.enter(item, ticket)
        return item

    def _note_links(self, ticket: Ticket, page: Page, response: Response) -> None:
        visit, spider = ticket.visit, self._run.crawler.spider
        links: Iterable[str] = ()
        if isinstance(spider, EgorSpider):
            visit.embeds = tuple(page.embeds)
            links = spider.links(response) if 200 <= visit.status < 300 else ()
            if links is not page.links:
                links = sorted(self._run.form.links(ticket.url, links))
            if links and (trapped := set(self._same_pages.trapped(ticket.url, page)).intersection(links)):
                links, visit.trapped = [link for link in links if link not in trapped], tuple(sorted(trapped))
        yielded = {} if page.nofollow else ticket.yielded
        visit.links = tuple(sorted({*links, *yielded}) if yielded else links)
        visit.requests = {url: saved for url, saved in yielded.items() if saved} or None
        visit.redirect = page.redirect or ""
        if page.redirect and ticket.task.request:
            same_origin = origin_of(page.redirect) == origin_of(ticket.url)
            url, saved = redirected(ticket.task.request, page.redirect, visit.status, same_origin=same_origin)
            visit.redirect, visit.requests = url, (visit.requests or {}) | {url: saved}
