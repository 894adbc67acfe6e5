"""The outermost spider middleware: it gathers a page's links and Requests, and adds the page's item."""

from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.link import Link

from egor_scrapy.download.callbacks import keeps_redirect, mark_source
from egor_scrapy.fetcher.recorder import UNSTORED
from egor_scrapy.fetcher.ticket import Ticket, ticket_of
from egor_scrapy.fetcher.visit import note_error
from egor_scrapy.formatting import iso_time
from egor_scrapy.items import PageItem
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.run.own_items import OwnItems
from egor_scrapy.run.run import Run, run_of
from egor_scrapy.run.saved_requests import PAGE, redirected
from egor_scrapy.scrapy_internals import as_exception, is_panic
from egor_scrapy.spiders.egor import EgorSpider
from egor_scrapy.web.pages.links import Page


def _wants_page_items(spider: Spider | None) -> bool:
    """The pipelines and feeds of a spider that can yield items are for those items alone."""
    kind = type(spider)
    return issubclass(kind, EgorSpider) and kind.parse is EgorSpider.parse and kind.start is Spider.start


class OutputMiddleware:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._plain_reading = run.reading(obey=False)
        self._own_items = None if _wants_page_items(run.crawler.spider) else OwnItems(run.crawler)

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
                self._plain_reading.read(ticket, response)
            response.meta[PAGE] = ticket.page

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        ticket = ticket_of(response.request) if response.request else None
        if ticket is None:
            async for output in result:
                yield output
            return
        closing, requests = None, 0
        try:
            try:
                async for output in result:
                    if isinstance(output, Request):
                        mark_source(output, ticket, requests := requests + 1)
                        if saved := self._run.save_request(output):
                            ticket.yielded.setdefault(*saved)
                    elif output is not None:
                        if self._own_items:
                            self._own_items.enter(response)
                        yield output
            except CloseSpider as error:
                closing = error  # the page that ends a crawl is kept
            item = None if ticket.settled else self._item(ticket, response)
        except BaseException as error:
            if not (isinstance(error, Exception) or is_panic(error)):
                raise
            self._fail(ticket, fault := as_exception(error))  # no middleware is told of the outermost's error
            raise fault  # noqa: B904 - it is the error itself, or stands for it
        if item and self._own_items:
            self._own_items.when_through(response, partial(self._run.in_pipelines.finish, item))
        elif item:
            yield item
        if closing is not None:
            raise closing

    def process_spider_exception(self, response: Response, exception: Exception) -> Iterable[Any] | None:
        if ticket := ticket_of(response.request) if response.request else None:
            if isinstance(exception, CloseSpider):
                self._run.in_pipelines.finish(self._item(ticket, response))
            else:
                self._fail(ticket, exception)
        return None

    def _fail(self, ticket: Ticket, error: BaseException) -> None:
        if not ticket.settled:
            note_error(ticket.visit, error)
            self._run.fetcher.settle(ticket)

    def _item(self, ticket: Ticket, response: Response) -> PageItem:
        page, visit = ticket.page or Page(), ticket.visit
        if visit.state is State.FETCHED:
            self._note_links(ticket, page, response)
        elif ticket.yielded:  # by an errback
            visit.links, visit.requests = tuple(sorted(ticket.yielded)), _saved(ticket.yielded)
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
            fetched_at=iso_time(visit.time),
        )
        self._run.in_pipelines.enter(item, ticket)
        return item

    def _note_links(self, ticket: Ticket, page: Page, response: Response) -> None:
        visit, spider = ticket.visit, self._run.crawler.spider
        links: Iterable[Any] = ()
        if isinstance(spider, EgorSpider):
            visit.embeds = tuple(page.embeds)
            visit.sitemaps += page.feeds
            links = spider.links(response) if 200 <= visit.status < 300 else ()
            if links is not page.links:
                links = sorted(self._run.form.links(ticket.url, map(_address, links or ())))
            if ticket.trapped and (trapped := set(ticket.trapped).intersection(links)):
                links, visit.trapped = [link for link in links if link not in trapped], tuple(sorted(trapped))
        yielded = {} if page.nofollow else ticket.yielded
        visit.links = tuple(sorted({*links, *yielded}) if yielded else links)
        if ticket.wording is not None:
            anchors, visit.gist = ticket.wording
            visit.anchors = tuple(anchors.get(link, "") for link in visit.links)
        visit.requests = _saved(yielded)
        if page.redirect and ticket.request and keeps_redirect(ticket.request, spider, visit.status):
            return
        visit.redirect = page.redirect or ""
        if page.redirect and ticket.task.request:
            same_origin = origin_of(page.redirect) == origin_of(ticket.url)
            url, saved = redirected(ticket.task.request, page.redirect, visit.status, same_origin=same_origin)
            visit.redirect, visit.requests = url, (visit.requests or {}) | {url: saved}


def _address(link: object) -> str:
    """`links` may give what a LinkExtractor finds."""
    if isinstance(link, Link):
        return link.url
    if not isinstance(link, str):
        raise TypeError(
            f"links() must give URLs, and gave a {type(link).__name__}. Yield Requests in parse()"
        )
    return link


def _saved(yielded: dict[str, str]) -> dict[str, str] | None:
    return {url: saved for url, saved in yielded.items() if saved} or None
