"""What a spider's callbacks and errbacks expect of the Scrapy middlewares that Egor stands in for."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.spider import iterate_spider_output
from twisted.python.failure import Failure

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.run.saved_requests import SOURCE, hide_our_meta


def keeps_redirect(request: Request, spider: Spider | None, status: int) -> bool:
    """Whether the spider has asked to see this redirect itself, in which case it is not followed."""
    meta = request.meta
    return bool(
        meta.get("dont_redirect")
        or meta.get("handle_httpstatus_all")
        or status in meta.get("handle_httpstatus_list", ())
        or status in getattr(spider, "handle_httpstatus_list", ())
    )


def may_refresh(response: Response) -> bool:
    """Cheaper than Scrapy's test, which decodes the whole page to read its first 4,096 characters."""
    return b"refresh" in response.body[:16384].lower()


def will_retry(ticket: Ticket, request: Request) -> bool:
    """Whether the planner will hand the URL out again in this run. Only the last try reaches the spider."""
    if request.meta.get("dont_retry") or request.meta.get("max_retry_times") == 0:
        ticket.visit.retryable = False
    return ticket.visit.retryable and not ticket.task.last


def mark_source(ticket: Ticket, request: Request, number: int) -> None:
    """The same output of the same page has the same source, also when a crash has the page fetched again."""
    request.meta.update({"depth": ticket.task.depth, SOURCE: f"{number} {ticket.task.url}"})


def marking_errback(
    request: Request, mark: Callable[[Request, int], None]
) -> Callable[[Failure], AsyncIterator[Any]] | None:
    """After a failed download no middleware sees the errback's Requests, which would pass for seeds."""
    if (errback := request.errback) is None:
        return None

    async def call(failure: Failure) -> AsyncIterator[Any]:
        request.errback = errback  # it may copy the request
        hide_our_meta(request.meta)
        if isinstance(result := errback(failure), Failure):
            return
        number = 0
        async for output in as_async_generator(await ensure_awaitable(iterate_spider_output(result))):
            if isinstance(output, Request):
                mark(output, number := number + 1)
            yield output

    return call
