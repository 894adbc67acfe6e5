"""Undoes the chunked transfer coding (RFC 9112 7.1). No I/O."""

import re
from collections.abc import Callable

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed

MAX_LINE = 16 * 1024

# The line end after a chunk's data is read as space before the next size, so it may be
# CRLF, LF, doubled or missing.
_SIZE_LINE = re.compile(rb"\s*+(?:0[xX])?([0-9a-fA-F]{1,16}+)[ \t\r]*+(?:;[^\n]*+)?\n")
_SIZE_LINE_SO_FAR = re.compile(rb"\s*+(?:0[xX])?(?:[0-9a-fA-F]{1,16}+[ \t\r]*+(?:;[^\n]*+)?)?")
_TRAILERS = re.compile(rb"(?:[^\r\n]++\r?\n)*+\r?\n")


class NotChunked(Exception):
    """The body does not start with a chunk, whatever its label says."""

    def __init__(self, data: bytes) -> None:
        self.data = data  # all that was fed


class ChunkReader:
    __slots__ = ("_left", "_line", "_started", "clean", "done")

    def __init__(self) -> None:
        self._left = 0  # of the current chunk
        self._line = b""  # the start of a size line
        self._started = False
        self.done = False
        self.clean = False  # the body ended just where the bytes did

    def feed(self, data: bytes, write: Callable[[bytes], object]) -> None:
        data, self._line = self._line + data, b""
        at = 0
        while at < len(data):
            if self._left:
                piece = data[at : at + self._left]
                write(piece)
                self._left -= len(piece)
                at += len(piece)
                continue
            line = _SIZE_LINE.match(data, at, at + MAX_LINE)
            if line is None:
                self._hold(data[at:])
                return
            self._started = True
            self._left, at = int(line[1], 16), line.end()
            if not self._left:
                # The body is whole. Some servers never send the last line end, so it is not waited for.
                self.done = True
                self.clean = _TRAILERS.fullmatch(data, at) is not None
                return

    def end(self) -> None:
        """The server has closed the connection."""
        if self._line.strip() != b"0":
            raise DownloadFailed(Reason.CONNECTION_LOST, "the connection closed before the last chunk")

    def _hold(self, rest: bytes) -> None:
        if len(rest) < MAX_LINE and _SIZE_LINE_SO_FAR.fullmatch(rest):
            self._line = rest
        elif self._started:
            raise DownloadFailed(Reason.BAD_REPLY, "a chunk of the body has no valid size")
        else:
            raise NotChunked(rest)
