"""Finds the page or style sheet that an embedded file is fetched for, and so its Referer."""

from functools import lru_cache
from typing import NamedTuple

from egor_scrapy.job.store.entry import EMBEDDED, Entry
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.referrer import referer


class _Parent(NamedTuple):
    key: str
    policy: str
    is_redirect: bool


class Referrers:
    def __init__(self, job: JobFiles) -> None:
        self._job = job
        self._parent = lru_cache(maxsize=4096)(self._read_parent)

    def _read_parent(self, serial: int) -> _Parent | None:
        visit = self._job.journal.get(serial)
        if visit.kind not in (Kind.PAGE, Kind.REREAD, Kind.LINKS, Kind.HELD):
            return None
        return _Parent(visit.url, visit.referrer_policy, 300 <= visit.status < 400)

    def referer_of(self, url: str, entry: Entry) -> str:
        source, policy = self.source_of(url, entry)
        return referer(source, url, policy)

    def source_of(self, url: str, entry: Entry) -> tuple[str, str]:
        """What the Referer is made from, or "", and by which policy.

        As in a browser, a redirect passes its own Referer on, and each hop may shorten that.
        """
        hops = [url]
        while entry.flags & EMBEDDED and entry.parent and (parent := self._parent(entry.parent)):
            if not parent.is_redirect:
                value = url_of(parent.key)
                for target in reversed(hops[1:]):
                    value = referer(value, target, parent.policy)
                return value, parent.policy
            if parent.key in hops:
                break
            hops.append(parent.key)
            entry = self._job.known.get(parent.key) or Entry()
        return "", ""
