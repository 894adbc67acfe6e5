"""Parses WARC records: one held in memory, or any tool's file from start to end, in flat memory.

warcio is not used here, as it refuses a file that is gzipped as a whole, and accepts a torn last record.
"""

import gzip
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader, BytesIO
from typing import NamedTuple

from egor_scrapy.errors import BadInput, Damaged
from egor_scrapy.formatting import counted

MAX_BLOCK = 64 * 2**20
_MAX_HEADER = 2**20
_PIECE = 2**20


class Record(NamedTuple):
    fields: dict[str, str]  # names in lower case
    block: bytes  # `read_records` keeps only its first MAX_BLOCK bytes

    @property
    def kind(self) -> str:
        return self.fields.get("warc-type", "").lower()

    @property
    def url(self) -> str:
        """WARC/1.0's grammar puts it in angle brackets, and wget follows that."""
        return self.fields.get("warc-target-uri", "").removeprefix("<").removesuffix(">")

    def belongs_to(self, reply: "Record") -> bool:
        """Whether it is that record's request, note or conversion."""
        link = self.fields.get("warc-refers-to" if self.kind == "conversion" else "warc-concurrent-to")
        return link is not None and link == reply.fields.get("warc-record-id")


def read_fields(stream: BufferedIOBase) -> dict[str, str]:
    """The named fields up to a blank line (WARC/1.1, 4). Raises EOFError if there is none."""
    fields: dict[str, str] = {}
    name, room = "", _MAX_HEADER
    while (line := stream.readline(room)) not in (b"\r\n", b"\n"):
        room -= len(line)
        if not line.endswith(b"\n"):
            raise EOFError
        text = line.decode(errors="replace")
        if name and text[0] in " \t":
            fields[name] = f"{fields[name]} {text.strip()}".strip()
        else:
            name, _, value = text.partition(":")
            fields[name := name.strip().lower()] = value.strip()
    return fields


def parse_record(content: bytes) -> Record:
    """One record as Egor writes it. Raises ValueError unless `content` is exactly that."""
    data = BytesIO(content)
    version = data.readline()
    try:
        fields = read_fields(data)
    except EOFError:
        raise ValueError("the record's header has no end") from None
    block = content[data.tell() : -4]
    if (version, fields.get("content-length"), content[-4:]) != (
        b"WARC/1.1\r\n",
        str(len(block)),
        b"\r\n\r\n",
    ):
        raise ValueError("not one whole WARC record")
    return Record(fields, block)


def note_lines(block: bytes) -> list[tuple[str, str]]:
    """The names and values in the block of a metadata record, in order and with repeats."""
    return [line.partition(": ")[::2] for line in block.decode(errors="replace").split("\r\n") if line]


def _read_block(stream: BufferedIOBase, size: int) -> bytes:
    kept, at = [], 0
    while at < size:
        if not (piece := stream.read(min(size - at, _PIECE))):
            raise EOFError
        if at < MAX_BLOCK:
            kept.append(piece)
        at += len(piece)
    return b"".join(kept)


def read_records(file: BufferedReader, name: str) -> Iterator[Record]:
    """Yields every whole record, then raises if the file is torn or damaged. It need not be seekable."""
    count = 0
    stream: BufferedReader | gzip.GzipFile = file
    try:
        for _ in range(3):  # a .warc.gz is sometimes packed again
            if stream.peek(1).startswith(b"\x1f"):
                stream = gzip.GzipFile(fileobj=stream, mode="rb")
        while line := stream.readline(_PIECE):
            if not (line := line.strip()):
                continue
            if not b"WARC/".startswith(line[:5]):
                if not count:
                    raise BadInput(f"{name} is not a WARC file. Name a stream, plain or gzipped.")
                raise ValueError
            fields = read_fields(stream)
            if (size := int(fields.get("content-length", ""))) < 0:
                raise ValueError
            yield Record(fields, _read_block(stream, size))
            count += 1
    except (EOFError, ValueError, gzip.BadGzipFile, zlib.error) as error:
        fault = "cut short" if isinstance(error, EOFError) else "damaged"
        raise Damaged(
            f"{name} is {fault} after {counted(count, 'whole record')}, and only those were read. "
            "Copy it again, or wait until it is finished."
        ) from None
