"""Reading a stream that may be damaged: each record checked, and matched with the visit that claims it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from egor_scrapy import files
from egor_scrapy.job.repair.salvage import places_of
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import url_of
from egor_scrapy.web.warc.http_block import split_http
from egor_scrapy.web.warc.read import Record, parse_record
from egor_scrapy.web.warc.stream import members
from egor_scrapy.web.warc.write import digest

_GZIP_MAGIC = b"\x1f\x8b\x08"


class Piece(NamedTuple):
    """A sound record, or the bytes between two such, with their fault."""

    offset: int
    length: int
    record: Record = Record({}, b"")
    fault: str = ""

    @property
    def kind(self) -> str:
        return self.record.kind

    @property
    def url(self) -> str:
        return self.record.url

    def is_reply_of(self, visit: Visit) -> bool:
        return (
            self.offset == visit.offset
            and self.url == url_of(visit.url)
            and visit.digest in ("", self.record.fields.get("warc-payload-digest"))
        )


def has_its_dom(visit: Visit, pieces: list[Piece]) -> bool:
    """Whether its last record is the DOM that it says, if it says one."""
    last = pieces[-1]
    found = last.kind, last.length, last.record.fields.get("warc-block-digest")
    return not visit.dom_length or found == ("conversion", visit.dom_length, visit.dom_digest)


def _checked(offset: int, length: int, content: bytes) -> Piece:
    try:
        fields, block = record = parse_record(content)
    except ValueError:
        fault = "is not one whole WARC record"
    else:
        if fields.get("warc-block-digest") != digest(block):
            fault = "does not match its WARC-Block-Digest"
        elif record.kind == "response" and fields.get("warc-payload-digest") != digest(split_http(block)[1]):
            fault = "does not match its WARC-Payload-Digest"
        else:
            return Piece(offset, length, record)
    return Piece(offset, length, fault=f"the record at byte {offset} {fault}")


def _next_record(path: Path, after: int, end: int) -> int:
    """Where the next gzip member begins that looks like a WARC record."""
    with path.open("rb") as file:
        for at in places_of(_GZIP_MAGIC, path, after + 1):
            if at >= end:
                break
            file.seek(at)
            with suppress(isal_zlib.error):  # type: ignore[arg-type]
                if isal_zlib.decompressobj(31).decompress(file.read(1024), 8) == b"WARC/1.1":
                    return at
    return end


def scan(path: Path, end: int) -> Iterator[Piece]:
    """Pieces that cover the first `end` bytes."""
    at = 0
    while at < end:
        try:
            for offset, length, record in members(path, at, end):
                at = offset + length
                yield _checked(offset, length, record)
        except files.DamagedFile as error:
            start, at = at, _next_record(path, at, end)
            yield Piece(start, at - start, fault=error.what)


class Claims:
    """The visits of a job, dealt out to its streams. They claim records in the order of their serials."""

    def __init__(self, visits: Iterable[Visit]) -> None:
        self._visits = iter(visits)
        self.next = next(self._visits, None)

    def match(self, stream: int, pieces: Iterator[Piece]) -> Iterator[tuple[Visit | None, list[Piece]]]:
        """Yields each visit with the pieces at its offsets, and None with each unclaimed piece."""
        piece = next(pieces, None)
        while (visit := self.next) and (not visit.length or visit.stream <= stream):
            self.next, own = next(self._visits, None), []
            while piece and visit.length and visit.stream == stream:
                if piece.offset >= visit.offset + visit.length:
                    break
                if piece.offset < visit.offset:
                    yield None, [piece]
                else:
                    own.append(piece)
                piece = next(pieces, None)
            yield visit, own
        while piece:
            yield None, [piece]
            piece = next(pieces, None)
