"""One connection to a server or proxy, which carries one request at a time."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Protocol, cast

from OpenSSL import SSL

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.reader import ReplyReader
from egor_scrapy.web.http.response import MAX_HEAD, Head
from egor_scrapy.web.http.tls import TlsSession, handshake_failure, not_tls, reason_of


class Pausable(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...


class BytesInFlight:
    """Caps the bytes of all bodies being read, by pausing their connections.

    Invariant: while any connection is paused, one that holds bytes is not (the leader), so
    bytes are always on their way to being released. The total can pass the limit by the
    leader's body, and by the allowance and one read for each other connection.
    """

    def __init__(self, limit: int, *, allowance: int) -> None:
        self._limit = limit
        self._allowance = allowance  # a body this small never waits, so big files cannot stall pages
        self._held: dict[Pausable, int] = {}
        self._paused: set[Pausable] = set()
        self._leader: Pausable | None = None
        self.total = 0

    def hold(self, connection: Pausable, size: int) -> None:
        """`connection` now has `size` bytes of a body that is not whole."""
        self.total += size - self._held.get(connection, 0)
        self._held[connection] = size
        if self.total <= self._limit or size <= self._allowance:
            return
        if self._leader is None:
            self._leader = connection
        elif connection is not self._leader and connection not in self._paused:
            self._paused.add(connection)
            connection.pause()

    def release(self, connection: Pausable) -> None:
        if connection not in self._held:
            return
        self.total -= self._held.pop(connection)
        self._paused.discard(connection)
        if self.total <= self._limit:
            self._leader = None
            while self._paused:
                self._paused.pop().resume()
        elif connection is self._leader:
            self._leader = max(self._paused, key=self._held.__getitem__, default=None)
            if self._leader is not None:
                self._paused.remove(self._leader)
                self._leader.resume()


class Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    _write: Callable[[bytes], None]  # to the innermost layer
    _answered: asyncio.Future[Exception | None]

    def __init__(self, address: str, in_flight: BytesInFlight) -> None:
        self.address = address
        self.latency = 0.0  # of the last reply
        self.closed = False
        self.on_unusable: Callable[[Connection], None] | None = None  # set while it is idle
        self._in_flight = in_flight
        self._sessions: list[TlsSession] = []  # outermost first
        self._handshaken: asyncio.Future[None] | None = None
        self._reader: ReplyReader | None = None
        self._sent_at = 0.0
        self._paused = False
        self._unsolicited = b""  # some servers send bytes before the request

    async def start_tls(self, context: SSL.Context, host: str) -> TlsSession:
        """Inside any TLS that it has already, as with an https proxy. Raises DownloadFailed."""
        if self._unsolicited:
            raise not_tls()
        session = TlsSession(context, host, self._write)
        if not (self.closed or self._transport.is_closing()):
            self._handshaken = asyncio.get_running_loop().create_future()
            self._sessions.append(session)
            self._write = session.send
            self.data_received(b"")
            await self._handshaken
        if not session.is_established:
            raise session.handshake_failure()
        return session

    def certificate(self) -> bytes:
        """The server's, in DER. Not after `close`."""
        return self._sessions[-1].certificate()

    async def exchange(self, request: bytes, reader: ReplyReader) -> Head:
        """Send `request`, and feed `reader` until it is done."""
        self._answered = asyncio.get_running_loop().create_future()
        self._reader = reader
        self._sent_at = time.monotonic()
        try:
            if not self.closed and not self._transport.is_closing():
                self._send(request)
            if self._unsolicited:
                unsolicited, self._unsolicited = self._unsolicited, b""
                self.resume()
                self._receive(unsolicited)
            if self.closed:
                self.connection_lost(None)
            failure = await self._answered
        finally:
            self._reader = None
            self._in_flight.release(self)
        if failure is not None:
            raise failure
        assert reader.head is not None
        return reader.head

    def is_clean(self) -> bool:
        """Whether it is open, with nothing left over in either direction."""
        return not (self.closed or self._unsolicited or self._transport.get_write_buffer_size())

    def close(self) -> None:
        self._abort()
        while self._sessions:
            self._sessions.pop().close()

    def pause(self) -> None:
        if not self._paused and not self.closed:
            self._paused = True
            self._transport.pause_reading()

    def resume(self) -> None:
        if self._paused and not self.closed:
            self._paused = False
            self._transport.resume_reading()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._write = self._transport.write

    def data_received(self, data: bytes) -> None:
        end = None
        try:
            for session in self._sessions:
                data = session.receive(data)
                end = end or session.end
        except SSL.Error as error:  # an outer layer could not send
            data, end = b"", error
        if self._handshaken is not None and self._sessions[-1].is_established:
            self._end_handshake()
        if data:
            self._receive(data)
        if end is not None:
            self._break_off(end)

    def _receive(self, data: bytes) -> None:
        reader = self._reader
        if reader is None:
            self._receive_unsolicited(data)
            return
        if reader.head is None:
            self.latency = time.monotonic() - self._sent_at
        try:
            reader.feed(data)
        except Exception as error:  # noqa: BLE001  (`exchange` raises it)
            self._finish(error)
            return
        if reader.done:
            self._finish(None)
        else:
            self._in_flight.hold(self, reader.size)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self._end_handshake()
        if self.on_unusable is not None:
            self.on_unusable(self)
        reader = self._reader
        if reader is None:
            return
        # Many servers close TLS with no close_notify; browsers take that as a plain end.
        if exc is not None and not isinstance(exc, SSL.ZeroReturnError):
            self._finish(reader.not_http_failure() or _broken(exc, started=reader.started))
            return
        try:
            reader.end()
        except DownloadFailed as failure:
            self._finish(failure)
        else:
            self._finish(None)

    def _send(self, data: bytes) -> None:
        try:
            self._write(data)
        except SSL.Error as error:
            self._break_off(error)

    def _abort(self) -> None:
        # A graceful close would keep the descriptor for as long as the server stays silent.
        if not self.closed:
            self.closed = True
            self._transport.abort()

    def _break_off(self, error: SSL.Error) -> None:
        self._abort()
        self.connection_lost(error)

    def _end_handshake(self) -> None:
        handshaken, self._handshaken = self._handshaken, None
        if handshaken is not None and not handshaken.done():
            handshaken.set_result(None)

    def _receive_unsolicited(self, data: bytes) -> None:
        self._unsolicited += data
        if self.on_unusable is not None:
            self.on_unusable(self)
        elif len(self._unsolicited) > MAX_HEAD:
            self.pause()

    def _finish(self, failure: Exception | None) -> None:
        self._reader = None
        if not self._answered.done():
            self._answered.set_result(failure)


def _broken(error: Exception, *, started: bool) -> DownloadFailed:
    if isinstance(error, SSL.Error) and not started:
        # In TLS 1.3 a server's refusal, as of a client with no certificate, follows the handshake.
        return handshake_failure(error)
    return DownloadFailed(Reason.CONNECTION_LOST, f"the connection broke: {describe(error)}")


def describe(error: Exception) -> str:
    """The system's short description of `error`, the same on every event loop."""
    if isinstance(error, SSL.Error):
        return reason_of(error)
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    return str(error) or type(error).__name__
