"""Filling in the Visit of a sitemap or feed, which reaches no spider and makes no item."""

import logging

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.rules.content_types import Types, wants_reply
from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import UrlForm, origin_of
from egor_scrapy.web.http.messages import HeaderMap
from egor_scrapy.web.pages.sitemaps import MAX_URLS, Sitemap, default_sitemap_url, parse_sitemap

logger = logging.getLogger(__name__)


def note_named(ticket: Ticket, rules: Robots | None, form: UrlForm) -> None:
    """Give the Visit of /sitemap.xml what robots.txt names, or robots.txt itself if that is not obeyed."""
    if ticket.url == default_sitemap_url(ticket.url):
        named = ["/robots.txt"] if rules is None else rules.sitemaps
        ticket.visit.sitemaps = tuple(sorted(form.links(ticket.url, named)))


def read_sitemap(ticket: Ticket, headers: HeaderMap, body: bytes, form: UrlForm, types: Types) -> bool:
    """Returns False if the reply is to be taken as a page's."""
    visit, status = ticket.visit, ticket.visit.status
    may_be_page = ticket.task.role is not Role.SITEMAP
    if 200 <= status < 300:
        if (listing := _listing(ticket, body, form)) is not None:
            _note_listing(ticket, listing)
        elif not may_be_page:
            visit.note_not_sitemap()
        elif wants_reply(ticket.url, headers, types):
            return False
        elif ticket.task.role is Role.SEED:
            visit.state, visit.reason, visit.detail = State.REFUSED, Reason.CONTENT_TYPE, visit.type
            return False
    elif may_be_page:
        return False
    elif 300 <= status < 400 and (location := headers.get(b"location")):
        visit.redirect = form.url(header_url(location[-1]), ticket.url) or ""
    elif 400 <= status < 500 and not visit.retryable and ticket.url == default_sitemap_url(ticket.url):
        # It was only a guess, and many servers say 403 of what they do not have.
        visit.state, visit.reason, visit.detail = State.FETCHED, Reason.NONE, ""
    visit.mark_sitemap()
    return True


def _listing(ticket: Ticket, body: bytes, form: UrlForm) -> Sitemap | None:
    if ticket.url == origin_of(ticket.url) + "robots.txt":
        named = form.links(ticket.url, Robots.parse(body, "egor").sitemaps)
        return Sitemap(sitemaps=dict.fromkeys(named, (0.0, 0.0)))
    return parse_sitemap(ticket.url, body, form, strict=ticket.task.role is not Role.SITEMAP)


def _note_listing(ticket: Ticket, listing: Sitemap) -> None:
    visit = ticket.visit
    visit.links = tuple(sorted(listing.pages))
    visit.sitemaps = tuple(sorted({*visit.sitemaps, *listing.sitemaps}))
    visit.hints = {url: hint for url, hint in listing.pages.items() if any(hint)} or None
    if listing.cut or visit.reason is Reason.TRUNCATED:
        logger.warning("%s is over %s URLs or 50 MB. Only its start is read.", ticket.url, f"{MAX_URLS:,}")
