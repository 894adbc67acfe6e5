"""Turns a ticket's reply into WARC records."""

from scrapy.http import Response

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.entry import SITEMAP
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.warc.write import Capture

UNSTORED = (Reason.NOINDEX, Reason.CONTENT_TYPE)


def record(ticket: Ticket) -> None:
    reply, visit = ticket.reply, ticket.visit
    assert reply is not None
    capture = Capture(
        ticket.url, ticket.sent_at or visit.time, visit.depth, reply.address, reply.request_head
    )
    if visit.kind is not Kind.PAGE:
        capture.role = visit.kind.name.lower()
    elif visit.flags & SITEMAP:
        capture.role = "sitemap"
    if visit.reason in UNSTORED:
        outlinks = filter(None, (*visit.links, visit.redirect))
        ticket.records = capture.unstored(visit.reason.label, reply.status, outlinks)
    else:
        ticket.records, visit.digest = capture.stored(
            reply.head, reply.payload, chunked=reply.chunked, truncated=reply.truncated
        )


def record_robots(ticket: Ticket, response: Response) -> None:
    if 300 <= response.status < 400 and (location := response.headers.get(b"Location")):
        ticket.visit.redirect = normalize(header_url(location), ticket.url) or ""
    record(ticket)
