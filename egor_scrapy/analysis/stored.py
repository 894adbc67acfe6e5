"""From a place in a stream to the document that is stored there."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from egor_scrapy.analysis.document import Document
from egor_scrapy.download.chunks import ChunkReader, NotChunked
from egor_scrapy.download.decoding import decode
from egor_scrapy.download.head import HeadReader
from egor_scrapy.download.messages import DownloadFailed
from egor_scrapy.store import files
from egor_scrapy.store.streams import members

_CUT_SIZE = 32 * 2**20  # for a body that the crawl cut short, as the rest may unpack without end


class Stored(NamedTuple):
    """All that another process needs to load a document."""

    url: str
    depth: int
    time: float
    serial: int  # of the Visit
    digest: str
    truncated: bool
    stream: Path
    offset: int
    length: int

    def load(self) -> Document:
        try:
            record = next(members(self.stream, self.offset, self.offset + self.length))[2]
        except FileNotFoundError:
            raise files.damaged(self.stream, "it is missing") from None
        # WARC 1.1, 4: the fields, a blank line, the block, and two line ends.
        block = record[record.find(b"\r\n\r\n") + 4 : -4]
        try:
            if not (parsed := HeadReader().feed(block)):
                raise files.damaged(self.stream, f"the record at byte {self.offset} holds no reply")
            head, payload = parsed
            if b"chunked" in head.tokens(b"transfer-encoding"):
                payload = _unchunked(payload)
        except DownloadFailed as error:
            raise files.damaged(self.stream, f"in the record at byte {self.offset}, {error}") from None
        limit = max(_CUT_SIZE, len(payload)) if self.truncated else 0
        return Document(
            self.url,
            decode(payload, head.headers, limit)[0],
            status=head.status,
            content_type=head.headers.get(b"content-type", [b""])[-1].decode("latin-1"),
            depth=self.depth,
            fetched_at=datetime.fromtimestamp(self.time, UTC),
        )


def _unchunked(payload: bytes) -> bytes:
    pieces: list[bytes] = []
    reader = ChunkReader()
    try:
        reader.feed(payload, pieces.append)
    except NotChunked:
        return payload
    return b"".join(pieces) if reader.done else payload
