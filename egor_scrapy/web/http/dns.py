"""Host names to addresses, asynchronously, with a bounded cache that holds failures too."""

import asyncio
import math
import socket
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import ip_address

import aiodns
from aiodns import error as ares

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.stalls import LEAST_STALL

# Addresses and their TTL in seconds. No addresses means that there is no such name;
# any exception is a transient failure.
Lookup = Callable[[str], Awaitable[tuple[list[str], float]]]
_Answer = tuple[str, ...] | str  # the addresses, or why there are none

MIN_TTL = 60.0
MAX_TTL = 3600.0
NO_SUCH_NAME_TTL = 300.0
TRANSIENT_FAILURE_TTL = 0.5  # less than the first back-off, so that a retry really asks again
MAX_LOOKUPS_AT_ONCE = 64
MAX_ADDRESSES_PER_FAMILY = 8

_LOOPBACK = ("127.0.0.1", "::1")
_NO_SUCH_NAME = (ares.ARES_ENOTFOUND, ares.ARES_ENODATA, ares.ARES_ENONAME, ares.ARES_EBADNAME)
_ARES_AI_NOSORT = 1 << 7  # sorting would open a socket for each address


class Resolver:
    def __init__(
        self,
        *,
        size: int = 10_000,
        timeout: float = 10.0,
        lookup: Lookup | None = None,
        nameservers: Sequence[str] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._size = size
        self._timeout = timeout
        self._lookup = lookup or self._ask_c_ares
        self._nameservers = list(nameservers)
        self._clock = clock
        self._cache: OrderedDict[str, tuple[_Answer, float]] = OrderedDict()  # least recently used first
        self._pending: dict[str, asyncio.Task[_Answer]] = {}
        self._slots = asyncio.Semaphore(MAX_LOOKUPS_AT_ONCE)
        self._channel: aiodns.DNSResolver | None = None

    def cached(self, host: str) -> tuple[str, ...] | None:
        """None when a lookup is needed. Raises DownloadFailed for a failure that is remembered."""
        entry = self._cache.get(host)
        if entry is not None and entry[1] > self._clock():
            self._cache.move_to_end(host)
            return _addresses(entry[0])
        fixed = _without_lookup(host)
        if fixed is not None:
            self._remember(host, fixed, math.inf)
        return fixed

    async def resolve(self, host: str) -> tuple[str, ...]:
        """At least one address, IPv4 first. Raises DownloadFailed."""
        if (known := self.cached(host)) is not None:
            return known
        task = self._pending.get(host)
        if task is None:
            task = self._pending[host] = asyncio.create_task(self._look_up_and_cache(host))
            task.add_done_callback(lambda _: self._pending.pop(host))
        await asyncio.wait([task])  # unlike `await task`, leaves it running if this caller is cancelled
        return _addresses(f"the lookup of {host} was stopped" if task.cancelled() else task.result())

    async def close(self) -> None:
        tasks = list(self._pending.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._channel is not None:
            channel, self._channel = self._channel, None
            await channel.close()

    async def _look_up_and_cache(self, host: str) -> _Answer:
        answer, ttl = await self._ask(host)
        self._remember(host, answer, ttl)
        return answer

    async def _ask(self, host: str, *, again: bool = True) -> tuple[_Answer, float]:
        try:
            async with self._slots, asyncio.timeout(self._timeout) as timeout:
                found, ttl = await self._lookup(host)
        except TimeoutError:
            if again and asyncio.get_running_loop().time() - (timeout.when() or 0) > LEAST_STALL:
                return await self._ask(host, again=False)  # the answer may have come, and not been read
            return f"no name server answered for {host} within {self._timeout:g} s", TRANSIENT_FAILURE_TTL
        except Exception as error:  # noqa: BLE001  (every caller gets it as DownloadFailed)
            cause = error.args[-1] if error.args else type(error).__name__
            return f"the lookup of {host} failed: {cause}", TRANSIENT_FAILURE_TTL
        if not found:
            return f"no such host: {host}", NO_SUCH_NAME_TTL
        distinct = dict.fromkeys(found)
        v4 = [address for address in distinct if ":" not in address][:MAX_ADDRESSES_PER_FAMILY]
        v6 = [address for address in distinct if ":" in address][:MAX_ADDRESSES_PER_FAMILY]
        return (*v4, *v6), min(max(ttl, MIN_TTL), MAX_TTL)

    async def _ask_c_ares(self, host: str) -> tuple[list[str], float]:
        if self._channel is None:
            # c-ares doubles its wait on each try: three tries fit in seven times the first.
            self._channel = aiodns.DNSResolver(self._nameservers, timeout=self._timeout / 7, tries=3)
        try:
            result = await self._channel.getaddrinfo(host, type=socket.SOCK_STREAM, flags=_ARES_AI_NOSORT)
        except ares.DNSError as error:
            if error.args[0] in _NO_SUCH_NAME:
                return [], 0.0
            raise
        addresses = [node.addr[0] for node in result.nodes]
        ttl = min((node.ttl for node in result.nodes), default=0)
        return [each.decode() if isinstance(each, bytes) else each for each in addresses], ttl

    def _remember(self, host: str, answer: _Answer, ttl: float) -> None:
        self._cache[host] = answer, self._clock() + ttl
        self._cache.move_to_end(host)
        if len(self._cache) > self._size:
            self._cache.popitem(last=False)


def _addresses(answer: _Answer) -> tuple[str, ...]:
    if isinstance(answer, str):
        raise DownloadFailed(Reason.DNS, answer)
    return answer


def _without_lookup(host: str) -> tuple[str, ...] | None:
    if host.lower().removesuffix(".").rpartition(".")[2] == "localhost":  # RFC 6761 6.3
        return _LOOPBACK
    if ":" not in host and not host[-1:].isdigit():
        return None
    literal = host.removeprefix("[").removesuffix("]")
    try:
        ip_address(literal)
    except ValueError:
        return None
    return (literal,)
