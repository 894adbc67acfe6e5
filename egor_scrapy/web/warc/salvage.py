"""Every sound record of any tool's WARC or WACZ file, and a word on each that is not, in flat memory.

warcio parses the records' headers.
"""

import base64
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from egor_scrapy.errors import BadInput
from egor_scrapy.web.warc.gunzip import CUT_SHORT, Unsound, gunzipped
from egor_scrapy.web.warc.read import MAX_BLOCK, MAX_HEADER, Record

_PIECE = 2**16
_VERSION_LINE = re.compile(rb"WARC/\d\.\d+\r*\n\Z")
_WARC_NAME = re.compile(r"\.(warc(\.gz)?|wacz)\Z", re.IGNORECASE)
_ARC_NAME = re.compile(r"\.arc(\.gz)?\Z", re.IGNORECASE)


class BadRecord(NamedTuple):
    number: int  # its place in the file, from 1. A stretch of damage counts as one
    url: str
    fault: str


class _Rereadable:
    """A Content-Length that is too large takes in the records after its own, which are then put back."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._again = stream, BytesIO()

    def put_back(self, *pieces: bytes) -> None:
        self._again = BytesIO(b"".join((*pieces, self._again.read())))

    def read(self, size: int) -> bytes:
        return self._again.read(size) or self._stream.read(size)

    def readline(self, size: int) -> bytes:
        line = self._again.readline(size)
        return line if line.endswith(b"\n") else line + self._stream.readline(size - len(line))


class _HeaderLines:
    """warcio would read a header of any length."""

    def __init__(self, stream: _Rereadable) -> None:
        self._stream, self._room = stream, MAX_HEADER

    def readline(self) -> bytes:
        if not (line := self._stream.readline(self._room)).endswith(b"\n"):
            raise Unsound(CUT_SHORT)
        self._room -= len(line)
        return line


def _read_fields(stream: _Rereadable, version: bytes) -> dict[str, str]:
    try:
        parsed = ArcWarcRecordLoader().parse_record_stream(_HeaderLines(stream), version, "warc", True)
    except ArchiveLoadFailed:
        raise Unsound("is of an unknown version of WARC") from None
    return {name.lower(): value for name, value in parsed.rec_headers.headers}


def _read_block(stream: _Rereadable, fields: dict[str, str]) -> bytes:
    if not re.fullmatch("[0-9]{1,18}", length := fields.get("content-length", "")):
        raise Unsound("has no Content-Length")
    algorithm, _, stated = fields.get("warc-block-digest", "").lower().partition(":")
    # wget gives a revisit record the digest of the whole reply, or of nothing.
    is_checked = algorithm in ("sha1", "sha256", "sha512", "md5") and fields.get("warc-type") != "revisit"
    hashed, kept, size, at = hashlib.new(algorithm if is_checked else "sha1"), [], int(length), 0
    while at < size and (piece := stream.read(min(size - at, 16 * _PIECE))):
        hashed.update(piece)
        if at < MAX_BLOCK:
            kept.append(piece)
        at += len(piece)
    codes = (base64.b16encode, base64.b32encode, base64.b64encode, base64.urlsafe_b64encode)
    spellings = {code(hashed.digest()).decode().lower().rstrip("=") for code in codes}
    fault = after = ""
    if at < size:
        fault = CUT_SHORT
    elif is_checked and stated.rstrip("=") not in spellings:
        fault = "does not match its WARC-Block-Digest"
    elif not is_checked and (line := stream.readline(_PIECE)).strip():
        stream.put_back(line)
        if not _VERSION_LINE.match(line):  # the Internet Archive's tools may count the blank lines in
            fault = "does not end where its Content-Length says"
    if fault:
        if at > MAX_BLOCK:
            after = f", and any record in the {at:,} bytes that it claims is lost"
        else:
            stream.put_back(*kept)
        raise Unsound(fault + after)
    if size > MAX_BLOCK:
        fields["warc-truncated"] = "length"
    return b"".join(kept)


def _records(file: IO[bytes]) -> Iterator[Record | BadRecord]:
    stream, numbers, is_lost = _Rereadable(gunzipped(file)), count(1), False
    while True:
        fields: dict[str, str] = {}
        try:
            if not (line := stream.readline(_PIECE)):
                return
            if version := _VERSION_LINE.search(line):
                fields = _read_fields(stream, version[0])
                block, is_lost = _read_block(stream, fields), False
                next(numbers)
                yield Record(fields, block)
            elif line.strip() and not is_lost:
                raise Unsound("does not start as a record does")
        except Unsound as fault:
            if fields or not is_lost:
                yield BadRecord(next(numbers), Record(fields, b"").url, str(fault))
            is_lost = True


def _files_in(name: str, file: IO[bytes], depth: int = 0) -> Iterator[tuple[str, IO[bytes]]]:
    """Browsertrix gives a collection as a WACZ of WACZs."""
    if depth > 1 or not file.peek(4).startswith(b"PK\x03\x04"):  # type: ignore[attr-defined]
        yield name, file
        return
    with zipfile.ZipFile(file) as archive:
        for inner in sorted(filter(_WARC_NAME.search, archive.namelist())):
            with archive.open(inner) as member:
                # Its checksum would refuse the sound records at its end, and could not name the bad one.
                member._expected_crc = None  # type: ignore[attr-defined]
                yield from _files_in(f"{name}, {inner}", member, depth + 1)


def _records_in(whole: IO[bytes], source: str) -> Iterator[tuple[str, Record | BadRecord]]:
    for name, file in _files_in(source, whole):
        yield from ((name, found) for found in _records(file))


def salvaged_records(path: Path) -> Iterator[tuple[str, Record | BadRecord]]:
    with path.open("rb") as file:
        yield from salvaged_from(file, str(path))


def salvaged_from(file: IO[bytes], source: str) -> Iterator[tuple[str, Record | BadRecord]]:
    """Each with the name of its file. Raises BadInput if nothing in the file is a WARC record.

    `file` is buffered, and need be seekable only if it is a WACZ. `source` is its name.
    """
    first: tuple[str, BadRecord] | None = None
    is_warc = False
    try:
        for name, found in _records_in(file, source):
            if not is_warc and isinstance(found, BadRecord) and not found.url:
                first = name, found
                continue
            if first:
                yield first
            first, is_warc = None, True
            yield name, found
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise BadInput(f"{source} cannot be unzipped: {error}. Copy it again.") from None
    if first and first[1].fault == CUT_SHORT:
        yield first
    elif not is_warc and _ARC_NAME.search(source):
        raise BadInput(f"{source} is an ARC file. `warcio recompress OLD NEW.warc.gz` turns it into WARC.")
    elif not is_warc:
        raise BadInput(f"{source} holds no WARC record. Name a WARC file, plain or gzipped, or a WACZ file.")
