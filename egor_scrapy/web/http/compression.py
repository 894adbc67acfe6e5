"""Undoes the content codings that a reply names (RFC 9110 8.4), in bounded memory and time."""

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from enum import IntEnum
from io import BytesIO
from typing import Protocol

import brotli
from isal import isal_zlib

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed, HeaderMap
from egor_scrapy.web.http.response import tokens

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Bodies are stored as sent, and warcio unpacks neither brotli nor zstd. So those are read but not asked for.
ACCEPT_ENCODING = b"gzip, deflate"
MAX_LAYERS = 5
MAX_MEMBERS = 20_000  # an empty member costs time and gives nothing to count against the limit
MAX_ZSTD_WINDOW_LOG = 25  # RFC 9659 allows 8 MiB; this is 32

_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")  # WHATWG MIME Sniffing, 3
_INPUT_STEP = 4096
_OUTPUT_STEP = 2**20


class _End(IntEnum):
    """How a stream ended. Of several layers, the greatest counts."""

    WHOLE = 0
    BROKEN = 1  # cut short or damaged
    OVER_LIMIT = 2


def decode_reply(
    status: int, headers: HeaderMap, payload: bytes, max_size: int, *, was_cut: bool = False
) -> tuple[bytes, bool]:
    """As `decode`, for a reply that has just come. `was_cut` says that we stopped reading it.

    Raises DownloadFailed if a page's stream does not reach its end (RFC 9112 8, RFC 1951 3.2.3).
    """
    body, end = _decode(payload, headers, max_size)
    if end is _End.BROKEN and not was_cut and 200 <= status < 300 and status != 206:
        detail = f"the compressed body is cut short or damaged, after {len(body)} bytes of the page"
        raise DownloadFailed(Reason.CONNECTION_LOST, detail)
    return body, end is _End.OVER_LIMIT


def decode(payload: bytes, headers: HeaderMap, max_size: int) -> tuple[bytes, bool]:
    """The body, and whether it was cut at `max_size` (0 is no limit). Never raises.

    A damaged stream gives what precedes the damage. Bytes that are not in the coding named stay as they are.
    """
    body, end = _decode(payload, headers, max_size)
    return body, end is _End.OVER_LIMIT


def _decode(payload: bytes, headers: HeaderMap, max_size: int) -> tuple[bytes, _End]:
    limit = max_size or sys.maxsize - 1
    labels = tokens(headers, b"content-encoding") + tokens(headers, b"transfer-encoding")
    body, end = payload, _End.WHOLE
    for label in reversed([label for label in labels if label in _CODINGS][-MAX_LAYERS:]):
        body, layer_end = _CODINGS[label](body, limit)
        end = max(end, layer_end)
    return body[:limit], _End.OVER_LIMIT if len(body) > limit else end


def gunzip(data: bytes, limit: int) -> tuple[bytes, bool]:
    """As `decode`, for gzip alone."""
    body, end = _gunzip(data, limit)
    return body, end is _End.OVER_LIMIT


def is_broken_gzip(data: bytes, limit: int) -> bool:
    """Whether a gzip file is cut short or damaged within its first `limit` unpacked bytes."""
    return _gunzip(data, limit)[1] is _End.BROKEN


def _gunzip(data: bytes, limit: int) -> tuple[bytes, _End]:
    if not data.startswith(_GZIP_MAGIC):
        return data, _End.WHOLE
    # ISA-L is quicker for the usual case, which is one sound member.
    inflater = isal_zlib.decompressobj(16 + isal_zlib.MAX_WBITS)
    try:
        body = inflater.decompress(data, limit + 1)
        if len(body) > limit or (inflater.eof and not inflater.unused_data):
            return body[:limit], _End.OVER_LIMIT if len(body) > limit else _End.WHOLE
        del body
    except isal_zlib.error:  # type: ignore[misc]  # the stub calls the class an instance
        pass
    return _unpack(_Deflate, data, limit, _past_gzip_header(data, 0), _next_gzip_member)


