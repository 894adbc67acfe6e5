"""Undoes content codings (RFC 9110 8.4). Labels are often wrong, so the bytes decide."""

import re
import sys

from isal import isal_zlib

from egor_scrapy.web.http.messages import HeaderMap
from egor_scrapy.web.http.response import tokens
from egor_scrapy.web.http.unpacking import Coding, Ending, Unpacked, unpack

# Bodies are stored as sent, and warcio unpacks neither brotli nor zstd. So those are read but not asked for.
ACCEPT_ENCODING = b"gzip, deflate"
MAX_LAYERS = 5

_LABELS = {
    b"gzip": Coding.GZIP,
    b"x-gzip": Coding.GZIP,
    b"deflate": Coding.DEFLATE,
    b"x-deflate": Coding.DEFLATE,
    b"br": Coding.BROTLI,
    b"brotli": Coding.BROTLI,
    b"zstd": Coding.ZSTD,
}
_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = re.compile(
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"
)  # RFC 8878 3.1: a frame, or one to skip
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")  # WHATWG MIME Sniffing 3
_TEXT_TYPE = re.compile(rb"text/|[^;]*[/+](?:xml|json)\b", re.IGNORECASE)


def decode(payload: bytes, headers: HeaderMap, max_size: int) -> tuple[bytes, bool]:
    """The body, and whether it was cut at `max_size` (0 is no limit). Never raises.

    A damaged stream gives what could be read of it; bytes in no known coding come back as they are.
    """
    limit = max_size or sys.maxsize - 1
    labels = tokens(headers, b"content-encoding") + tokens(headers, b"transfer-encoding")
    codings = [_LABELS[label] for label in labels if label in _LABELS]
    body, cut = payload, False
    for coding in reversed(codings[-MAX_LAYERS:]):
        if layer := _peel(body, coding, limit):
            body, cut = layer.data, cut or layer.ending is Ending.LIMIT
    if body.startswith(_GZIP_MAGIC) and _TEXT_TYPE.match(headers.get(b"content-type", [b""])[-1]):
        layer = _gunzip(body, limit)
        body, cut = layer.data, cut or layer.ending is Ending.LIMIT
    return body[:limit], cut or len(body) > limit


def _peel(data: bytes, labelled: Coding, limit: int) -> Unpacked | None:
    if data.startswith(_GZIP_MAGIC):
        return _gunzip(data, limit)
    if _ZSTD_MAGIC.match(data):
        return unpack(Coding.ZSTD, data, limit)
    binary = _BINARY_BYTE.search(data, 0, 1024) is not None
    if _has_zlib_header(data):
        layer = unpack(Coding.DEFLATE, data[2:], limit)
        if (layer.data and binary) or layer.ending in (Ending.WHOLE, Ending.JUNK_FOLLOWS):
            return layer
    # Brotli and raw deflate have no magic number, and plain text can pass for the start of
    # either. So a stream that is less than whole counts only if label and bytes both suggest it.
    partial = None
    for coding in sorted((Coding.BROTLI, Coding.DEFLATE), key=lambda each: each is not labelled):
        layer = unpack(coding, data, limit)
        if layer.ending is Ending.WHOLE or (layer.ending is Ending.LIMIT and (binary or coding is labelled)):
            return layer
        if coding is labelled and binary and _is_plausible(layer):
            partial = layer
    return partial


def _is_plausible(layer: Unpacked) -> bool:
    # Other bytes break a decoder within a few hundred.
    return len(layer.data) > (4096 if layer.ending is Ending.DAMAGED else 0)


def _has_zlib_header(data: bytes) -> bool:
    """RFC 1950 2.2."""
    return len(data) > 2 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0


def _gunzip(data: bytes, limit: int) -> Unpacked:
    """ISA-L for the usual case, which is one sound member."""
    inflater = isal_zlib.decompressobj(16 + isal_zlib.MAX_WBITS)
    try:
        body = inflater.decompress(data, limit + 1)
    except isal_zlib.error:  # type: ignore[misc]  # the stub calls the class an instance
        return unpack(Coding.GZIP, data, limit)
    if len(body) > limit:
        return Unpacked(body[:limit], Ending.LIMIT)
    if inflater.eof and not inflater.unused_data:
        return Unpacked(body, Ending.WHOLE)
    del body
    return unpack(Coding.GZIP, data, limit)
