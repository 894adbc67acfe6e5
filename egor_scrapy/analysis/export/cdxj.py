"""CDXJ, as pywb writes it: a line of `KEY TIMESTAMP JSON` for each reply, in byte order."""

import json
import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from egor_scrapy import files, progress
from egor_scrapy.analysis.export.body_query import body_query
from egor_scrapy.analysis.export.surt import surt
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.job.store.manifest import Stream
from egor_scrapy.rules.content_types import media_type
from egor_scrapy.web.warc.http_block import StoredReply, split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.stream import stream_records

_IN_QUERY = string.punctuation.replace("#", "")


@dataclass(slots=True)
class IndexedRecord:
    record: Record  # a response or a revisit
    reply: StoredReply | None
    filename: str
    offset: int
    length: int
    method: str = "GET"
    body_query: str = ""  # the request's body, as replay tools put it in a key


def committed_streams(job: Path) -> list[Stream]:
    """A crawl only appends to these, so they can be read up to their lengths while it runs."""
    streams = [stream for stream in JobFiles(job).committed_streams() if stream.length]
    for stream in streams:
        if not (path := job / "streams" / stream.name).exists():
            raise files.damaged(path, "it is missing")
    return streams


def indexed_records(job: Path, streams: Sequence[Stream]) -> Iterator[IndexedRecord]:
    for stream in streams:
        pending = None  # a reply is followed by its request, which has the method
        records = stream_records(job / "streams" / stream.name, 0, stream.length)
        for offset, length, record in progress.track(
            records, "Indexing a stream", stream.length, itemgetter(0)
        ):
            if pending:
                if record.kind == "request":
                    pending.method = record.block.partition(b" ")[0].decode("latin-1")
                    if pending.method in ("POST", "PUT"):
                        pending.body_query = body_query(record.block)
                yield pending
                pending = None
            if record.kind in ("response", "revisit"):
                pending = IndexedRecord(record, split_reply(record.block), stream.name, offset, length)
        if pending:
            yield pending


def index_line(indexed: IndexedRecord, key_of: Callable[[str], str] = surt) -> bytes:
    record, reply = indexed.record, indexed.reply
    url = asked = record.url
    if indexed.method != "GET":  # pywb's convention, which keeps it from answering a GET
        asked += f"{'&' if '?' in url else '?'}__wb_method={indexed.method}"
        asked += f"&{quote(indexed.body_query, _IN_QUERY)}" if indexed.body_query else ""
    media = media_type(reply.head.headers) if reply else ""
    fields = {
        "url": url,
        "mime": "warc/revisit" if record.kind == "revisit" else media or "unk",
        "status": str(reply.head.status) if reply else "",
        "digest": record.fields.get("warc-payload-digest", "").removeprefix("sha1:"),
        "length": str(indexed.length),
        "offset": str(indexed.offset),
        "filename": indexed.filename,
        "method": "" if indexed.method == "GET" else indexed.method,
        "requestBody": indexed.body_query,
    }
    timestamp = re.sub(r"\D", "", record.fields["warc-date"])[:14]
    stated = {name: value for name, value in fields.items() if value}
    return f"{key_of(asked)} {timestamp} {json.dumps(stated)}\n".encode()


def write_cdxj(job: Path, out: BinaryIO) -> None:
    """Index what the job has committed. File names are those in JOB/streams."""
    out.writelines(sorted_lines(map(index_line, indexed_records(job, committed_streams(job)))))
