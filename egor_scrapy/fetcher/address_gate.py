"""The gate between a host whose pause is over and its turn: where may it connect, and may it yet?

A host that does not pass stays parked until its name is known, goes back in line, or has its queue declined.
"""

from collections.abc import Callable

from egor_scrapy.fetcher.host_queue import HostQueue
from egor_scrapy.fetcher.lookups import LookupQueue
from egor_scrapy.fetcher.pacer import Pacer
from egor_scrapy.fetcher.proxies import Proxies
from egor_scrapy.fetcher.ticket import Verdict
from egor_scrapy.rules.address_waits import AddressWaits
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.http.dns import MAX_LOOKUPS_AT_ONCE, Resolver
from egor_scrapy.web.http.messages import DownloadFailed

_NOT_PUBLIC = "{} is not a public address, and no seed names this host; see EGOR_ALLOWED_NETWORKS"
_ADDRESS_WAITS = "hosts at its address ask for a pause of {:.0f} s, which is over EGOR_MAX_WAIT"


class AddressGate:
    def __init__(
        self,
        pacer: Pacer,
        resolver: Resolver,
        guard: AddressGuard,
        proxies: Proxies,
        waits: AddressWaits,
        *,
        max_wait: float,
        decline_queue: Callable[[HostQueue, Verdict], None],
        on_looked_up: Callable[[], None],
    ) -> None:
        self._pacer, self._resolver, self._guard, self._proxies = pacer, resolver, guard, proxies
        self._waits, self._max_wait = waits, max_wait
        self._decline_queue, self._on_looked_up = decline_queue, on_looked_up
        self._lookups = LookupQueue(self._look_up, MAX_LOOKUPS_AT_ONCE)

    def addresses(self, host: HostQueue, now: float) -> tuple[str, ...] | None:
        """Where the host's next request may connect, or None if it must wait or has been declined."""
        proxy = host.queue[0].proxy = self._proxies.proxy_for(host.queue[0].url)
        try:
            addresses = host.looked_up or self._resolver.cached(host.name)
        except DownloadFailed as error:
            self._fail_lookup(host, error)
            return None
        host.looked_up = ()
        if addresses is None:
            if proxy:  # the proxy looks the name up
                return ()
            self._lookups.add(host)
            return None
        if not (allowed := self._guard.allowed(addresses, is_seed_host=host.is_seed_host)):
            self._decline_queue(
                host, Verdict(State.REFUSED, Reason.ADDRESS, _NOT_PUBLIC.format(addresses[0]))
            )
        elif (until := self._waits.until(allowed)) <= now:
            return allowed
        elif until - now > self._max_wait:
            detail = _ADDRESS_WAITS.format(until - now)
            self._decline_queue(host, Verdict(State.PENDING, Reason.HOST_ASKED_TO_WAIT, detail))
        else:
            host.wait, host.booked_at = host.wait.updated(until=until), None
        self._pacer.unpark(host)
        return None

    async def _look_up(self, host: HostQueue) -> None:
        try:
            host.looked_up = await self._resolver.resolve(host.name)
            self._pacer.unpark(host)
        except DownloadFailed as error:
            self._fail_lookup(host, error)
        self._on_looked_up()

    def _fail_lookup(self, host: HostQueue, error: DownloadFailed) -> None:
        for ticket in host.queue:
            ticket.visit.retryable = True
        self._decline_queue(host, Verdict(State.FAILED, error.reason, error.detail))
        self._pacer.unpark(host)

    def stop(self) -> None:
        self._lookups.cancel()
