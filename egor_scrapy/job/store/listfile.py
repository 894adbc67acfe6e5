"""A list file: URLs in byte order, each once, with their entries. It never changes once written.

    header   "EGORLIST", u16 format version
    blocks   each one zstd frame of: the entries column by column, then the front-coded URLs
    index    one zstd frame of MessagePack: `Index`
    trailer  u64 offset of the index, u32 CRC-32 of the header and the index

Numbers are little-endian. The index holds each block's CRC-32, so every byte is under a checksum.
"""

import os
import weakref
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from egor_scrapy import files
from egor_scrapy.errors import NewerFormat
from egor_scrapy.job.store import frontcoding
from egor_scrapy.job.store.entry import COLUMNS, Entry, Rows, due_depths, to_entries
from egor_scrapy.job.store.listindex import MAGIC, TRAILER, VERSION, BlockInfo, Index, read_index
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import URL_FORM_VERSION

BLOCK_URLS = 1024
_CACHED_BLOCKS = 32


class Block(NamedTuple):
    urls: list[str]
    rows: Rows


_OUR_COLUMNS = [(name, COLUMNS[name].str) for name in Entry._fields]


def decode_block(data: bytes, count: int, columns: list[tuple[str, str]] = _OUR_COLUMNS) -> Block:
    rows, at = np.zeros(count, COLUMNS), 0
    for name, kind in columns:
        column = np.frombuffer(data, kind, count, at)
        rows[name] = column
        at += column.nbytes
    return Block(frontcoding.decode(data[at:]), rows)


class ListWriter:
    """Takes URLs in rising order. Use it in a `with`: an error leaves no file behind."""

    def __init__(self, path: Path, notes: bytes = b"") -> None:
        self._file, self._notes = files.Appender(path), notes
        self._blocks: list[BlockInfo] = []
        self._waiting = Block([], np.zeros(0, COLUMNS))
        self._unwritten = bytearray(files.HEADER.pack(MAGIC, VERSION))

    def __enter__(self) -> "ListWriter":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        whole = False
        try:
            if error is None:
                self._finish()
                whole = True
        finally:
            self._file.close()
            if not whole:
                self._file.path.unlink(missing_ok=True)

    def add(self, urls: Sequence[str], rows: Rows) -> None:
        urls, rows = [*self._waiting.urls, *urls], np.concatenate([self._waiting.rows, rows])
        whole = len(urls) - len(urls) % BLOCK_URLS
        for at in range(0, whole, BLOCK_URLS):
            self._encode(urls[at : at + BLOCK_URLS], rows[at : at + BLOCK_URLS])
        self._waiting = Block(urls[whole:], rows[whole:])

    def copy(self, source: "ListFile", number: int) -> None:
        """Add a whole block of another file, without decoding it where that can be."""
        info = source.blocks[number]
        # Blocks that fit in one are joined, or merge after merge would leave many small ones.
        if source.columns != _OUR_COLUMNS or info.count + len(self._waiting.urls) < BLOCK_URLS:
            self.add(*source.read(number))
        else:
            self._encode_waiting()
            self._append(msgspec.structs.replace(info), source.packed(number))

    def _encode_waiting(self) -> None:
        urls, rows = self._waiting
        if urls:
            self._encode(urls, rows)
            self._waiting = Block([], rows[:0])

    def _encode(self, urls: list[str], rows: Rows) -> None:
        columns = [rows[name].tobytes() for name in Entry._fields]
        packed = files.compress(b"".join([*columns, frontcoding.encode(urls)]))
        due, refused = int(due_depths(rows).min()), int((rows["state"] == State.REFUSED).sum())
        self._append(
            BlockInfo(urls[0], urls[-1], len(urls), 0, len(packed), crc32(packed), due, refused), packed
        )

    def _append(self, info: BlockInfo, packed: bytes) -> None:
        info.offset = self._file.size + len(self._unwritten)
        self._blocks.append(info)
        self._unwritten += packed
        if len(self._unwritten) > 2**20:
            self._file.write(bytes(self._unwritten))
            self._unwritten.clear()

    def _finish(self) -> None:
        self._encode_waiting()
        fields = Index(URL_FORM_VERSION, _OUR_COLUMNS, self._blocks, self._notes)
        index = files.compress(msgspec.msgpack.encode(fields))
        crc = crc32(files.HEADER.pack(MAGIC, VERSION) + index)
        trailer = TRAILER.pack(self._file.size + len(self._unwritten), crc)
        self._file.write(bytes(self._unwritten) + index + trailer)
        self._file.sync()


class ListFile:
    """Reads a list file. It stays readable after a merge has removed its name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fd = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._fd)
        index = read_index(path, self._fd)
        files.check_version(path, index.url_form_version, URL_FORM_VERSION)
        if unknown := [name for name, _ in index.columns if name not in Entry._fields]:
            raise NewerFormat(f'{path} has a column "{unknown[0]}" that is new. Upgrade Egor to open it.')
        self.columns, self.blocks, self.notes = index.columns, index.blocks, index.notes
        self.count = sum(info.count for info in self.blocks)
        self.lasts = [info.last for info in self.blocks]
        self._cache: OrderedDict[int, Block] = OrderedDict()

    def packed(self, number: int) -> bytes:
        info = self.blocks[number]
        packed = os.pread(self._fd, info.size, info.offset)
        if crc32(packed) != info.crc:
            raise files.damaged(self.path, f"the block at byte {info.offset} fails its checksum")
        return packed

    def read(self, number: int) -> Block:
        """Decode a block. Any thread may call this."""
        return decode_block(files.decompress(self.packed(number)), self.blocks[number].count, self.columns)

    def cached(self, number: int) -> Block:
        """Any thread may call this: no step counts on a block still being in the cache."""
        kept = self._cache.pop(number, None)
        block = self._cache[number] = kept or self.read(number)
        if len(self._cache) > _CACHED_BLOCKS:
            self._cache.popitem(last=False)
        return block

    def __iter__(self) -> Iterator[Block]:
        return map(self.read, range(len(self.blocks)))

    def find(self, urls: Sequence[str]) -> dict[str, Entry]:
        """The entries of those of `urls`, which are sorted, that are here."""
        found: dict[str, Entry] = {}
        at = number = 0
        while at < len(urls) and (number := bisect_left(self.lasts, urls[at], number)) < len(self.blocks):
            info = self.blocks[number]
            start, at = bisect_left(urls, info.first, at), bisect_right(urls, info.last, at)
            if start < at:
                here, rows = self.cached(number)
                wanted = urls[start:at]
                if len(wanted) > 64:
                    wanted = list(set(wanted).intersection(here))
                places = {url: place for url in wanted if here[place := bisect_left(here, url)] == url}
                if places:
                    found.update(zip(places, to_entries(rows[list(places.values())]), strict=True))
        return found
