"""WARC/1.1 records, each as a gzip member of its own.

warcio writes them. It is handed each HTTP block unparsed, as it would re-encode headers that it has
parsed, and ISA-L compresses, at a quarter of zlib's cost.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BytesIO
from itertools import product
from uuid import uuid4

from isal import isal_zlib
from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

DEPTH_FIELD = "Egor-Depth"
ROLE_FIELD = "Egor-Role"

_BASE32_PAIRS = list(map("".join, product("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", repeat=2)))
FIELDS_TYPE = "application/warc-fields"
_LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f]+")


class _Writer(WARCWriter):  # type: ignore[misc]
    """Writes records that are already complete, and so needs none of WARCWriter's costly set-up."""

    gzip = False

    def __init__(self, out: BytesIO) -> None:
        self.out = out

    def ensure_digest(self, record: ArcWarcRecord, block: bool, payload: bool) -> None:
        """warcio would take an unparsed block, HTTP head and all, for the payload."""


def digest(data: bytes) -> str:
    """SHA-1 in base 32, as replay tools expect. base64.b32encode would cost as much as the hash."""
    number = int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest())
    return "sha1:" + "".join([_BASE32_PAIRS[number >> shift & 1023] for shift in range(150, -1, -10)])


def record_id() -> str:
    return f"<urn:uuid:{uuid4()}>"


def _date(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def fields_block(pairs: Iterable[tuple[str, str]]) -> bytes:
    lines = (f"{name}: {_LINE_BREAKS.sub(' ', value)}\r\n" for name, value in pairs)
    return "".join(lines).encode(errors="replace")


def member(kind: str, fields: list[tuple[str, str]], content_type: str, block: bytes) -> bytes:
    headers = StatusAndHeaders("", [], protocol="WARC/1.1")
    headers.headers = [("WARC-Type", kind), *fields, ("WARC-Block-Digest", digest(block))]
    # warcio is not told the kind: it would leave out the block of a revisit, and still count its length.
    record = ArcWarcRecord("warc", "", headers, BytesIO(block), None, content_type, len(block))
    out = BytesIO()
    _Writer(out).write_record(record)
    return isal_zlib.compress(out.getbuffer(), level=2, wbits=31)


def warcinfo(filename: str, time: float, info: Mapping[str, str]) -> bytes:
    fields = [("WARC-Record-ID", record_id()), ("WARC-Date", _date(time)), ("WARC-Filename", filename)]
    return member("warcinfo", fields, FIELDS_TYPE, fields_block(info.items()))


@dataclass(slots=True)
class Capture:
    """One request and its reply. Its records are the reply's, and then the request's."""

    url: str
    time: float
    depth: int
    address: str
    request: bytes
    role: str = ""  # why it was fetched, unless as a page: "robots", "aside" or "sitemap"

    def stored(self, head: bytes, payload: bytes, *, chunked: bool, truncated: str) -> tuple[bytes, str]:
        """The records, and the payload's digest."""
        if chunked:
            # The head still says "chunked", so the payload goes back into one chunk.
            payload = (b"%x\r\n%b\r\n" % (len(payload), payload) if payload else b"") + b"0\r\n\r\n"
        fields = [("WARC-Payload-Digest", payload_digest := digest(payload))]
        if truncated:
            fields.append(("WARC-Truncated", truncated))
        records = self._pair("response", fields, "application/http; msgtype=response", head + payload)
        return records, payload_digest

    def unstored(self, why: str, status: int, outlinks: Iterable[str]) -> bytes:
        """The records for a reply whose body is not kept: a note of why, with its links."""
        lines = [("not-stored", why), ("status", str(status)), *(("outlink", url) for url in outlinks)]
        return self._pair("metadata", [], FIELDS_TYPE, fields_block(lines))

    def _pair(self, kind: str, fields: list[tuple[str, str]], content_type: str, block: bytes) -> bytes:
        shared = [("WARC-Date", _date(self.time)), ("WARC-Target-URI", self.url)]
        if self.address:
            shared.append(("WARC-IP-Address", self.address))
        reply_id = record_id()
        reply = [("WARC-Record-ID", reply_id), *shared, (DEPTH_FIELD, str(self.depth)), *fields]
        if self.role:
            reply.append((ROLE_FIELD, self.role))
        request = [("WARC-Record-ID", record_id()), *shared, ("WARC-Concurrent-To", reply_id)]
        members = member(kind, reply, content_type, block)
        if self.request:  # a reply from a cache has none
            members += member("request", request, "application/http; msgtype=request", self.request)
        return members
