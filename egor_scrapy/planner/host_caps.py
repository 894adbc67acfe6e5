"""Caps on what a job takes from each host and each registered domain, counted over all of its runs.

A job with no caps counts too, so that a cap which is set later needs no pass over the journal.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import compress

import msgspec

from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.policy import NO_LIMIT, Policy
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.sites import capped_site
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.pages.sitemaps import is_exempt_from_budget


class _Usage(msgspec.Struct, array_like=True, gc=False):
    pages: int = 0
    sitemaps: int = 0
    size: int = 0
    seconds: float = 0.0


class _Caps(Policy):
    def __init__(
        self,
        job: JobWriter,
        table: str,
        caps: tuple[int, int, float],
        group: Callable[[str], str],
        version: str = "1",
    ) -> None:
        """Hosts share the caps if `group` gives them the same name."""
        self._pages, self._size, self._seconds = caps
        self._has_caps, self._group = any(caps), group
        self._usage = job.policy_state.table(table, _Usage, version)
        self._out: dict[str, int] = {}  # how many of a host's URLs are being fetched
        self._known, self._held_elsewhere = job.known, Counter[str]()
        self.tables, self.replay_from = (self._usage,), self._usage.next_serial

    def start(self) -> None:
        self.on_share()

    def on_share(self) -> None:
        """Other agents' pages are counted from the list, as they stop counting when their holder is lost."""
        self._held_elsewhere.clear()
        if self._pages and any(reason == Reason.HELD_ELSEWHERE for _, reason, _ in self._known.tally):
            for urls, rows in self._known.blocks():
                held = compress(urls, (rows["reason"] == Reason.HELD_ELSEWHERE).tolist())
                self._held_elsewhere.update(map(self._group, map(host_of, held)))

    def replay(self, serial: int, visit: Visit) -> None:
        if visit.kind is not Kind.PAGE or visit.previous:  # a revisit takes no new page
            return
        usage = self._usage.get(host := self._group(host_of(visit.url))) or _Usage()
        free = visit.is_sitemap and is_exempt_from_budget(usage.sitemaps, pages=usage.pages)
        usage.sitemaps += free
        usage.pages += visit.requested and not free
        usage.size += visit.size
        usage.seconds += visit.seconds
        self._usage.put(host, usage)

    def admits(self, url: str, entry: Entry) -> bool:
        return not self._has_caps or self.room(host_of(url)) is not None

    def _pages_for(self, group: str) -> int:
        return self._pages

    def room(self, host: str) -> int | None:
        if not self._has_caps:
            return NO_LIMIT
        host = self._group(host)
        usage, out, pages = self._usage.get(host) or _Usage(), self._out.get(host, 0), self._pages_for(host)
        taken = usage.pages + self._held_elsewhere[host]
        if 0 < pages <= taken or 0 < self._size <= usage.size or 0 < self._seconds <= usage.seconds:
            return None
        room = pages - taken - out if pages else NO_LIMIT
        # Bytes and seconds are known only afterwards, so such a host is asked one page at a time.
        return min(room, 1 - out) if self._size or self._seconds else room

    def on_hand_out(self, url: str) -> None:
        if self._has_caps:
            host = self._group(host_of(url))
            self._out[host] = self._out.get(host, 0) + 1

    def on_recall(self, url: str) -> None:
        if self._has_caps and (out := self._out.pop(host := self._group(host_of(url))) - 1):
            self._out[host] = out

    def on_visit(self, serial: int, visit: Visit) -> None:
        if self._has_caps and visit.kind is Kind.PAGE:
            self.on_recall(visit.url)
        self.replay(serial, visit)


class HostCaps(_Caps):
    refusal = Reason.HOST_CAP

    def __init__(self, job: JobWriter, options: Options) -> None:
        super().__init__(job, "host usage", options.host_caps, str)


class DomainCap(_Caps):
    refusal = Reason.DOMAIN_CAP

    def __init__(self, job: JobWriter, options: Options) -> None:
        super().__init__(job, "domain usage", (options.domain_max_pages, 0, 0.0), registered_domain)


class SiteCaps(_Caps):
    refusal = Reason.SITE_CAP

    def __init__(self, job: JobWriter, options: Options) -> None:
        self._caps = {name: s.max_pages for name, s in options.sites.items() if s.max_pages is not None}
        group, most = partial(capped_site, options.sites), max(self._caps.values())
        super().__init__(job, "site usage", (most, 0, 0.0), group, " ".join(sorted(self._caps)))

    def _pages_for(self, group: str) -> int:
        return self._caps.get(group, 0)
