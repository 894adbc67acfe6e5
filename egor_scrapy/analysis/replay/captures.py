"""The replies that a job's streams hold, each with its place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from operator import itemgetter
from pathlib import Path

from egor_scrapy import progress
from egor_scrapy.analysis.httpblock import StoredReply, split_reply
from egor_scrapy.store import files
from egor_scrapy.store.job import JobFiles
from egor_scrapy.store.manifest import Stream
from egor_scrapy.store.streams import members
from egor_scrapy.store.warcfile import Record, read_fields


@dataclass(slots=True)
class Capture:
    record: Record  # a response or a revisit
    reply: StoredReply | None
    filename: str
    offset: int
    length: int
    method: str = "GET"


def committed_streams(job: Path) -> list[Stream]:
    """A crawl only appends to these, so they can be read up to their lengths while it runs."""
    streams = [stream for stream in JobFiles(job).committed_streams() if stream.length]
    for stream in streams:
        if not (path := job / "streams" / stream.name).exists():
            raise files.damaged(path, "it is missing")
    return streams


def captures(job: Path, streams: Sequence[Stream]) -> Iterator[Capture]:
    for stream in streams:
        held = None  # a reply is followed by its request, which has the method
        records = members(job / "streams" / stream.name, 0, stream.length)
        for offset, length, content in progress.track(
            records, "Indexing a stream", stream.length, itemgetter(0)
        ):
            data = BytesIO(content)
            data.readline()
            fields = read_fields(data)
            record = Record(fields, data.read(int(fields["content-length"])))
            if held:
                if record.kind == "request":
                    held.method = record.block.partition(b" ")[0].decode("latin-1")
                yield held
                held = None
            if record.kind in ("response", "revisit"):
                held = Capture(record, split_reply(record.block), stream.name, offset, length)
        if held:
            yield held
