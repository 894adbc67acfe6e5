"""The generated web's HTTP server, and its count of what was asked."""

import asyncio
import errno
import resource
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

from benchmarks.pages import ROBOTS, Pages, page_of


@dataclass(slots=True)
class Report:
    """What the server has seen since it was reset. Times are time.monotonic(), which processes share."""

    requests: int = 0  # for anything but robots.txt
    robots: int = 0  # requests for that
    distinct: int = 0  # pages that exist
    began: float = 0.0  # with a request of any kind
    first: float = 0.0
    last: float = 0.0
    shortest_pause: float | None = None  # from a host's reply to its next request; 0 if two overlapped

    @property
    def all_requests(self) -> int:
        return self.requests + self.robots

    @property
    def pages_per_second(self) -> float:
        if self.last == self.first:
            return 0.0
        return (self.distinct - 1) / (self.last - self.first)


class Server:
    def __init__(self, content: Pages, *, hosts: int, pages: int, latency: float) -> None:
        self._content, self._hosts, self._pages, self._latency = content, hosts, pages, latency
        self._waiting = [0] * hosts
        self.reset()

    def reset(self) -> None:
        self.report = Report()
        self._seen: set[int] = set()
        self._replied: dict[int, float] = {}

    def fetched(self) -> list[tuple[int, int]]:
        """Hosts and pages."""
        return [(number % self._hosts, number // self._hosts) for number in self._seen]

    def request(self, host: int, path: str, transport: asyncio.Transport) -> None:
        now, report = time.monotonic(), self.report
        report.began = report.began or now
        if self._waiting[host] or host in self._replied:
            pause = 0.0 if self._waiting[host] else now - self._replied[host]
            if report.shortest_pause is None or pause < report.shortest_pause:
                report.shortest_pause = pause
        if path == "/robots.txt":
            report.robots += 1
            reply = _reply(b"200 OK", b"text/plain", ROBOTS)
        else:
            report.requests += 1
            report.first, report.last = report.first or now, now
            reply = self._page(host, path)
        self._waiting[host] += 1
        if self._latency:
            asyncio.get_running_loop().call_later(self._latency, self._send, host, reply, transport)
        else:
            self._send(host, reply, transport)

    def _page(self, host: int, path: str) -> bytes:
        page = page_of(path)
        if page is None or page >= self._pages:
            return _reply(b"404 Not Found", b"text/plain", b"Not found\n")
        self._seen.add(page * self._hosts + host)
        self.report.distinct = len(self._seen)
        return _reply(b"200 OK", b"text/html; charset=utf-8", self._content.body(host, page))

    def _send(self, host: int, reply: bytes, transport: asyncio.Transport) -> None:
        self._waiting[host] -= 1
        self._replied[host] = time.monotonic()
        if not transport.is_closing():
            transport.write(reply)


class Connection(asyncio.Protocol):
    def __init__(self, server: Server, host: int) -> None:
        self._server, self._host, self._received = server, host, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *requests, self._received = (self._received + data).split(b"\r\n\r\n")
        for request in requests:
            if request.startswith(b"GET "):
                self._server.request(self._host, request.split(b" ", 2)[1].decode("latin-1"), self._transport)
            else:
                self._transport.close()


def listen(addresses: list[str]) -> list[socket.socket]:
    """A socket for each address, all on one port. A wildcard would be open to the network too."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(soft, 2 * len(addresses) + 4096)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if allowed < len(addresses) + 512:
        raise SystemExit(f"{len(addresses):,} hosts need more than {hard:,} open files. Raise `ulimit -Hn`.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    while True:
        with ExitStack() as opened:
            listeners: list[socket.socket] = []
            try:
                for address in addresses:
                    port = listeners[0].getsockname()[1] if listeners else 0
                    listeners.append(opened.enter_context(socket.create_server((address, port))))
            except OSError as error:
                # The port that was free on the first address may be taken on another.
                if error.errno != errno.EADDRINUSE or not listeners:
                    raise
            else:
                opened.pop_all()
                return listeners


def _reply(status: bytes, content_type: bytes, body: bytes) -> bytes:
    head = b"HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n"
    return head % (status, content_type, len(body)) + body
