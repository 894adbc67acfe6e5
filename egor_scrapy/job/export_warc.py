"""A job's streams as one WARC file that stands alone."""

import gzip
import time
from collections.abc import Iterator

from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.version import VERSION
from egor_scrapy.web.warc import write
from egor_scrapy.web.warc.read import note_lines
from egor_scrapy.web.warc.stream import members, stream_records


def _info(job: JobFiles) -> dict[str, str]:
    """The fields of the job's own warcinfo record, less the job's name."""
    for stream in job.committed_streams():
        for _, _, record in stream_records(job.path / "streams" / stream.name, 0, stream.length):
            return {name.lower(): value for name, value in note_lines(record.block) if name != "isPartOf"}
    return {"software": f"Egor/{VERSION}", "format": "WARC File Format 1.1"}


def one_stream(job: JobFiles, name: str) -> Iterator[bytes]:
    """Plain WARC, or a gzip member for each record if the name ends in .gz."""
    packed, first = name.endswith(".gz"), write.warcinfo(name, time.time(), _info(job))
    yield first if packed else gzip.decompress(first)
    for stream in job.committed_streams():
        path = job.path / "streams" / stream.name
        with path.open("rb") as file:
            for offset, length, record in members(path, 0, stream.length):
                if offset:  # the first is that stream's warcinfo
                    file.seek(offset)
                    yield file.read(length) if packed else record
