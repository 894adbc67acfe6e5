"""WARC/1.1 records, each as a gzip member of its own.

warcio builds and writes them, with three changes. An HTTP head is stored byte for byte, where warcio
would parse and re-encode it. The digests and ids are made here, more cheaply. And ISA-L compresses, at a
quarter of zlib's cost.
"""

import hashlib
import math
import os
import re
import threading
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from io import BytesIO

from isal import isal_zlib
from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

DEPTH_FIELD = "Egor-Depth"
ROLE_FIELD = "Egor-Role"
DOM_TYPE = "text/html; charset=utf-8"
BODY_CUT_FIELD = "Egor-Body-Cut"  # the payload is whole, but unpacks to more than the crawl would read

_BASE32 = bytes.maketrans(bytes(range(32)), b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
# Five steps, each of which moves the upper half of every group of bits up, leave five bits in each byte.
_SPREADS = [
    (sum(((1 << 5 * size) - 1) << 8 * at for at in range(0, 32, 2 * size)), 3 * size)
    for size in (16, 8, 4, 2, 1)
]
_GZIP = re.compile(rb"(?:[0-9a-f]+\r\n)?\x1f\x8b")  # perhaps as one chunk
_SMALL_PAYLOAD = 4096  # beside one this small, the headers are worth compressing
_LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f]+")


class _Writer(WARCWriter):  # type: ignore[misc]
    def ensure_digest(self, record: object, block: bool, payload: bool) -> None:
        """Each record comes with the digests that it should have."""


class _RawHead:
    """An HTTP head that warcio writes as it was sent or received."""

    def __init__(self, raw: bytes) -> None:
        self.headers_buff = raw

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        pass


def digest(*parts: bytes) -> str:
    """SHA-1 in base 32, as replay tools expect. base64.b32encode would cost as much as the hash."""
    sha1 = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        sha1.update(part)
    number = int.from_bytes(sha1.digest())
    for lower, shift in _SPREADS:
        number = number & lower | (number & ~lower) << shift
    return "sha1:" + number.to_bytes(32).translate(_BASE32).decode()


def record_id() -> str:
    """A random UUID (RFC 9562 5.4), at a third of the cost of `uuid.uuid4`."""
    text = os.urandom(16).hex()
    variant = "89ab"[int(text[16], 16) & 3]
    return f"<urn:uuid:{text[:8]}-{text[8:12]}-4{text[13:16]}-{variant}{text[17:20]}-{text[20:]}>"


def warc_date(time: float) -> str:
    fraction, seconds = math.modf(time)
    carry, microseconds = divmod(round(fraction * 1e6), 1_000_000)
    return f"{_date_to_the_second(seconds + carry)}.{microseconds:06d}Z"


@lru_cache(maxsize=16)
def _date_to_the_second(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:-6]


def fields_block(pairs: Iterable[tuple[str, str]]) -> bytes:
    lines = (f"{name}: {_LINE_BREAKS.sub(' ', value)}\r\n" for name, value in pairs)
    return "".join(lines).encode(errors="replace")


def unstored_block(why: str, status: int, outlinks: Iterable[str]) -> bytes:
    return fields_block(
        [("not-stored", why), ("status", str(status)), *(("outlink", url) for url in outlinks)]
    )


class _Members(threading.local):
    """A warcio writer and its buffer for each thread, as one for each record would cost too much."""

    def __init__(self) -> None:
        self._out = BytesIO()
        self._writer = _Writer(self._out, gzip=False, warc_version="1.1")

    def make(
        self,
        kind: str,
        fields: list[tuple[str, str]],
        head: bytes = b"",
        payload: bytes = b"",
        content_type: str = "",
    ) -> bytes:
        """One gzipped record. `head` is that of an HTTP message; a note has only a payload."""
        headers = StatusAndHeaders("", [], protocol="WARC/1.1")
        size = len(payload)
        headers.headers = [
            ("WARC-Type", kind),
            *fields,
            ("WARC-Block-Digest", digest(head, payload)),
            ("Content-Type", content_type or _Writer.WARC_RECORDS[kind]),
            ("Content-Length", ""),  # warcio fills it in, and looks for it from the end
        ]
        record = ArcWarcRecord(
            "warc", kind, headers, BytesIO(payload), _RawHead(head), None, size, payload_length=size
        )
        try:
            self._writer.write_record(record)
            if len(payload) > _SMALL_PAYLOAD and _GZIP.match(payload):
                return zlib.compress(self._out.getvalue(), level=0, wbits=31)  # it would shrink no further
            # Level 2 has more tables to set up, and gains nothing on a small record.
            return isal_zlib.compress(self._out.getvalue(), level=1 + (size > _SMALL_PAYLOAD), wbits=31)
        finally:
            self._out.seek(0)
            self._out.truncate()


member = _Members().make


def warcinfo(filename: str, time: float, info: Mapping[str, str]) -> bytes:
    fields = [("WARC-Record-ID", record_id()), ("WARC-Date", warc_date(time)), ("WARC-Filename", filename)]
    return member("warcinfo", fields, payload=fields_block(info.items()))


@dataclass(slots=True)
class Capture:
    """One request and its reply. The reply's record comes first, then the request's."""

    url: str
    time: float
    depth: int
    address: str
    request: bytes
    role: str = ""  # why it was fetched, unless as a page: "robots", "aside", "sitemap" or "script"
    request_body: bytes = b""
    reply_id: str = field(default_factory=record_id)

    def stored(
        self, head: bytes, payload: bytes, *, chunked: bool, truncated: str, is_whole: bool = False
    ) -> tuple[bytes, str]:
        """The records, and the payload's digest."""
        if chunked:
            # The head still says "chunked", so the payload goes back into one chunk.
            payload = (b"%x\r\n%b\r\n" % (len(payload), payload) if payload else b"") + b"0\r\n\r\n"
        fields = [("WARC-Payload-Digest", payload_digest := digest(payload))]
        if truncated and is_whole:
            fields.append((BODY_CUT_FIELD, truncated))
        elif truncated:  # WARC/1.1 5.13
            fields.append(("WARC-Truncated", truncated))
        records = self._pair("response", fields, head, payload)
        return records, payload_digest

    def unstored(self, why: str, status: int, outlinks: Iterable[str]) -> bytes:
        """The records for a reply whose body is not kept: a note of why, with its links."""
        return self._pair("metadata", [], b"", unstored_block(why, status, outlinks))

    def conversion(self, dom: bytes) -> tuple[bytes, str]:
        """The record of the page as it was rendered (WARC/1.1, 6.8), and its digest."""
        fields = [("WARC-Record-ID", record_id()), ("WARC-Date", warc_date(self.time))]
        fields += [("WARC-Target-URI", self.url), ("WARC-Refers-To", self.reply_id)]
        return member("conversion", fields, payload=dom, content_type=DOM_TYPE), digest(dom)

    def _pair(self, kind: str, fields: list[tuple[str, str]], head: bytes, payload: bytes) -> bytes:
        shared = [("WARC-Date", warc_date(self.time)), ("WARC-Target-URI", self.url)]
        if self.address:
            shared.append(("WARC-IP-Address", self.address))
        reply = [("WARC-Record-ID", self.reply_id), *shared, (DEPTH_FIELD, str(self.depth)), *fields]
        if self.role:
            reply.append((ROLE_FIELD, self.role))
        request = [("WARC-Record-ID", record_id()), *shared, ("WARC-Concurrent-To", self.reply_id)]
        members = member(kind, reply, head, payload)
        if self.request:  # a reply from a cache has none
            members += member("request", request, self.request, self.request_body)
        return members
