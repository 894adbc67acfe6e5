"""Reads each page, once, and applies meta robots, X-Robots-Tag and rel=nofollow.

noindex: no body is stored, and links are followed. nofollow: the reverse.
"""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.ticket import TICKET, Ticket
from egor_scrapy.rules.page import PageReader
from egor_scrapy.rules.urls import normalize
from egor_scrapy.store.visit import Kind


class MetaRobotsMiddleware:
    def __init__(self, reader: PageReader) -> None:
        self._reader = reader

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        return cls(run.page_reader(obey=run.config["EGOR_OBEY_META_ROBOTS"]))

    def process_response(self, request: Request, response: Response) -> Response:
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is not None and ticket.kind is Kind.PAGE:
            read_page(self._reader, ticket, response)
        return response


def read_page(reader: PageReader, ticket: Ticket, response: Response) -> None:
    reply = ticket.reply
    if reply is not None and reply.body is response.body and reply.status == response.status:
        headers = reply.headers
    else:
        headers = {name.lower(): values for name, values in response.headers.items()}
    url = ticket.url if response.url == ticket.url else normalize(response.url) or ticket.url
    ticket.page = reader.read(url, response.status, headers, response.body)
