"""The HTTP reply inside a WARC record, read as leniently as the crawl reads one."""

import re
from contextlib import suppress
from typing import NamedTuple

from egor_scrapy.web.http.chunks import ChunkReader, NotChunked
from egor_scrapy.web.http.compression import decode
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.response import Head, HeadReader
from egor_scrapy.web.warc.read import MAX_BLOCK

_HEAD_END = re.compile(rb"\n\r?\n")


class StoredReply(NamedTuple):
    head: Head
    payload: bytes

    def header(self, name: bytes) -> bytes:
        """The last value of a header, whose name is given in lower case."""
        return self.head.headers.get(name, [b""])[-1]

    def body(self, limit: int = MAX_BLOCK) -> bytes:
        """The payload with its chunking and compression undone. A `limit` of 0 is none."""
        chunked = b"chunked" in self.head.tokens(b"transfer-encoding")
        return decode(_unchunked(self.payload) if chunked else self.payload, self.head.headers, limit)[0]


def _unchunked(payload: bytes) -> bytes:
    """Some tools store the body unchunked and leave the label, and some cut it short."""
    pieces: list[bytes] = []
    reader = ChunkReader()
    try:
        with suppress(DownloadFailed):
            reader.feed(payload, pieces.append)
    except NotChunked:
        return payload
    return b"".join(pieces) if pieces or reader.done else payload


def split_http(block: bytes) -> tuple[bytes, bytes]:
    """The head and the payload, unparsed. WARC-Payload-Digest covers the second."""
    at = end.end() if (end := _HEAD_END.search(block)) else len(block)
    return block[:at], block[at:]


def split_reply(block: bytes) -> StoredReply | None:
    """Returns None if it is not HTTP. Interim replies, such as 103 Early Hints, are skipped."""
    try:
        while True:
            reader = HeadReader()
            head, block = reader.feed(block) or (reader.end(), b"")
            if head.status >= 200:
                return StoredReply(head, block)
    except DownloadFailed:
        return None
