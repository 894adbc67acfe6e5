"""Enforces meta robots, X-Robots-Tag and rel=nofollow.

noindex: no body is stored, and links are followed. nofollow: the reverse.
"""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from egor_scrapy.download.translate import page_of
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.parse import PageParser
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.reading import obey_robots
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.options import Options
from egor_scrapy.run.saved_requests import TICKET


class MetaRobotsMiddleware:
    def __init__(self, parser: PageParser, options: Options) -> None:
        self._parser, self._options = parser, options

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        if not (run.options.obeys_noindex or run.options.obeys_nofollow):
            raise NotConfigured
        return cls(run.parser, run.options)

    def process_response(self, request: Request, response: Response) -> Response:
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is not None and ticket.kind is Kind.PAGE and not ticket.visit.for_script:
            obey_robots(page_of(ticket, response, self._parser), self._options)
        return response
