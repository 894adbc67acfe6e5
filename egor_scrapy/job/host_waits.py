"""What hosts are owed across restarts: back-offs, and their Crawl-delay. Times are in seconds since 1970."""

from collections.abc import Iterable, Mapping

from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.address_waits import AddressWaits
from egor_scrapy.rules.politeness import redirect_pause
from egor_scrapy.rules.urls import host_of
from egor_scrapy.rules.waits import NO_WAIT, HostWait

_MOST = 20_000
_ADDRESS = "@"  # before an address that is saved among the hosts
_ADDRESSES_TOLD = 50  # a fetcher learns of any others from their own replies


class HostWaits:
    """Invariant: a host's `until` includes the Crawl-delay after each request that it may have had."""

    def __init__(self, saved: Mapping[str, HostWait]) -> None:
        self.by_host = dict(saved)
        self._addresses = AddressWaits()
        self._addresses.hold({key[1:]: wait.until for key, wait in saved.items() if key[0] == _ADDRESS}, 0.0)

    def note(self, visit: Visit) -> None:
        if visit.is_rate_limited:
            refusal = visit.address, host_of(visit.url), visit.retry_after, visit.time
            if until := self._addresses.note_refusal(*refusal):
                self._pause(_ADDRESS + visit.address, until)
        elif visit.retry_after and visit.redirect:
            self._pause(host_of(visit.redirect), visit.time + redirect_pause(visit.retry_after))
        is_about_host = visit.requested or (visit.kind is Kind.LINKS and not visit.links)  # as it moves
        if not (is_about_host and (visit.pause or visit.crawl_delay or self.by_host)):
            return
        old = self.by_host.get(host := host_of(visit.url), NO_WAIT)
        if not (visit.pause or visit.crawl_delay) and old.until <= visit.time:
            self.by_host.pop(host, None)
            return
        self.by_host[host] = old.updated(until=visit.time + visit.pause, crawl_delay=visit.crawl_delay)
        if len(self.by_host) > _MOST * 1.25:
            self.by_host = dict(sorted(self.by_host.items(), key=lambda item: item[1].until)[-_MOST:])

    def _pause(self, key: str, until: float) -> None:
        self.by_host[key] = self.by_host.get(key, NO_WAIT).updated(until=until)

    def of_hosts(self) -> list[tuple[str, HostWait]]:
        return [(host, wait) for host, wait in self.by_host.items() if host[0] != _ADDRESS]

    def owed_by_address(self, now: float) -> dict[str, float]:
        """The seconds left for the addresses that were paused last."""
        return dict([*self._addresses.seconds_left(now).items()][-_ADDRESSES_TOLD:])

    def assume_asked(self, hosts: Iterable[str], now: float) -> None:
        """For hosts that may have had a request with no Visit. One whose wait is not over has had none."""
        for host in list(hosts):
            if (wait := self.by_host.get(host)) and wait.until <= now:
                self.by_host[host] = wait.updated(until=wait.ready_at(last_reply=now, delay=0))

    def owed(self, host: str, *, now: float, taken_over: float, delay: float) -> tuple[float, float]:
        """Seconds to wait, and the Crawl-delay. Any host may have been asked as late as `taken_over`."""
        wait = self.by_host.get(host, NO_WAIT)
        return max(
            HostWait(wait.until).ready_at(last_reply=taken_over, delay=delay) - now, 0.0
        ), wait.crawl_delay
