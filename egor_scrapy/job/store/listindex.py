"""The index of a list file, whose layout is in listfile.py. Reading it needs no NumPy."""

import os
import struct
from pathlib import Path
from zlib import crc32

import msgspec

from egor_scrapy import files

MAGIC, VERSION = b"EGORLIST", 1
TRAILER = struct.Struct("<QI")


class BlockInfo(msgspec.Struct, array_like=True, gc=False):
    first: str
    last: str
    count: int
    offset: int
    size: int
    crc: int
    due_depth: int  # the least depth among its URLs that are due
    refused: int  # how many of its URLs are


class Index(msgspec.Struct):
    url_form_version: int
    columns: list[tuple[str, str]]  # name and NumPy type
    blocks: list[BlockInfo]
    notes: bytes = b""  # what a list outside a job has in place of a manifest


def read_index(path: Path, fd: int) -> Index:
    header = os.pread(fd, files.HEADER.size, 0)
    files.check_header(path, header, MAGIC, VERSION)
    end = os.fstat(fd).st_size - TRAILER.size
    if end > len(header):
        start, crc = TRAILER.unpack(os.pread(fd, TRAILER.size, end))
        if start < end and crc32(header + (index := os.pread(fd, end - start, start))) == crc:
            return msgspec.msgpack.decode(files.decompress(index), type=Index)
    raise files.damaged(path, "its index is cut short or fails its checksum")
