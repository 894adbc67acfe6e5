"""Reads each page, once, and applies meta robots, X-Robots-Tag and rel=nofollow.

noindex: no body is stored, and links are followed. nofollow: the reverse.
"""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from egor_scrapy.fetcher.reading import Reading
from egor_scrapy.fetcher.ticket import TICKET, Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.run.run import run_of


class MetaRobotsMiddleware:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        return cls(run.reading(obey=run.config["EGOR_OBEY_META_ROBOTS"]))

    def process_response(self, request: Request, response: Response) -> Response:
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is not None and ticket.kind is Kind.PAGE:
            self._reading.read(ticket, response)
        return response
