"""Real web servers on loopback, which answer as a test says and remember what they were asked."""

import asyncio
import errno
import math
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from html import escape
from http.client import responses
from itertools import pairwise
from ssl import SSLContext


@dataclass
class Hit:
    site: int
    method: str
    path: str  # as sent, with its query
    headers: dict[str, str]  # names in lower case
    body: bytes
    arrived: float  # time.monotonic()
    answered: float | None = None  # when the reply went or the client hung up; None until then


@dataclass(frozen=True)
class Answer:
    body: str | bytes = ""
    status: int = 200
    type: str | None = "text/html"
    headers: Iterable[tuple[str, str | bytes]] | Mapping[str, str | bytes] = ()
    wait: float = 0.0  # seconds before the first byte
    raw: bytes | None = None  # sent in place of the whole reply; then the connection closes
    endless: bytes | tuple[bytes, float] | None = None  # then this for ever, with that pause between

    def encoded(self, *, with_body: bool) -> bytes:
        if self.raw is not None:
            return self.raw
        body = _bytes(self.body)
        headers = list(self.headers.items() if isinstance(self.headers, Mapping) else self.headers)
        given = {name.lower() for name, _ in headers}
        if self.type is not None and "content-type" not in given:
            headers.insert(0, ("Content-Type", self.type))
        if self.endless is None and not given & {"content-length", "transfer-encoding"}:
            headers.append(("Content-Length", str(len(body))))
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, 'Unknown')}".encode()]
        lines += [_bytes(name) + b": " + _bytes(value) for name, value in headers]
        return b"\r\n".join([*lines, b"", body if with_body and self.status not in (204, 304) else b""])


def page(*hrefs: str, text: str = "") -> str:
    """HTML with these links. `text` goes in as it is, so it may hold markup."""
    links = "".join(f'<a href="{escape(href)}">link</a>\n' for href in hrefs)
    return f'<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head><body>{text}\n{links}</body></html>'


def site(routes: Mapping[str, str | Answer | list[Answer]]) -> Callable[[Hit], Answer]:
    """Answers by path, and 404 otherwise. Each site goes through a list in turn, then repeats its last."""
    turns = Counter()

    def answer(hit: Hit) -> Answer:
        found = routes.get(hit.path, Answer("Not found", 404))
        if isinstance(found, list):
            found = found[min(turns[hit.site, hit.path], len(found) - 1)]
            turns[hit.site, hit.path] += 1
        if isinstance(found, str):
            return Answer(found, type="text/plain" if hit.path == "/robots.txt" else "text/html")
        return found

    return answer


