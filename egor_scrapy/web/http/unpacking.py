"""Unpacks one compressed stream in bounded memory and time, keeping all that precedes any damage."""

import sys
import zlib
from collections.abc import Callable, Iterator
from enum import Enum, auto
from io import BytesIO
from typing import NamedTuple, Protocol

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_MEMBERS = 20_000  # an empty member costs time and gives nothing to count against the limit
MAX_ZSTD_WINDOW_LOG = 25  # RFC 9659 allows 8 MiB; this is 32
_INPUT_STEP = 4096
_OUTPUT_STEP = 2**20


class Coding(Enum):
    GZIP = auto()
    DEFLATE = auto()  # raw, RFC 1951
    BROTLI = auto()
    ZSTD = auto()


class Ending(Enum):
    WHOLE = auto()
    JUNK_FOLLOWS = auto()
    CUT_SHORT = auto()
    DAMAGED = auto()
    LIMIT = auto()


class Unpacked(NamedTuple):
    data: bytes
    ending: Ending


class _Decoder(Protocol):
    def feed(self, data: bytes) -> Iterator[bytes]:
        """What `data` unpacks to, in pieces of a few MiB at most."""

    def unused(self) -> int | None:
        """How many bytes were fed past the end of the stream; None before its end."""


class _Deflate:
    def __init__(self) -> None:
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def feed(self, data: bytes) -> Iterator[bytes]:
        yield self._inflater.decompress(data)  # deflate expands 1,032 times at most

    def unused(self) -> int | None:
        return len(self._inflater.unused_data) if self._inflater.eof else None


class _Brotli:
    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    def feed(self, data: bytes) -> Iterator[bytes]:
        while piece := self._decoder.process(data, output_buffer_limit=_OUTPUT_STEP):
            yield piece
            if self._decoder.is_finished():
                return
            data = b""

    def unused(self) -> int | None:
        return 0 if self._decoder.is_finished() else None  # it raises if fed too much


class _Zstd:
    def __init__(self) -> None:
        self._decoder = zstd.ZstdDecompressor(
            options={zstd.DecompressionParameter.window_log_max: MAX_ZSTD_WINDOW_LOG}
        )

    def feed(self, data: bytes) -> Iterator[bytes]:
        yield self._decoder.decompress(data, _OUTPUT_STEP)
        while not self._decoder.eof and not self._decoder.needs_input:
            yield self._decoder.decompress(b"", _OUTPUT_STEP)

    def unused(self) -> int | None:
        return len(self._decoder.unused_data) if self._decoder.eof else None


_DECODERS: dict[Coding, Callable[[], _Decoder]] = {
    Coding.GZIP: _Deflate,
    Coding.DEFLATE: _Deflate,
    Coding.BROTLI: _Brotli,
    Coding.ZSTD: _Zstd,
}


def unpack(coding: Coding, data: bytes, limit: int) -> Unpacked:
    out = BytesIO()
    at = 0
    for _ in range(MAX_MEMBERS):
        if coding is Coding.GZIP:
            at = _past_gzip_header(data, at)
        ending, at = _unpack_member(_DECODERS[coding], data, at, out, limit)
        if ending is not Ending.WHOLE:
            break
        if coding is Coding.GZIP:
            at += 8  # the checksum and size, which browsers do not check
        if at >= len(data):
            break
        if not (coding is Coding.ZSTD or (coding is Coding.GZIP and data.startswith(b"\x1f\x8b\x08", at))):
            ending = Ending.JUNK_FOLLOWS
            break
    else:
        ending = Ending.LIMIT
    out.truncate(min(limit, out.tell()))
    return Unpacked(out.getvalue(), ending)


def _unpack_member(
    new_decoder: Callable[[], _Decoder], data: bytes, start: int, out: BytesIO, limit: int
) -> tuple[Ending, int]:
    """How the member at `start` ended, and where."""
    written = out.tell()
    careful_from = len(data)
    # A decoder that raises loses that call's output. So a second pass goes through the
    # step that failed a byte at a time.
    for _ in range(2):
        decoder, at = new_decoder(), start
        out.seek(written)
        try:
            while at < len(data):
                step = data[at : at + (_INPUT_STEP if at < careful_from else 1)]
                for piece in decoder.feed(step):
                    out.write(piece)
                    if out.tell() > limit:
                        return Ending.LIMIT, at
                at += len(step)
                if (unused := decoder.unused()) is not None:
                    return Ending.WHOLE, at - unused
        except (zlib.error, brotli.error, zstd.ZstdError):
            careful_from = at
        else:
            return Ending.CUT_SHORT, at
    return Ending.DAMAGED, careful_from


def _past_gzip_header(data: bytes, at: int) -> int:
    """RFC 1952 2.3."""
    flags = int.from_bytes(data[at + 3 : at + 4])
    at += 10
    if flags & 4:  # FEXTRA
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for text in (8, 16):  # FNAME, FCOMMENT
        if flags & text:
            at = data.find(b"\0", at) + 1 or len(data)
    return at + 2 if flags & 2 else at  # FHCRC
