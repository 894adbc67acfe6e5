"""Unpacks gzip and goes on after damage, as warcio cannot, and takes a file that is gzipped as a whole."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, RawIOBase
from operator import eq
from typing import IO, Any

CUT_SHORT = "is cut short"
_PIECE = 2**16
_GZIP = b"\x1f\x8b\x08"
_LOOK_BACK = 2**20  # a damaged member may be unpacked well past its end before that shows
_HELD_BACK = 64  # bytes of a member that wait for its checksum, so that its record is not whole before


class Unsound(Exception):
    """Its message says what is wrong with the record."""


def _unpacked(file: IO[bytes]) -> Iterator[bytes | Unsound]:
    data, is_lost = b"", False
    while data := data or file.read(_PIECE):
        inflater, seen, held = zlib.decompressobj(31), bytearray(data), b""
        try:
            while not inflater.eof:
                held += (more := inflater.decompress(data, 16 * _PIECE))
                yield held[:-_HELD_BACK]
                held, data = held[-_HELD_BACK:], inflater.unconsumed_tail
                if not (data or more or inflater.eof):
                    if not (data := file.read(_PIECE)):
                        raise EOFError
                    seen += data
                    del seen[:-_LOOK_BACK]
            yield held
            data, is_lost = inflater.unused_data, False
        except (zlib.error, EOFError) as error:
            if not is_lost and seen.strip(b"\0\r\n"):
                yield Unsound(CUT_SHORT if isinstance(error, EOFError) else "cannot be unpacked")
            data, is_lost = bytes(seen[1:]), True
            while (at := data.find(_GZIP)) < 0:
                if not (more := file.read(_PIECE)):
                    return
                data = data[-len(_GZIP) :] + more
            data = data[at:]


class _MemberReader(RawIOBase):
    """A read raises Unsound once for each damaged member, and the next goes on after it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._pieces, self._rest = _unpacked(file), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            if (piece := next(self._pieces, None)) is None:
                return 0
            if isinstance(piece, Unsound):
                raise piece
            self._rest = memoryview(piece)
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def gunzipped(file: IO[bytes]) -> IO[bytes]:
    """A plain file comes back as it is."""
    stream = file
    with suppress(zlib.error):
        start = file.peek(_PIECE)  # type: ignore[attr-defined]
        for _ in range(3):  # a .warc.gz is sometimes packed again
            if sum(map(eq, start, _GZIP)) >= len(_GZIP) - 1:  # one of those bytes may be damaged
                stream = BufferedReader(_MemberReader(stream), _PIECE)
                start = zlib.decompressobj(31).decompress(start, _PIECE)
    return stream