class Web:
    """Sites 0, 1, ... at 127.88.0.1, 127.88.0.2, ..., all on one port.

    `answer` runs on the servers' thread. What it raises is raised again when the `with` block ends.
    """

    def __init__(self, sites: int, answer: Callable[[Hit], Answer], tls: SSLContext | None = None) -> None:
        self.sites, self.answer, self.tls = sites, answer, tls
        self.hits: list[Hit] = []
        self._faults: list[Exception] = []
        self._clients: set[asyncio.StreamWriter] = set()

    def __enter__(self) -> "Web":
        listeners = _listen([self.host(number) for number in range(self.sites)])
        self.port = listeners[0].getsockname()[1]
        self._stopping = asyncio.Event()
        started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(listeners, started)], daemon=True)
        self._thread.start()
        assert started.wait(30), "the test web did not start"
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        if self._faults:
            raise self._faults[0]

    @staticmethod
    def host(site: int) -> str:
        return f"127.88.{site // 250}.{site % 250 + 1}"

    def url(self, site: int, path: str = "/") -> str:
        return f"{'https' if self.tls else 'http'}://{self.host(site)}:{self.port}{path}"

    def pages(self, since: int = 0) -> list[str]:
        """The URLs requested from `hits[since]` on, in order and with repeats, less robots.txt."""
        return [self.url(hit.site, hit.path) for hit in self.hits[since:] if hit.path != "/robots.txt"]

    def shortest_pause(self, site: int) -> float:
        """From a reply to the site's next request: negative if they overlapped, infinite with no pair."""
        hits = [hit for hit in self.hits if hit.site == site]
        pauses = (after.arrived - (before.answered or time.monotonic()) for before, after in pairwise(hits))
        return min(pauses, default=math.inf)

    async def _run(self, listeners: list[socket.socket], started: threading.Event) -> None:
        self._loop = asyncio.get_running_loop()
        servers = [
            await asyncio.start_server(
                partial(self._serve, number), sock=listener, ssl=self.tls, limit=1 << 20
            )
            for number, listener in enumerate(listeners)
        ]
        started.set()
        await self._stopping.wait()
        for listener in listeners:
            self._loop.remove_reader(listener)
        for writer in self._clients:
            writer.transport.abort()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            if (await asyncio.wait(tasks, timeout=1))[1]:
                break
        # Last, as asyncio leaks a connection that is half accepted when its server closes. The warning
        # comes with a later garbage collection, and fails whichever test is running then.
        for server in servers:
            server.close()

    async def _serve(self, site: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):
                while not self._stopping.is_set() and (hit := await _read_request(site, reader)):
                    self.hits.append(hit)
                    if not await _reply(hit, self.answer(hit), reader, writer):
                        break
                writer.close()
                await writer.wait_closed()
        except Exception as fault:  # noqa: BLE001 (it belongs to the test's thread)
            self._faults.append(fault)
        finally:
            self._clients.discard(writer)
            writer.transport.abort()


async def _read_request(site: int, reader: asyncio.StreamReader) -> Hit | None:
    first = await reader.readexactly(1)
    if not first.isalpha():
        return None  # a TLS greeting: hang up, as a plain server would
    head = first + await reader.readuntil(b"\r\n\r\n")
    arrived = time.monotonic()
    request, *lines = head.decode("latin-1").split("\r\n")[:-2]
    method, path, _ = request.split(" ")
    values = {}
    for name, _, value in (line.partition(":") for line in lines):
        values.setdefault(name.lower(), []).append(value.strip())
    headers = {name: ", ".join(each) for name, each in values.items()}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Hit(site, method, path, headers, body, arrived)


async def _reply(
    hit: Hit, answer: Answer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> bool:
    """Whether the connection may be used again."""
    try:
        if answer.wait and await _hangs_up(reader, within=answer.wait):
            return False
        reply = answer.encoded(with_body=hit.method != "HEAD")
        # Taken before the write, so that a busy machine cannot make a pause look shorter than it was.
        hit.answered = time.monotonic()
        writer.write(reply)
        await writer.drain()
        if answer.endless is not None:
            piece, pause = answer.endless if isinstance(answer.endless, tuple) else (answer.endless, 0.001)
            while not await _hangs_up(reader, within=pause):
                hit.answered = time.monotonic()
                writer.write(piece)
                await writer.drain()
            return False
        return answer.raw is None and hit.headers.get("connection", "").lower() != "close"
    finally:
        hit.answered = hit.answered or time.monotonic()


async def _hangs_up(reader: asyncio.StreamReader, *, within: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(within):
            await reader.read(1)
            return True
    return False


def _listen(hosts: list[str]) -> list[socket.socket]:
    """A port that is free on the first address may be taken on another, so this can take a few tries."""
    while True:
        with ExitStack() as opened:
            listeners: list[socket.socket] = []
            try:
                for host in hosts:
                    port = listeners[0].getsockname()[1] if listeners else 0
                    listeners.append(opened.enter_context(socket.create_server((host, port))))
            except OSError as error:
                if error.errno != errno.EADDRINUSE or not listeners:
                    raise
            else:
                opened.pop_all()
                return listeners


def _bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text
