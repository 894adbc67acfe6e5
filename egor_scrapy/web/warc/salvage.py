"""Every sound record of any tool's WARC or WACZ file, and a word on each that is not, in flat memory.

warcio parses the records. Unpacking is done here, as warcio refuses a file that is gzipped as a whole,
and cannot go on after damage.
"""

import base64
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, RawIOBase
from itertools import count
from operator import eq
from pathlib import Path
from typing import IO, Any, NamedTuple

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from egor_scrapy.errors import BadInput
from egor_scrapy.web.warc.read import MAX_BLOCK, Record

_GZIP = b"\x1f\x8b\x08"
_PIECE = 2**16
_LOOK_BACK = 2**20  # a damaged member may be unpacked well past its end before that shows
_HELD_BACK = 64  # bytes of a member that wait for its checksum, so that its record is not whole before
_MAX_HEADER = 2**20
_VERSION_LINE = re.compile(rb"WARC/\d\.\d+\r?\n\Z")
_WARC_NAME = re.compile(r"\.warc(\.gz)?\Z", re.IGNORECASE)


class BadRecord(NamedTuple):
    number: int  # its place in the file, from 1. A stretch of damage counts as one
    url: str
    fault: str


class _Unsound(Exception):
    """Its message says what is wrong with the record."""


def _unpacked(file: IO[bytes]) -> Iterator[bytes | _Unsound]:
    data, is_lost = b"", False
    while data := data or file.read(_PIECE):
        inflater, seen, held = zlib.decompressobj(31), bytearray(data), b""
        try:
            while not inflater.eof:
                held += (more := inflater.decompress(data, 16 * _PIECE))
                yield held[:-_HELD_BACK]
                held, data = held[-_HELD_BACK:], inflater.unconsumed_tail
                if not (data or more or inflater.eof):
                    if not (data := file.read(_PIECE)):
                        raise EOFError
                    seen += data
                    del seen[:-_LOOK_BACK]
            yield held
            data, is_lost = inflater.unused_data, False
        except (zlib.error, EOFError) as error:
            if not is_lost and seen.strip(b"\0\r\n"):
                yield _Unsound("is cut short" if isinstance(error, EOFError) else "cannot be unpacked")
            data, is_lost = bytes(seen[1:]), True
            while (at := data.find(_GZIP)) < 0:
                if not (more := file.read(_PIECE)):
                    return
                data = data[-len(_GZIP) :] + more
            data = data[at:]


class _Gunzipped(RawIOBase):
    """A read raises _Unsound once for each damaged member, and the next goes on after it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._pieces, self._rest = _unpacked(file), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            if (piece := next(self._pieces, None)) is None:
                return 0
            if isinstance(piece, _Unsound):
                raise piece
            self._rest = memoryview(piece)
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


class _HeaderLines:
    """warcio would read a header of any length."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._room = stream, _MAX_HEADER

    def readline(self) -> bytes:
        if not (line := self._stream.readline(self._room)).endswith(b"\n"):
            raise _Unsound("is cut short")
        self._room -= len(line)
        return line


def _read_fields(stream: IO[bytes], version: bytes) -> dict[str, str]:
    try:
        parsed = ArcWarcRecordLoader().parse_record_stream(_HeaderLines(stream), version, "warc", True)
    except ArchiveLoadFailed:
        raise _Unsound("is of an unknown version of WARC") from None
    return {name.lower(): value for name, value in parsed.rec_headers.headers}


def _read_block(stream: IO[bytes], fields: dict[str, str]) -> bytes:
    if not re.fullmatch("[0-9]{1,18}", length := fields.get("content-length", "")):
        raise _Unsound("has no Content-Length")
    algorithm, _, stated = fields.get("warc-block-digest", "").lower().partition(":")
    # wget gives a revisit record the digest of the whole reply, or of nothing.
    is_checked = algorithm in ("sha1", "sha256", "sha512", "md5") and fields.get("warc-type") != "revisit"
    hashed, kept, size, at = hashlib.new(algorithm if is_checked else "sha1"), [], int(length), 0
    while at < size:
        if not (piece := stream.read(min(size - at, 16 * _PIECE))):
            raise _Unsound("is cut short")
        hashed.update(piece)
        if at < MAX_BLOCK:
            kept.append(piece)
        at += len(piece)
    codes = (base64.b16encode, base64.b32encode, base64.b64encode, base64.urlsafe_b64encode)
    spellings = {code(hashed.digest()).decode().lower().rstrip("=") for code in codes}
    if is_checked and stated.rstrip("=") not in spellings:
        raise _Unsound("does not match its WARC-Block-Digest")
    if not is_checked and stream.readline(2).strip():
        raise _Unsound("does not end where its Content-Length says")
    if size > MAX_BLOCK:
        fields["warc-truncated"] = "length"
    return b"".join(kept)


def _records(file: IO[bytes]) -> Iterator[Record | BadRecord]:
    stream = file
    with suppress(zlib.error):
        start = file.peek(_PIECE)  # type: ignore[attr-defined]
        for _ in range(3):  # a .warc.gz is sometimes packed again
            if sum(map(eq, start, _GZIP)) >= len(_GZIP) - 1:  # one of those bytes may be damaged
                stream = BufferedReader(_Gunzipped(stream), _PIECE)
                start = zlib.decompressobj(31).decompress(start, _PIECE)
    numbers, is_lost = count(1), False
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
                raise _Unsound("does not start as a record does")
        except _Unsound as fault:
            if fields or not is_lost:
                yield BadRecord(next(numbers), Record(fields, b"").url, str(fault))
            is_lost = True


def _files_in(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with path.open("rb") as file:
        if not file.peek(4).startswith(b"PK\x03\x04"):
            yield str(path), file
            return
        with zipfile.ZipFile(file) as archive:
            for name in sorted(filter(_WARC_NAME.search, archive.namelist())):
                with archive.open(name) as member:
                    # Its checksum would refuse the sound records at its end, and could not name the bad one.
                    member._expected_crc = None  # type: ignore[attr-defined]
                    yield f"{path}, {name}", member


def salvaged_records(path: Path) -> Iterator[tuple[str, Record | BadRecord]]:
    """Each with the name of its file. Raises BadInput if nothing in the file is a WARC record."""
    first: tuple[str, BadRecord] | None = None
    is_warc = False
    try:
        for name, file in _files_in(path):
            for found in _records(file):
                if not is_warc and isinstance(found, BadRecord) and not found.url:
                    first = name, found
                    continue
                if first:
                    yield first
                first, is_warc = None, True
                yield name, found
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise BadInput(f"{path} cannot be unzipped: {error}. Copy it again.") from None
    if not is_warc:
        raise BadInput(f"{path} holds no WARC record. Name a WARC file, plain or gzipped, or a WACZ file.")
