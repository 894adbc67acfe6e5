"""Caps on what a job takes from each host, counted over all of its runs."""

from dataclasses import dataclass

from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.policy import NO_LIMIT, Policy
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.pages.sitemaps import is_exempt_from_budget


@dataclass(slots=True)
class _Usage:
    pages: int = 0  # with those that are out to be fetched
    sitemaps: int = 0
    size: int = 0
    seconds: float = 0.0
    out: int = 0


class HostCaps(Policy):
    replay_from, refusal = 1, Reason.HOST_CAP

    def __init__(self, options: Options) -> None:
        self._pages, self._size, self._seconds = options.host_caps
        self._usage: dict[str, _Usage] = {}

    def replay(self, serial: int, visit: Visit) -> None:
        if visit.kind is Kind.PAGE:
            self.on_hand_out(visit.url)
            self.on_visit(serial, visit)

    def admits(self, url: str, entry: Entry) -> bool:
        return self.room(host_of(url)) is not None

    def room(self, host: str) -> int | None:
        usage = self._usage.get(host) or _Usage()
        if (
            0 < self._pages <= usage.pages - usage.out
            or 0 < self._size <= usage.size
            or 0 < self._seconds <= usage.seconds
        ):
            return None
        room = self._pages - usage.pages if self._pages else NO_LIMIT
        # Bytes and seconds are known only afterwards, so such a host is asked one page at a time.
        return min(room, 1 - usage.out) if self._size or self._seconds else room

    def on_hand_out(self, url: str) -> None:
        usage = self._usage.setdefault(host_of(url), _Usage())
        usage.pages += 1
        usage.out += 1

    def on_visit(self, serial: int, visit: Visit) -> None:
        if visit.kind is not Kind.PAGE:
            return
        usage = self._usage[host_of(visit.url)]
        usage.out -= 1
        if visit.previous:  # a revisit takes no new page
            usage.pages -= 1
            return
        free = visit.is_sitemap and is_exempt_from_budget(usage.sitemaps, pages=usage.pages - usage.out - 1)
        usage.sitemaps += free
        usage.pages -= free or not visit.requested
        usage.size += visit.size
        usage.seconds += visit.seconds
