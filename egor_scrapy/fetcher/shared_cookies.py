"""A fetcher's cookie jars, kept in step with the planner's copy: see planner/cookies.py."""

import time
from collections import OrderedDict

from egor_scrapy.job.protocol.messages import Batch, SiteCookies
from egor_scrapy.web.http.cookies import CookieJars, site_key

_MOST_SITES = 20_000


class SharedCookies(CookieJars):
    def __init__(self) -> None:
        super().__init__()
        self._changed: OrderedDict[str, float] = OrderedDict()  # by site
        self._unreported: set[str] = set()

    def keep(
        self, url: str, set_cookies: list[bytes], now: float, jar: str = "", *, given: bool = False
    ) -> bool:
        """A new expiry is reported too, or a session that was extended would end with the run."""
        if set_cookies:
            self._unreported.add(site := site_key(url, jar))
            self._note(site, max(time.time(), self._changed.get(site, 0.0) + 0.001))  # clocks may differ
        return super().keep(url, set_cookies, now, jar, given=given)

    def _note(self, site: str, changed: float) -> None:
        self._changed[site] = changed
        self._changed.move_to_end(site)
        if len(self._changed) > _MOST_SITES:
            self._changed.popitem(last=False)

    def take_from(self, batch: Batch) -> None:
        for task in batch:
            if (new := task.cookies) and new.changed > self._changed.get(new.site, 0.0):
                self.load(new.site, new.cookies)
                self._note(new.site, new.changed)

    def take_changes(self) -> list[SiteCookies] | None:
        sites, self._unreported = self._unreported, set()
        return [SiteCookies(site, self._changed.get(site, 0.0), self.dump(site)) for site in sites] or None
