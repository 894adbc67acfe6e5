"""The one way from a visit to its stored reply, for the planner and for readers."""

from pathlib import Path
from typing import NamedTuple

from egor_scrapy import files
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.web.warc.http_block import StoredReply, split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.stream import stream_records
from egor_scrapy.web.warc.write import DOM_TYPE


def dom_reply(conversion: Record) -> StoredReply | None:
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {DOM_TYPE}\r\n\r\n".encode()
    return split_reply(head + conversion.block)


class BodyLocation(NamedTuple):
    """Where a response record is, or a DOM's. Another thread or process can read it without opening the job.

    Reading raises DamagedFile if the stream is missing or the record is unsound.
    """

    stream: Path
    offset: int
    length: int

    def record(self) -> Record:
        try:
            return next(stream_records(self.stream, self.offset, self.offset + self.length))[2]
        except FileNotFoundError:
            raise files.damaged(self.stream, "it is missing") from None

    def reply(self) -> StoredReply:
        """A DOM comes as a reply of its own, with only a status and a type."""
        record = self.record()
        if reply := dom_reply(record) if record.kind == "conversion" else split_reply(record.block):
            return reply
        raise files.damaged(self.stream, f"the record at byte {self.offset} holds no reply")


def locate_body(job: JobFiles, visit: Visit) -> BodyLocation | None:
    """Returns None if the visit stored no body. For a revisit, this is the record of its original."""
    if not (visit.digest and visit.length):
        return None
    return locate_records(job, job.journal.get(visit.original) if visit.original else visit)


def locate_content(job: JobFiles, visit: Visit) -> BodyLocation | None:
    """What the page says: its DOM if it was rendered, and else its body."""
    if not (visit.dom_length and visit.digest and visit.length):
        return locate_body(job, visit)
    stream, offset, length = locate_records(job, visit)
    return BodyLocation(stream, offset + length - visit.dom_length, visit.dom_length)


def locate_records(job: JobFiles, visit: Visit) -> BodyLocation:
    """The visit's own records, which it must have."""
    stream = job.manifest.streams[visit.stream]
    if isinstance(job, JobWriter) and not stream.closed:
        job.flush_stream()
    return BodyLocation(job.path.absolute() / "streams" / stream.name, visit.offset, visit.length)


def stored_reply(job: JobFiles, visit: Visit) -> StoredReply | None:
    """Returns None if the visit stored no body. Raises DamagedFile."""
    location = locate_body(job, visit)
    return location.reply() if location else None


def stored_content(job: JobFiles, visit: Visit) -> StoredReply | None:
    """As `stored_reply`, but a rendered page gives its DOM."""
    location = locate_content(job, visit)
    return location.reply() if location else None
