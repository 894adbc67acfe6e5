"""The one way from a visit to its stored reply, for the planner and for readers."""

from pathlib import Path
from typing import NamedTuple

from egor_scrapy import files
from egor_scrapy.job.store.folder import JobFiles, JobWriter
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.web.warc.http_block import StoredReply, split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.stream import stream_records


class BodyLocation(NamedTuple):
    """Where a response record is. Another thread or process can read it without opening the job.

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
        if reply := split_reply(self.record().block):
            return reply
        raise files.damaged(self.stream, f"the record at byte {self.offset} holds no reply")


def locate_body(job: JobFiles, visit: Visit) -> BodyLocation | None:
    """Returns None if the visit stored no body. For a revisit, this is the record of its original."""
    if not (visit.digest and visit.length):
        return None
    holder = job.journal.get(visit.original) if visit.original else visit
    stream = job.manifest.streams[holder.stream]
    if isinstance(job, JobWriter) and not stream.closed:
        job.flush_stream()
    return BodyLocation(job.path.absolute() / "streams" / stream.name, holder.offset, holder.length)


def stored_reply(job: JobFiles, visit: Visit) -> StoredReply | None:
    """Returns None if the visit stored no body. Raises DamagedFile."""
    location = locate_body(job, visit)
    return location.reply() if location else None
