"""Makes a connection: TCP to one of the addresses, then the proxy's tunnel, then TLS."""

import asyncio
import errno
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.connection import BytesInFlight, Connection, describe
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.proxy import Proxy
from egor_scrapy.web.http.reader import ReplyReader
from egor_scrapy.web.http.request import Origin
from egor_scrapy.web.http.trust import TrustStore

MAX_SECONDS_BEFORE_NEXT_ADDRESS = 5.0
MAX_UNRESPONSIVE_ADDRESSES = 1024
DESCRIPTOR_WAIT_SECONDS = 0.05


@dataclass(slots=True)
class FetchState:
    """One fetch's deadline, and what to report if it passes now."""

    deadline: float  # on the loop's clock
    reason: Reason = Reason.TIMEOUT
    missing: str = "no whole reply"
    reader: ReplyReader | None = None
    aborted: bool = False
    sent: bool = False

    def awaits(self, reason: Reason, missing: str) -> None:
        self.reason, self.missing = reason, missing

    def seconds_left(self) -> float:
        return max(0.0, self.deadline - asyncio.get_running_loop().time())


class Dialer:
    def __init__(
        self,
        trust: TrustStore,
        in_flight: BytesInFlight,
        bind_address: str | None,
        free_descriptors: Callable[[], None],
    ) -> None:
        self._trust = trust
        self._in_flight = in_flight
        self._local = (_checked(bind_address), 0) if bind_address else None
        self._free_descriptors = free_descriptors
        self._unresponsive: dict[str, None] = {}  # addresses that did not answer in time, oldest first

    async def dial(
        self, origin: Origin, proxy: Proxy | None, addresses: Sequence[str], attempt: FetchState
    ) -> Connection:
        return await self._dial(origin, proxy, addresses, attempt, checks=True)

    async def certificate_of(
        self, origin: Origin, proxy: Proxy | None, addresses: Sequence[str], attempt: FetchState
    ) -> bytes:
        """In DER, and unchecked. A handshake that fails does not show it."""
        connection = await self._dial(origin, proxy, addresses, attempt, checks=False)
        try:
            return connection.certificate()
        finally:
            connection.close()

    async def _dial(
        self,
        origin: Origin,
        proxy: Proxy | None,
        addresses: Sequence[str],
        attempt: FetchState,
        *,
        checks: bool,
    ) -> Connection:
        if proxy is None:
            attempt.awaits(Reason.CONNECT, f"no connection to {origin.endpoint}")
            connection = await self._connect_to_any(addresses, origin, attempt)
        else:
            attempt.awaits(Reason.PROXY, f"proxy {proxy.origin.endpoint}: no connection")
            try:
                secure = origin.secure or proxy.origin.secure
                connection = await self._connect(proxy.origin.host, proxy.origin.port, 0, secure, attempt)
            except (OSError, UnicodeError) as error:
                raise proxy.failure(describe(error)) from None
            connection.address = ""
        try:
            if proxy is not None:
                await self._open_tunnel(connection, origin, proxy, attempt)
            if origin.secure:
                attempt.awaits(Reason.CONNECT, f"no TLS handshake with {origin.endpoint}")
                if checks:
                    await self._start_checked_tls(connection, origin.host)
                else:
                    await connection.start_tls(self._trust.unchecked_context, origin.host)
        except BaseException:
            connection.close()
            raise
        return connection

    async def _start_checked_tls(self, connection: Connection, host: str) -> None:
        self._trust.check_name(host, await connection.start_tls(self._trust.context_for(host), host))

    async def _connect_to_any(
        self, addresses: Sequence[str], origin: Origin, attempt: FetchState
    ) -> Connection:
        """One at a time, so that a fetch never holds two sockets."""
        causes = []
        for tried, address in enumerate(sorted(addresses, key=self._unresponsive.__contains__)):
            left = len(addresses) - tried
            share = min(attempt.seconds_left() / min(left, 3), MAX_SECONDS_BEFORE_NEXT_ADDRESS)
            try:
                async with asyncio.timeout(share if left > 1 else None):
                    connection = await self._connect(
                        address, origin.port, socket.AI_NUMERICHOST, origin.secure, attempt
                    )
            except TimeoutError:
                causes.append("no answer in time")
                self._mark_unresponsive(address)
            except OSError as error:
                causes.append(describe(error))
            else:
                self._unresponsive.pop(address, None)
                return connection
        # The later addresses are mostly IPv6, whose "unreachable" would hide the real cause.
        cause = causes[0] if causes else "it has no address"
        raise DownloadFailed(Reason.CONNECT, f"cannot connect to {origin.endpoint}: {cause}")

    async def _connect(
        self, host: str, port: int, flags: int, secure: bool, attempt: FetchState
    ) -> Connection:
        loop = asyncio.get_running_loop()
        factory = partial(Connection, host, self._in_flight)
        while True:
            try:
                if secure:
                    _ = self._trust.context  # reading the stores needs a descriptor too
                _, made = await loop.create_connection(
                    factory, host, port, flags=flags, local_addr=self._local
                )
            except OSError as error:
                if error.errno not in (errno.EMFILE, errno.ENFILE):
                    raise
                attempt.awaits(Reason.CONNECT, "too many open files (see ulimit -n): no connection")
                self._free_descriptors()
                await asyncio.sleep(DESCRIPTOR_WAIT_SECONDS)
            else:
                return made

    async def _open_tunnel(
        self, connection: Connection, origin: Origin, proxy: Proxy, attempt: FetchState
    ) -> None:
        attempt.awaits(Reason.PROXY, f"proxy {proxy.origin.endpoint}: no answer")
        try:
            if proxy.origin.secure:
                await self._start_checked_tls(connection, proxy.origin.host)
            if not origin.secure:
                return
            head = await connection.exchange(proxy.tunnel_request(origin), ReplyReader("CONNECT"))
        except DownloadFailed as failure:
            raise proxy.failure(failure.detail) from None
        if head.status >= 300:
            raise proxy.refusal(head.status)

    def _mark_unresponsive(self, address: str) -> None:
        self._unresponsive[address] = None
        if len(self._unresponsive) > MAX_UNRESPONSIVE_ADDRESSES:
            del self._unresponsive[next(iter(self._unresponsive))]


def _checked(bind_address: str) -> str:
    try:
        return str(ip_address(bind_address))
    except ValueError:
        raise BadInput(f'cannot send from "{bind_address}": give an IP address, such as 192.0.2.7') from None
