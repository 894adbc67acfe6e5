"""CDXJ, as pywb writes it: a line of `KEY TIMESTAMP JSON` for each reply, in byte order."""

import json
import re
from pathlib import Path
from typing import BinaryIO

from egor_scrapy.analysis.replay.captures import Capture, captures, committed_streams
from egor_scrapy.analysis.replay.surt import surt
from egor_scrapy.rules.types import media_type
from egor_scrapy.store.linesort import sorted_lines


def index_line(capture: Capture) -> bytes:
    record, reply = capture.record, capture.reply
    url = asked = record.url
    if capture.method != "GET":  # pywb's convention, which keeps it from answering a GET
        asked += f"{'&' if '?' in url else '?'}__wb_method={capture.method}"
    media = media_type(reply.head.headers) if reply else ""
    fields = {
        "url": url,
        "mime": "warc/revisit" if record.kind == "revisit" else media or "unk",
        "status": str(reply.head.status) if reply else "",
        "digest": record.fields.get("warc-payload-digest", "").removeprefix("sha1:"),
        "length": str(capture.length),
        "offset": str(capture.offset),
        "filename": capture.filename,
        "method": "" if capture.method == "GET" else capture.method,
    }
    timestamp = re.sub(r"\D", "", record.fields["warc-date"])[:14]
    stated = {name: value for name, value in fields.items() if value}
    return f"{surt(asked)} {timestamp} {json.dumps(stated)}\n".encode()


def write_cdxj(job: Path, out: BinaryIO) -> None:
    """Index what the job has committed. File names are those in JOB/streams."""
    out.writelines(sorted_lines(map(index_line, captures(job, committed_streams(job)))))
