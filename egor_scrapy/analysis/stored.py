"""From a place in a stream to the document that is stored there."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from egor_scrapy import files
from egor_scrapy.analysis.document import Document
from egor_scrapy.web.warc.http_block import split_reply
from egor_scrapy.web.warc.stream import members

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
        if not (reply := split_reply(record[record.find(b"\r\n\r\n") + 4 : -4])):
            raise files.damaged(self.stream, f"the record at byte {self.offset} holds no reply")
        head, limit = reply.head, max(_CUT_SIZE, len(reply.payload)) if self.truncated else 0
        return Document(
            self.url,
            reply.body(limit),
            status=head.status,
            content_type=head.headers.get(b"content-type", [b""])[-1].decode("latin-1"),
            depth=self.depth,
            fetched_at=datetime.fromtimestamp(self.time, UTC),
        )
