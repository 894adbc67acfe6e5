"""Stream files: appending to the open one, and walking the gzip members of any."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from isal import isal_zlib

from egor_scrapy import files
from egor_scrapy.web.warc import write
from egor_scrapy.web.warc.read import Record, note_lines, parse_record

_BUFFER_BYTES = 2**18  # a megabyte would be joined in fresh memory each time


def stream_name(number: int, now: float) -> str:
    return f"stream-{time.strftime('%Y-%m-%d-%H-%M', time.gmtime(now))}-{number:05d}.warc.gz"


def renumbered(name: str, number: int) -> str:
    return f"{name.rpartition('-')[0]}-{number:05d}.warc.gz"


def stream_info(path: Path, length: int) -> dict[str, str]:
    """The fields of its first record, the warcinfo."""
    return dict(note_lines(next(stream_records(path, 0, length))[2].block))


class StreamWriter:
    def __init__(self, path: Path, info: Mapping[str, str], *, keep: int = 0) -> None:
        """It goes on after the first `keep` bytes of an existing stream."""
        self._file = files.Appender(path, keep=keep)
        self._buffer = [] if keep else [write.warcinfo(path.name, time.time(), info)]
        self.size = keep or len(self._buffer[0])
        files.sync_folder(path.parent)

    def append(self, members: bytes) -> int:
        """Returns their offset."""
        self._buffer.append(members)
        self.size += len(members)
        if self.size - self._file.size > _BUFFER_BYTES:
            self.flush()
        return self.size - len(members)

    def flush(self) -> None:
        self._file.write(b"".join(self._buffer))
        self._buffer.clear()

    def sync(self) -> None:
        self.flush()
        self._file.sync()

    def close(self) -> None:
        self._file.close()


def members(path: Path, start: int, end: int) -> Iterator[tuple[int, int, bytes]]:
    """The offset, length and content of each gzip member. warcio alone would accept a torn last one."""
    with path.open("rb") as stream:
        stream.seek(start)
        unread = b""
        while start < end:
            inflater, parts, length = isal_zlib.decompressobj(31), [], 0
            try:
                while not inflater.eof:
                    if not (data := unread or stream.read(min(2**16, end - start - length))):
                        raise files.damaged(path, f"the record at byte {start} is cut short")
                    parts.append(inflater.decompress(data))
                    unread = inflater.unused_data
                    length += len(data) - len(unread)
            except isal_zlib.error:  # type: ignore[misc]
                raise files.damaged(path, f"the record at byte {start} cannot be unpacked") from None
            yield start, length, b"".join(parts)
            start += length


def stream_records(path: Path, start: int, end: int) -> Iterator[tuple[int, int, Record]]:
    """The offset, length and record of each gzip member."""
    for offset, length, content in members(path, start, end):
        try:
            record = parse_record(content)
        except ValueError:
            raise files.damaged(path, f"the record at byte {offset} is not one whole WARC record") from None
        yield offset, length, record
