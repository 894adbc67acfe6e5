"""Sitemaps and feeds as URLs of the known list. These are the decisions, and JobState applies them.

An entry is a sitemap if something named the URL as a sitemap or feed. Such a naming counts as a hop, so
an entry with no hops is also a page's link or a seed, and then its reply decides what it is.
A Visit is a sitemap if it was no page.

An origin's /sitemap.xml is one deeper than its shallowest page, and its Visit carries the sitemaps that
robots.txt names. What a sitemap or feed lists is at its own depth, or at 1 if that is 0.
"""

from collections.abc import Iterator, Sequence

from egor_scrapy.job.incoming import RecentLinks
from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.store.entry import Entry, to_entries
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.keys import is_request_key
from egor_scrapy.rules.options import TDM_FILE
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.scope import Scope
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.web.pages.sitemaps import default_sitemap_url


def role_of(url: str, entry: Entry, scope: Scope) -> Role:
    may_be_one = (entry.is_seed or entry.is_sitemap) and scope.options.takes_as_sitemap(url)
    if not may_be_one or is_request_key(url):
        return Role.PAGE
    if not entry.is_sitemap:
        return Role.SEED
    is_linked = entry.is_seed or not (entry.hops or scope.refusal(url, hops=0, seed=False))
    return Role.EITHER if is_linked else Role.SITEMAP


def _offer_below(page: Entry) -> Entry:
    return Entry(hops=1, depth=page.depth + 1, parent=page.visit).as_sitemap()


def named_by(visit: Visit, entry: Entry, recent: RecentLinks) -> Iterator[tuple[Sequence[str], Entry]]:
    """The sitemaps and feeds that a Visit leads to, in groups, each with the entry that it is offered."""
    deeper = _offer_below(entry)
    onward = deeper._replace(hops=min(entry.hops + 1, 255), depth=max(entry.depth, 1))
    if visit.redirect and entry.is_sitemap:
        yield [visit.redirect], onward
    if visit.is_sitemap or visit.url == default_sitemap_url(visit.url):
        yield visit.sitemaps, onward
    else:
        yield recent.fresh(visit.sitemaps, deeper.depth), deeper
    if not visit.is_sitemap and (visit.status or visit.reason is Reason.ROBOTS):
        yield recent.fresh([default_sitemap_url(visit.url)], deeper.depth), deeper


def tdm_files(visit: Visit, entry: Entry, recent: RecentLinks) -> tuple[Sequence[str], Entry]:
    """An origin's tdmrep.json is as deep as its pages, since it is wanted wherever they are."""
    offer = Entry(hops=1, depth=entry.depth, parent=entry.visit).as_sitemap()
    if visit.url.endswith(TDM_FILE) and visit.redirect.endswith(TDM_FILE):
        return [visit.redirect], offer._replace(hops=min(entry.hops + 1, 255))
    urls = [origin_of(visit.url) + TDM_FILE[1:]] if visit.is_page else []
    return recent.fresh(urls, entry.depth), offer


def may_be_unread_sitemap(entry: Entry, journal: Journal) -> bool:
    """Whether a URL was fetched as a page, and gave something other than HTML."""
    if not (entry.visit and 200 <= entry.status < 300):
        return False
    visit = journal.get(entry.visit)
    return not (visit.is_sitemap or visit.type in HTML_TYPES)


def was_fetched_in_wrong_role(url: str, entry: Entry, scope: Scope, journal: Journal) -> bool:
    """A URL may be fetched as a page or as a sitemap before the link comes that makes it the other too."""
    if not (entry.is_sitemap and entry.visit and scope.options.sitemaps):
        return False
    return entry.reason == Reason.CONTENT_TYPE or (
        role_of(url, entry, scope) is Role.EITHER and journal.get(entry.visit).lacks_sitemap
    )


def usual_places(known: KnownList) -> dict[str, Entry]:
    """The /sitemap.xml of each origin that has been crawled, with the entry that it is offered."""
    tops: dict[str, Entry] = {}
    for urls, rows in known.blocks():
        for url, entry in zip(urls, to_entries(rows), strict=True):
            if entry.status and not entry.is_sitemap:
                top = tops.setdefault(place := default_sitemap_url(url), entry)
                if (entry.depth, entry.status) < (top.depth, top.status):
                    tops[place] = entry
    return {place: _offer_below(top) for place, top in tops.items()}
