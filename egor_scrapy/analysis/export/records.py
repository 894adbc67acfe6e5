"""The replies in a job's streams, each with its place, for an index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from egor_scrapy import files, progress
from egor_scrapy.analysis.export.body_query import body_query
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.manifest import Stream
from egor_scrapy.web.warc.http_block import StoredReply, split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.stream import stream_records


@dataclass(slots=True)
class IndexedRecord:
    record: Record  # a response or a revisit
    reply: StoredReply | None
    filename: str
    offset: int
    length: int
    method: str = "GET"
    body_query: str = ""  # the request's body, as replay tools put it in a key
    dom: bytes = b""

    def take(self, other: Record) -> None:
        if other.kind == "conversion":
            self.dom = other.block
        elif other.kind == "request":
            self.method = other.block.partition(b" ")[0].decode("latin-1")
            self.body_query = body_query(other.block) if self.method in ("POST", "PUT") else ""


def committed_streams(job: Path) -> list[Stream]:
    """A crawl only appends to these, so they can be read up to their lengths while it runs."""
    streams = [stream for stream in JobFiles(job).committed_streams() if stream.length]
    for stream in streams:
        if not (path := job / "streams" / stream.name).exists():
            raise files.damaged(path, "it is missing")
    return streams


def indexed_records(job: Path, streams: Sequence[Stream]) -> Iterator[IndexedRecord]:
    for stream in streams:
        pending = None  # a reply is followed by its request and its DOM
        records = stream_records(job / "streams" / stream.name, 0, stream.length)
        for offset, length, record in progress.track(
            records, "Indexing a stream", stream.length, itemgetter(0)
        ):
            if record.kind in ("response", "revisit"):
                if pending:
                    yield pending
                pending = IndexedRecord(record, split_reply(record.block), stream.name, offset, length)
            elif pending and record.belongs_to(pending.record):
                pending.take(record)
        if pending:
            yield pending
