"""An HTTP/1.1 client for crawling.

General clients rebuild the reply's head, refuse replies that browsers show, and do not
count idle connections against their limit. This one keeps the head byte for byte for the
stream, and connects only to addresses that the caller has judged.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.compression import decode_reply
from egor_scrapy.web.http.connect import Dialer, FetchState
from egor_scrapy.web.http.connection import BytesInFlight, Connection
from egor_scrapy.web.http.messages import IDEMPOTENT, DownloadFailed, DownloadStopped, Query, Reply, Router
from egor_scrapy.web.http.pool import Pool, Route
from egor_scrapy.web.http.proxy import proxy_of
from egor_scrapy.web.http.reader import ReplyReader, WatchedReader
from egor_scrapy.web.http.request import request_head, split_url
from egor_scrapy.web.http.response import Head
from egor_scrapy.web.http.stalls import StallMeter
from egor_scrapy.web.http.tls import UnknownIssuer
from egor_scrapy.web.http.trust import TrustStore

if TYPE_CHECKING:
    from egor_scrapy.web.http.issuers import IssuerFinder

_NO_DEADLINE = 365 * 86400.0


class Client:
    def __init__(
        self,
        *,
        verify: bool = True,
        ca_file: str | None = None,
        bind_address: str | None = None,
        max_connections: int = 500,
        idle_seconds: float = 15.0,
        max_bytes_in_flight: int = 128 * 2**20,
        may_send: Callable[[], bool] = lambda: True,
        route_issuer: Router | None = None,
    ) -> None:
        """`may_send` is asked at the last moment before each request. With `route_issuer`, an intermediate
        certificate that a server has left out is fetched.

        Raises BadInput if `ca_file` or `bind_address` cannot be used.
        """
        in_flight = BytesInFlight(max_bytes_in_flight, allowance=max_bytes_in_flight // (2 * max_connections))
        self._pool = Pool(max_connections, idle_seconds)
        self._route_issuer = route_issuer
        self._issuers: IssuerFinder | None = None
        trust = self._trust = TrustStore(verify=verify, ca_file=ca_file)
        self._dialer = Dialer(trust, in_flight, bind_address, self._pool.close_idle)
        self._running: dict[asyncio.Timeout, FetchState] = {}
        self._stalls = StallMeter(self._extend_deadlines, lambda: bool(self._running))
        self._closed = False
        self._may_send = may_send

    async def fetch(self, query: Query) -> Reply:
        """Raises only DownloadFailed. A timeout of 0 is none."""
        if self._closed:
            raise DownloadStopped()
        self._stalls.watch()
        stalled = self._stalls.so_far()
        seconds = min(query.timeout or _NO_DEADLINE, _NO_DEADLINE)
        attempt = FetchState(asyncio.get_running_loop().time() + seconds)
        timeout = asyncio.timeout_at(attempt.deadline)
        self._running[timeout] = attempt
        try:
            async with timeout:
                reply = await self._fetch(query, attempt)
                stalled = self._stalls.so_far() - stalled  # in the block, as it may put `timeout` off
            if stalled:  # or the host would be taken for a slow one
                reply.latency = max(reply.latency - stalled, 0.0)
            return reply
        except DownloadFailed as failure:
            failure.was_sent = attempt.sent
            failure.had_head = attempt.reader is not None and attempt.reader.head is not None
            raise
        except Exception as error:
            if timeout.expired():
                overdue = _overdue(attempt, seconds)
                overdue.was_sent = attempt.sent
                raise overdue from None
            raise DownloadFailed(Reason.INTERNAL_ERROR, f"{type(error).__name__}: {error}") from error
        finally:
            del self._running[timeout]

    def _extend_deadlines(self, seconds: float) -> None:
        for timeout, attempt in self._running.items():
            if not (attempt.aborted or timeout.expired()):
                attempt.deadline += seconds
                timeout.reschedule(attempt.deadline)

    def abort(self) -> None:
        """Make every fetch in progress fail at once. Later fetches work."""
        for timeout, attempt in self._running.items():
            attempt.aborted = True
            if not timeout.expired():
                timeout.reschedule(0)

    async def close(self) -> None:
        self._closed = True
        self.abort()
        while self._running:
            await asyncio.sleep(0)
        self._pool.close_idle()
        await asyncio.sleep(0)  # the loop closes sockets in its next turn

    async def _fetch(self, query: Query, attempt: FetchState) -> Reply:
        origin, target = split_url(query.url)
        proxy = proxy_of(query)
        forwarder = None if origin.secure else proxy  # a proxy that reads the request itself
        if forwarder:
            target = f"http://{origin.authority}{target}"  # RFC 9112 3.2.2
        asked = request_head(query, origin, target)
        request = (forwarder.authorize(asked) if forwarder else asked) + query.body
        try:
            connection, reader, head = await self._send(request, (origin, proxy), query, attempt)
        except UnknownIssuer as failure:
            await self._fetch_issuers((origin, proxy), query, attempt, failure)
            connection, reader, head = await self._send(request, (origin, proxy), query, attempt)
        except DownloadFailed as failure:
            if forwarder and failure.reason is Reason.BAD_REPLY:
                raise forwarder.failure(failure.detail) from None
            raise
        if forwarder and head.status == 407:
            raise forwarder.refusal(head.status)
        payload = reader.payload()
        body, cut = decode_reply(head.status, head.headers, payload, query.max_size, was_cut=reader.truncated)
        return Reply(
            request_head=asked,
            head=head.raw,
            status=head.status,
            headers=head.headers,
            payload=payload,
            body=body,
            chunked=reader.chunked,
            address=connection.address,
            latency=connection.latency,
            truncated="length" if cut or reader.truncated else "",
            payload_is_whole=not reader.truncated,
            skipped=reader.skipped,
        )

    async def _fetch_issuers(
        self, route: Route, query: Query, attempt: FetchState, failure: UnknownIssuer
    ) -> None:
        """Raises `failure` unless they complete the server's chain."""
        if self._route_issuer is None:
            raise failure
        if self._issuers is None:
            from egor_scrapy.web.http.issuers import IssuerFinder  # slow to import, and seldom needed

            self._issuers = IssuerFinder(self._trust.roots(), self.fetch, self._route_issuer)
        await self._pool.reserve()
        try:
            leaf = await self._dialer.certificate_of(*route, query.addresses, attempt)
        finally:
            self._pool.release()
        attempt.awaits(Reason.TIMEOUT, "no intermediate certificate")
        try:
            issuers = await self._issuers.missing_from(leaf, query)
        except DownloadStopped:
            raise
        except DownloadFailed as cause:
            detail = f"{failure.detail}, whose certificate could not be fetched: {cause.detail}"
            raise DownloadFailed(Reason.CERTIFICATE, detail) from None
        if not issuers:
            raise failure
        self._trust.add_issuers(route[0].host, issuers)

    async def _send(
        self, request: bytes, route: Route, query: Query, attempt: FetchState
    ) -> tuple[Connection, ReplyReader, Head]:
        origin, proxy = route
        reader = attempt.reader = (
            ReplyReader(query.method, query.max_size, query.wants_body)
            if query.watcher is None
            else WatchedReader(query, query.watcher)
        )
        connection = self._pool.take(route, ("",) if proxy else query.addresses)
        if connection is not None:
            try:
                return connection, reader, await self._exchange(connection, route, request, reader, attempt)
            except DownloadFailed:
                # RFC 9112 9.3.1: the server may have closed the idle connection as the request left.
                if reader.started or query.method not in IDEMPOTENT:
                    raise
        attempt.awaits(Reason.TIMEOUT, "all connections are in use: none came free")
        await self._pool.reserve()
        try:
            connection = await self._dialer.dial(origin, proxy, query.addresses, attempt)
        except BaseException:
            self._pool.release()
            raise
        attempt.awaits(Reason.TIMEOUT, "no whole reply")
        return connection, reader, await self._exchange(connection, route, request, reader, attempt)

    async def _exchange(
        self, connection: Connection, route: Route, request: bytes, reader: ReplyReader, attempt: FetchState
    ) -> Head:
        try:
            if not self._may_send():
                raise DownloadStopped()
            if isinstance(reader, WatchedReader) and route[0].secure and not connection.closed:
                reader.watcher.certificate = connection.certificate()
            attempt.sent = True
            head = await connection.exchange(request, reader)
        except BaseException:
            self._pool.discard(connection)
            raise
        if reader.reusable:
            self._pool.keep(route, connection)
        else:
            self._pool.discard(connection)
        return head


def _overdue(attempt: FetchState, seconds: float) -> DownloadFailed:
    if attempt.aborted:
        return DownloadStopped()
    not_http_failure = attempt.reader.not_http_failure() if attempt.reader else None
    return not_http_failure or DownloadFailed(attempt.reason, f"{attempt.missing} within {seconds:g} s")