def _inflate(data: bytes, limit: int) -> tuple[bytes, _End]:
    """Browsers take "deflate" with or without its zlib header (RFC 1950 2.2)."""
    has_header = len(data) > 2 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0
    start, trailer = (2, 4) if has_header else (0, 0)
    return _unpack_unless_text(_Deflate, data, limit, start, trailer)


_CODINGS: dict[bytes, Callable[[bytes, int], tuple[bytes, _End]]] = {
    b"gzip": _gunzip,
    b"x-gzip": _gunzip,
    b"deflate": _inflate,
    b"br": lambda data, limit: _unpack_unless_text(_Brotli, data, limit),
    b"zstd": lambda data, limit: _unpack(_Zstd, data, limit, 0, lambda data, end: end),
}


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


def _unpack_unless_text(
    new_decoder: Callable[[], _Decoder], data: bytes, limit: int, start: int = 0, trailer: int = 0
) -> tuple[bytes, _End]:
    """For a coding with no magic number, in which plain text may pass for the start of a stream."""
    if _BINARY_BYTE.search(data) or (
        _unpack_member(new_decoder, data, start, BytesIO(), limit) == len(data) - trailer
    ):
        return _unpack(new_decoder, data, limit, start)
    return data, _End.WHOLE


def _unpack(
    new_decoder: Callable[[], _Decoder],
    data: bytes,
    limit: int,
    start: int = 0,
    next_member: Callable[[bytes, int], int] = lambda data, end: len(data),
) -> tuple[bytes, _End]:
    out, any_whole, how = BytesIO(), False, _End.OVER_LIMIT
    for _ in range(MAX_MEMBERS):
        written, begins = out.tell(), start
        end = _unpack_member(new_decoder, data, start, out, limit)
        any_whole |= end is not None
        if end is None or (start := next_member(data, end)) >= len(data):
            # What gives nothing and does not look like a stream is junk, or was never packed.
            is_stream = out.tell() > written or _starts_stream(new_decoder, data, begins)
            if out.tell() <= limit:
                how = _End.BROKEN if end is None and is_stream else _End.WHOLE
            break
    size = out.truncate(min(limit, out.tell()))
    return out.getvalue() if size or any_whole else data, how


def _starts_stream(new_decoder: Callable[[], _Decoder], data: bytes, start: int) -> bool:
    """Whether a header has been passed, or the decoder finds no fault in the first bytes."""
    if new_decoder is _Zstd:
        return data.startswith(_ZSTD_MAGIC, start)
    if start:
        return True
    try:
        next(new_decoder().feed(data[:_INPUT_STEP]), None)
    except (zlib.error, brotli.error):
        return False
    return len(data) <= _INPUT_STEP


def _unpack_member(
    new_decoder: Callable[[], _Decoder], data: bytes, start: int, out: BytesIO, limit: int
) -> int | None:
    """Where the member at `start` ends; None if it is damaged, cut short or over the limit."""
    written = out.tell()
    failed_at = len(data)
    # A decoder that raises loses that call's output, so a second pass takes that step a byte at a time.
    for _ in range(2):
        decoder, at = new_decoder(), start
        out.seek(written)
        try:
            while at < len(data):
                step = data[at : at + (_INPUT_STEP if at < failed_at else 1)]
                for piece in decoder.feed(step):
                    out.write(piece)
                    if out.tell() > limit:
                        return None
                at += len(step)
                if (unused := decoder.unused()) is not None:
                    return at - unused
            break
        except (zlib.error, brotli.error, zstd.ZstdError):
            failed_at = at
    return None


def _next_gzip_member(data: bytes, end: int) -> int:
    end += 8  # the checksum and size, which browsers do not check
    return _past_gzip_header(data, end) if data.startswith(_GZIP_MAGIC, end) else len(data)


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
