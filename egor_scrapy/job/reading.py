"""How a job reads a reply. The fetcher, a repair and a rereading all go through here, so they agree."""

from egor_scrapy.errors import printable
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import request_url
from egor_scrapy.rules.left_out import CUT_LINKS, CUT_SITEMAPS, UNREAD_PDFS
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.referrer import referrer_policy
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import Page, PageReader
from egor_scrapy.web.pages.sitemaps import Sitemap, parse_sitemap
from egor_scrapy.web.warc.http_block import StoredReply

# Raise this when the same reply and options give other links, embeds or feeds than they did.
# Each job then has its stored pages read again by its next run.
READER_VERSION = 2

_MAX_BODY = 32 * 2**20


def page_reader(options: Options, *, pdfs: bool = True) -> PageReader:
    """It leaves meta robots and rel=nofollow to `obey_robots`."""
    return PageReader(
        UrlForm(options.drop_params),
        agent=options.robots_agent,
        requisites=options.types == "all",
        max_links=options.max_links,
        obey=False,
        feeds=options.sitemaps,
        pdfs=pdfs,
    )


def obey_robots(page: Page, options: Options) -> None:
    page.obey_robots(noindex=options.obeys_noindex, nofollow=options.obeys_nofollow)


def note_page(visit: Visit, page: Page) -> None:
    """Fill in where a page leads, as Egor's own spider follows it."""
    visit.links, visit.embeds, visit.redirect = tuple(page.links), tuple(page.embeds), page.redirect or ""
    visit.sitemaps += page.feeds
    visit.nofollow = tuple(page.held_back)
    if page.cut:
        visit.leave_out(CUT_LINKS)
    if page.unread:
        visit.leave_out(UNREAD_PDFS)
        visit.detail = printable(f"its links were not read: {page.unread}")


def note_listing(visit: Visit, listing: Sitemap) -> None:
    """Fill in what a sitemap or feed lists."""
    visit.links = tuple(sorted(listing.pages))
    visit.sitemaps = tuple(sorted({*visit.sitemaps, *listing.sitemaps}))
    visit.hints = {url: hint for url, hint in listing.pages.items() if any(hint)} or None
    if listing.cut:
        visit.leave_out(CUT_SITEMAPS)


class StoredReplyReader:
    def __init__(self, options: Options) -> None:
        self._reader, self._form = page_reader(options), UrlForm(options.drop_params)
        self._options = options

    def read(self, visit: Visit, url: str, reply: StoredReply, dom: StoredReply | None = None) -> Page:
        """Fill in where the reply leads. Returns the page, which is empty for a sitemap."""
        head = reply.head
        if visit.is_sitemap and 200 <= head.status < 300:
            note_listing(visit, parse_sitemap(url, reply.body(), self._form) or Sitemap())
            return Page()
        page = self._reader.read(request_url(url), head.status, head.headers, body := reply.body(_MAX_BODY))
        if dom is not None:
            from egor_scrapy.web.pages.rendered import Rendering  # only a job that renders needs it

            rendering = Rendering(body := dom.payload, page, self._form)
            page = self._reader.read(request_url(url), head.status, head.headers | dom.head.headers, body)
            rendering.complete(page, url)
        if visit.for_script:  # it leads only to what it embeds
            page = Page(embeds=page.embeds)
        if page.embeds:
            visit.referrer_policy = referrer_policy(head.headers, body)
        obey_robots(page, self._options)
        note_page(visit, page)
        return page
