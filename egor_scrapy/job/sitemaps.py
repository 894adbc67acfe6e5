"""Sitemaps and feeds as URLs of the known list.

An entry's SITEMAP flag says that something named the URL as a sitemap or feed. Such a naming counts as
a hop, so an entry with no hops is also a page's link or a seed, and then its reply decides what it is.
A Visit's SITEMAP flag says that it was no page.

An origin's /sitemap.xml is one deeper than its shallowest page, and its Visit carries the sitemaps that
robots.txt names. What a sitemap or feed lists is at its own depth, or at 1 if that is 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from egor_scrapy.errors import Damaged
from egor_scrapy.job.bodies import locate_body
from egor_scrapy.job.incoming import RecentLinks
from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.store.entry import Entry, to_entries
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.keys import is_request_key
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.scope import URL_REFUSALS
from egor_scrapy.web.pages.sitemaps import usual_place

if TYPE_CHECKING:
    from egor_scrapy.job.state import JobState

# The feeds that a recorded reply names. The planner is lent this, as it cannot undo HTTP's encodings.
FeedsIn = Callable[[str, bytes, Options], tuple[str, ...]]


class Sitemaps:
    def __init__(self, state: JobState) -> None:
        self._state = state
        self._recent = RecentLinks()

    def role(self, url: str, entry: Entry) -> Role:
        scope, seed = self._state.scope, entry.is_seed
        if not (scope.options.sitemaps and (seed or entry.is_sitemap)) or is_request_key(url):
            return Role.PAGE
        if not entry.is_sitemap:
            return Role.SEED
        is_linked = seed or not (entry.hops or scope.refusal(url, hops=0, seed=False))
        return Role.EITHER if is_linked else Role.SITEMAP

    def follow(self, visit: Visit, entry: Entry) -> None:
        """Merge in the sitemaps and feeds that a Visit leads to."""
        deeper = Entry(hops=1, depth=entry.depth + 1, parent=entry.visit).as_sitemap()
        onward = deeper._replace(hops=min(entry.hops + 1, 255), depth=max(entry.depth, 1))
        if visit.redirect and entry.is_sitemap:
            self._merge([visit.redirect], onward)
        if visit.is_sitemap or visit.url == usual_place(visit.url):
            self._merge(visit.sitemaps, onward)
        else:
            self._merge(self._recent.fresh(visit.sitemaps, deeper.depth), deeper)
        if not visit.is_sitemap and (visit.status or visit.reason is Reason.ROBOTS):
            self._merge(self._recent.fresh([usual_place(visit.url)], deeper.depth), deeper)

    def _merge(self, urls: Iterable[str], offer: Entry) -> None:
        if urls := sorted(urls):
            known = self._state.known.find(urls)
            for url in urls:
                if (old := known.get(url)) and not old.is_sitemap:
                    old = self._flag(url, old)
                self._state.merge_one(url, offer, old)

    def _flag(self, url: str, old: Entry) -> Entry:
        """For a URL that is already known as a page."""
        state, entry = self._state, old.as_sitemap()._replace(hops=0)
        if old.reason in URL_REFUSALS:
            entry = state.judged(url, entry)
        elif old.visit and 200 <= old.status < 300:
            visit = state.job.journal.get(old.visit)
            if not (visit.is_sitemap or visit.type in HTML_TYPES):
                entry = state.judged(url, entry._replace(visit=0))
        state.put(url, entry, old)
        return entry

    def ask_again_if_misread(self, url: str, entry: Entry) -> None:
        """A URL may be fetched as the one thing before the link comes that makes it the other too."""
        state = self._state
        if (
            entry.visit
            and state.scope.options.sitemaps
            and (
                entry.reason == Reason.CONTENT_TYPE
                or (self.role(url, entry) is Role.EITHER and state.job.journal.get(entry.visit).lacks_sitemap)
            )
        ):
            state.put(url, state.judged(url, entry._replace(visit=0)), entry)

    def turn_on(self, feeds_in: FeedsIn) -> None:
        """Give each origin that has been crawled its /sitemap.xml, and the feeds of its shallowest page."""
        tops: dict[str, Entry] = {}
        for urls, rows in self._state.known.blocks():
            for url, entry in zip(urls, to_entries(rows), strict=True):
                if entry.status and not entry.is_sitemap:
                    top = tops.setdefault(place := usual_place(url), entry)
                    if (entry.depth, entry.status) < (top.depth, top.status):
                        tops[place] = entry
        for place, top in tops.items():
            offer = Entry(hops=1, depth=top.depth + 1, parent=top.visit).as_sitemap()
            self._merge({place, *self._stored_feeds(top, feeds_in)}, offer)
            if (old := self._state.known.get(place)) and old.state == State.FETCHED:
                self._state.put(place, self._state.judged(place, old._replace(visit=0)), old)
            self._state.bound_overlay()

    def _stored_feeds(self, entry: Entry, feeds_in: FeedsIn) -> tuple[str, ...]:
        job = self._state.job
        if not (serial := job.journal.last_answer(entry.visit)):
            return ()
        visit = job.journal.get(serial)
        whole = visit.status == 200 and not visit.reason
        if whole and visit.type in HTML_TYPES and (location := locate_body(job, visit)):
            with suppress(Damaged):
                return feeds_in(visit.url, location.record().block, self._state.scope.options)
        return ()
