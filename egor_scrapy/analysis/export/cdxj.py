"""CDXJ, as pywb writes it: a line of `KEY TIMESTAMP JSON` for each reply, in byte order."""

import json
import re
import string
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from egor_scrapy.analysis.export.records import IndexedRecord, committed_streams, indexed_records
from egor_scrapy.analysis.export.spellings import with_spellings
from egor_scrapy.analysis.export.surt import surt
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.rules.content_types import media_type

_IN_QUERY = string.punctuation.replace("#", "")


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
    found = indexed_records(job, committed_streams(job))
    out.writelines(sorted_lines(map(index_line, with_spellings(job, found))))
