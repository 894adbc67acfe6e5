"""Filling in the Visit of a sitemap or feed, which reaches no spider and makes no item."""

import logging

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.fetcher.visit import note_error
from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.reading import note_listing
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.content_types import Types, wants_reply
from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.options import TDM_FILE
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import UrlForm, origin_of
from egor_scrapy.web.http.compression import is_broken_gzip
from egor_scrapy.web.http.messages import DownloadFailed, HeaderMap
from egor_scrapy.web.pages.sitemaps import (
    LLMS_FILE,
    MAX_BYTES,
    MAX_URLS,
    Sitemap,
    default_sitemap_url,
    is_usual_place,
    other_sitemap_urls,
    parse_sitemap,
)

logger = logging.getLogger(__name__)


def note_named(ticket: Ticket, rules: Robots | None, form: UrlForm) -> None:
    """Give the Visit of /sitemap.xml llms.txt, and what robots.txt names, or itself if it is not obeyed."""
    if ticket.url == default_sitemap_url(ticket.url):
        named = ["/robots.txt"] if rules is None else rules.sitemaps
        ticket.visit.sitemaps = tuple(sorted(form.links(ticket.url, [*named, LLMS_FILE])))


def read_sitemap(ticket: Ticket, headers: HeaderMap, body: bytes, form: UrlForm, types: Types) -> bool:
    """Returns False if the reply is to be taken as a page's."""
    visit, status = ticket.visit, ticket.visit.status
    may_be_page = ticket.task.role is not Role.SITEMAP
    if 200 <= status < 300:
        if (listing := _listing(ticket, body, form)) is not None:
            note_listing(visit, listing)
            if listing.cut or visit.reason is Reason.TRUNCATED:
                logger.warning(
                    "%s is over %s URLs or 50 MB. Only its start is read.", ticket.url, f"{MAX_URLS:,}"
                )
            elif is_broken_gzip(body, MAX_BYTES):  # the URLs before the damage are kept
                note_error(
                    visit, DownloadFailed(Reason.CONNECTION_LOST, "the gzip file is cut short or damaged")
                )
        elif not may_be_page:
            if not ticket.url.endswith(TDM_FILE):  # which is only stored, for exports to read
                visit.note_not_sitemap()
        elif wants_reply(ticket.url, headers, types, body):
            return False
        elif ticket.task.role is Role.SEED:
            visit.state, visit.reason, visit.detail = State.REFUSED, Reason.CONTENT_TYPE, visit.type
            return False
    elif may_be_page:
        return False
    elif 300 <= status < 400 and (location := headers.get(b"location")):
        visit.redirect = form.url(header_url(location[-1]), ticket.url) or ""
    elif 400 <= status < 500 and not visit.retryable and is_usual_place(ticket.url):
        # It was only a guess, and many servers say 403 of what they do not have.
        visit.state, visit.reason, visit.detail = State.FETCHED, Reason.NONE, ""
    if ticket.url == default_sitemap_url(ticket.url) and _is_missing(visit):
        visit.sitemaps += tuple(other_sitemap_urls(ticket.url))
    visit.mark_sitemap()
    return True


def _is_missing(visit: Visit) -> bool:
    """Whether /sitemap.xml gave no sitemap, and robots.txt names none."""
    if visit.state is not State.FETCHED or any(
        url[len(origin_of(url)) - 1 :] not in ("/robots.txt", LLMS_FILE) for url in visit.sitemaps
    ):
        return False
    return visit.status >= 400 or visit.not_sitemap or visit.redirect == origin_of(visit.url)


def _listing(ticket: Ticket, body: bytes, form: UrlForm) -> Sitemap | None:
    if ticket.url == origin_of(ticket.url) + "robots.txt":
        named = form.links(ticket.url, Robots.parse(body, "egor").sitemaps)
        return Sitemap(sitemaps=dict.fromkeys(named, (0.0, 0.0)))
    return parse_sitemap(ticket.url, body, form, strict=ticket.task.role is not Role.SITEMAP)
