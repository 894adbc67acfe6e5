"""What hosts are owed across restarts and hand-overs: back-offs, and their Crawl-delay."""

from collections.abc import Mapping

from egor_scrapy.job.store.manifest import HostWait
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.urls import host_of

_MOST = 20_000
NO_HOLD = HostWait()


class HostWaits:
    def __init__(self, saved: Mapping[str, HostWait]) -> None:
        self.by_host = dict(saved)

    def note(self, visit: Visit) -> None:
        if not (visit.pause or visit.crawl_delay):
            return
        host = host_of(visit.url)
        until = max(self.by_host.get(host, NO_HOLD).until, visit.time + visit.pause)
        self.by_host[host] = HostWait(until, visit.crawl_delay)
        if len(self.by_host) > _MOST * 1.25:
            self.by_host = dict(sorted(self.by_host.items(), key=lambda item: item[1].until)[-_MOST:])

    def owed(self, host: str, *, now: float, taken_over: float, delay: float) -> tuple[float, float]:
        """Seconds to wait, and the Crawl-delay. Any host may have been asked as late as `taken_over`."""
        hold = self.by_host.get(host, NO_HOLD)
        return max(hold.until - now, taken_over + max(delay, hold.crawl_delay) - now, 0.0), hold.crawl_delay
