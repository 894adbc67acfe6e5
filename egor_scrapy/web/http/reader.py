"""Reads one reply as its bytes arrive: where the body ends (RFC 9112 6.3), and how much is kept. No I/O."""

import sys
from collections.abc import Callable
from io import BytesIO

from egor_scrapy.rules.content_types import START_BYTES, Wanted
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.chunks import ChunkReader, NotChunked
from egor_scrapy.web.http.compression import decode
from egor_scrapy.web.http.messages import DownloadFailed, HeaderMap, Query, ReplyWatcher
from egor_scrapy.web.http.response import Head, HeadReader

MAX_INTERIM_REPLIES = 32
_PACKED_START = 256 << 10  # zstd gives nothing before a whole block has come


class ReplyReader:
    """Call `feed` until `done`, or `end` if the server closes first. Both raise DownloadFailed."""

    def __init__(
        self,
        method: str = "GET",
        max_size: int = 0,
        wants_body: Callable[[int, HeaderMap], Wanted] | None = None,
    ) -> None:
        self._method = method
        self._max_size = max_size or sys.maxsize
        self._wants_body = wants_body
        self._wants_start: Callable[[bytes], bool] | None = None
        self._heads = HeadReader()
        self._interim_replies = 0
        self._chunks: ChunkReader | None = None
        self._length: int | None = None  # None: the body ends when the connection does
        self._payload = BytesIO()
        self.head: Head | None = None
        self.started = False  # a byte has come
        self.done = False
        self.reusable = False  # the next byte on the connection will belong to the next reply
        self.truncated = False
        self.skipped = False

    @property
    def chunked(self) -> bool:
        return self._chunks is not None

    @property
    def size(self) -> int:
        return self._payload.tell()

    def payload(self) -> bytes:
        return self._payload.getvalue()

    def feed(self, data: bytes) -> None:
        self.started = True
        while self.head is None:
            found = self._heads.feed(data)
            if found is None:
                return
            head, data = found
            if head.status >= 200:
                self._begin(head, len(data))
            else:
                self._skip_interim_reply()
        if self.done:
            return
        if self._chunks is None:
            self._feed_plain(self.head, data)
        else:
            self._feed_chunks(self.head, self._chunks, data)
        if self.size > self._max_size:
            self._cut()
        self._judge_start()

    def end(self) -> None:
        if self.head is None:
            self.head = self._heads.end()
        elif self.head.is_redirect():
            pass  # browsers follow it without reading the body, so faults there go unnoticed
        elif self._chunks is not None:
            self._chunks.end()
        elif self._length is not None:
            raise DownloadFailed(
                Reason.CONNECTION_LOST, f"the connection closed after {self.size} of {self._length} bytes"
            )
        self.done = True
        self._judge_start()

    def not_http_failure(self) -> DownloadFailed | None:
        """A failure if all that has come so far is something other than HTTP."""
        return None if self.head else self._heads.not_http_failure()

    def _skip_interim_reply(self) -> None:
        self._interim_replies += 1
        if self._interim_replies > MAX_INTERIM_REPLIES:
            raise DownloadFailed(Reason.BAD_REPLY, "the server sends 1xx replies with no end")
        self._heads = HeadReader()

    def _begin(self, head: Head, arrived: int) -> None:
        self.head = head
        self._heads = HeadReader()  # frees the buffer
        if head.status in (204, 304) or self._method in ("HEAD", "CONNECT"):
            self._length = 0
        elif b"chunked" in head.tokens(b"transfer-encoding"):
            self._chunks = ChunkReader()
        else:
            self._length = head.stated_length()
        wanted = self._wants_body is None or self._wants_body(head.status, head.headers)
        if callable(wanted):
            self._wants_start = wanted
        elif not wanted:
            self.done = self.skipped = True
            self.reusable = arrived == self._length and head.keeps_alive()

    def _judge_start(self) -> None:
        if self._wants_start is None or self.head is None:
            return
        if self.done or self.size >= (
            _PACKED_START if b"content-encoding" in self.head.headers else START_BYTES
        ):
            wants, self._wants_start = self._wants_start, None
            if not wants(decode(self.payload(), self.head.headers, START_BYTES)[0]):
                self._payload, self.truncated = BytesIO(), False
                self.done = self.skipped = True

    def _feed_plain(self, head: Head, data: bytes) -> None:
        if self._length is None:
            self._payload.write(data)
            # A redirect that states neither a length nor that it will close may never end.
            self.done = head.is_redirect() and head.keeps_alive()
            return
        left = self._length - self.size
        self._payload.write(data[:left])
        if len(data) >= left:
            self.done = True
            self.reusable = len(data) == left and head.keeps_alive()
        elif self.size >= self._max_size:
            self._cut()

    def _feed_chunks(self, head: Head, chunks: ChunkReader, data: bytes) -> None:
        try:
            chunks.feed(data, self._payload.write)
        except NotChunked as plain:
            self._chunks = None
            self._length = head.stated_length()
            self._feed_plain(head, plain.data)
            return
        if chunks.done:
            self.done = True
            # RFC 9112 6.3: a server that frames a reply in two ways is not trusted with another.
            self.reusable = chunks.clean and head.keeps_alive() and b"content-length" not in head.headers

    def _cut(self) -> None:
        self._payload.seek(self._max_size)
        self._payload.truncate()
        self.done = self.truncated = True
        self.reusable = False


class WatchedReader(ReplyReader):
    """A reply that its watcher stops counts as truncated."""

    def __init__(self, query: Query, watcher: ReplyWatcher) -> None:
        super().__init__(query.method, query.max_size, query.wants_body)
        self.watcher = watcher

    def _begin(self, head: Head, arrived: int) -> None:
        super()._begin(head, arrived)
        if not self.watcher.on_head(head.headers, self._length):
            self._stop()

    def feed(self, data: bytes) -> None:
        before = self.size
        super().feed(data)
        if self.size > before:
            self._payload.seek(before)
            if not self.watcher.on_bytes(self._payload.read()) and not self.done:
                self._stop()

    def _stop(self) -> None:
        self.done, self.truncated, self.reusable = True, self._length != 0, False
