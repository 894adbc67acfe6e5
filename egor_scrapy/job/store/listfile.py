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
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from egor_scrapy import files
from egor_scrapy.errors import NewerFormat
from egor_scrapy.job.store import frontcoding
from egor_scrapy.job.store.block_cache import BlockCache
from egor_scrapy.job.store.entry import COLUMNS, Entry, Rows, due_depths, to_entries
from egor_scrapy.job.store.listindex import MAGIC, TRAILER, VERSION, BlockInfo, Index, read_index
from egor_scrapy.job.store.search import Places, RestartRuns, has_restarts, search_many
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import URL_FORM_VERSION

BLOCK_URLS = 1024
_MANY = 100  # URLs to look for, from which it pays to search side by side
_LONG = 400  # a URL this long would slow the search for all beside it
_BLOCKS_AT_ONCE = 12  # more would take memory that the allocator gives back after each use
_BYTES_A_URL = 100  # in a decoded block, beside its letters


class Block(NamedTuple):
    urls: list[str]
    rows: Rows


class _Coded(NamedTuple):
    columns: bytes
    urls: bytes


_OUR_COLUMNS = [(name, COLUMNS[name].str) for name in Entry._fields]
# For each byte of a row: the width of its column, where in the row that starts, and its place within it.
_SIZES = np.array([COLUMNS[name].itemsize for name in Entry._fields])
_WIDTHS, _STARTS = np.repeat(_SIZES, _SIZES), np.repeat(_SIZES.cumsum() - _SIZES, _SIZES)
_WITHIN = np.arange(COLUMNS.itemsize) - _STARTS

_decoded = BlockCache[Block](36 * 2**20)
_searched = BlockCache[tuple[bytes, RestartRuns]](4 * 2**20)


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
        self._key = object()  # in the caches, which must not keep the file open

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
        """Any thread may call this."""
        if (block := _decoded.get(key := (self._key, number))) is None:
            block = self.read(number)
            _decoded.put(key, block, sum(map(len, block.urls)) + _BYTES_A_URL * len(block.urls))
        return block

    def __iter__(self) -> Iterator[Block]:
        return map(self.read, range(len(self.blocks)))

    def find(self, urls: Sequence[str]) -> dict[str, Entry]:
        """The entries of those of `urls`, which are sorted, that are here."""
        return {
            urls[at]: entry
            for places, rows in self.search(urls)
            for at, entry in zip(places.tolist(), to_entries(rows), strict=True)
        }

    def search(self, urls: Sequence[str]) -> Iterator[tuple[Places, Rows]]:
        """The same, in groups of places in `urls` and their rows."""
        many: list[tuple[_Coded, range]] = []
        for number, span in self._spans(urls):
            if block := _decoded.get((self._key, number)):
                yield _search_decoded(block, urls, span)
            elif len(urls) < _MANY and (kept := self._runs(number)):
                yield _search_runs(*kept, urls, span)
            elif max(map(len, urls[span.start : span.stop])) < _LONG and (coded := self._coded(number)):
                many.append((coded, span))
                if len(many) == _BLOCKS_AT_ONCE:
                    yield _search_coded(many, urls)
                    many = []
            elif len(span) < _MANY and (kept := self._runs(number)):
                yield _search_runs(*kept, urls, span)
            else:
                yield _search_decoded(self.cached(number), urls, span)
        if many:
            yield _search_coded(many, urls)

    def _spans(self, urls: Sequence[str]) -> Iterator[tuple[int, range]]:
        """Each block that may hold some of them, with their places."""
        at = number = 0
        while at < len(urls) and (number := bisect_left(self.lasts, urls[at], number)) < len(self.blocks):
            info = self.blocks[number]
            start, at = bisect_left(urls, info.first, at), bisect_right(urls, info.last, at)
            if start < at:
                yield number, range(start, at)

    def _coded(self, number: int) -> _Coded | None:
        """None if the block can only be searched by decoding it."""
        info = self.blocks[number]
        if info.first[:1] != info.last[:1] or self.columns != _OUR_COLUMNS:
            return None
        data, size = files.decompress(self.packed(number)), info.count * COLUMNS.itemsize
        return _Coded(data[:size], urls) if has_restarts(urls := data[size:], info.count) else None

    def _runs(self, number: int) -> tuple[bytes, RestartRuns] | None:
        if not (kept := _searched.get(key := (self._key, number))) and (coded := self._coded(number)):
            _searched.put(key, kept := (coded.columns, RestartRuns(coded.urls)), 2 * sum(map(len, coded)))
        return kept


def _search_decoded(block: Block, urls: Sequence[str], span: range) -> tuple[Places, Rows]:
    here = block.urls
    places = {at: place for at in span if here[place := bisect_left(here, urls[at])] == urls[at]}
    return np.fromiter(places, np.intp), block.rows.take(np.fromiter(places.values(), np.intp))


def _search_runs(columns: bytes, runs: RestartRuns, urls: Sequence[str], span: range) -> tuple[Places, Rows]:
    places = np.array([runs.place(urls[at]) for at in span], np.intp)
    found = (places >= 0).nonzero()[0]
    return found + span.start, _rows_at([columns], np.zeros_like(found), places[found])


def _search_coded(blocks: list[tuple[_Coded, range]], urls: Sequence[str]) -> tuple[Places, Rows]:
    asked = [at for _, span in blocks for at in span]
    wanted = list(map(str.encode, map(urls.__getitem__, asked)))
    found, numbers, places = search_many([coded.urls for coded, _ in blocks], wanted)
    return np.array(asked)[found], _rows_at([coded.columns for coded, _ in blocks], numbers, places)


def _rows_at(columns: list[bytes], numbers: Places, places: Places) -> Rows:
    """Given the columns of some blocks: the rows at these places of the blocks with these numbers."""
    sizes = np.array([0, *map(len, columns)])
    starts, counts = sizes.cumsum()[numbers, None], sizes[numbers + 1, None] // COLUMNS.itemsize
    at = starts + counts * _STARTS + places[:, None] * _WIDTHS + _WITHIN
    rows: Rows = np.frombuffer(b"".join(columns), np.uint8).take(at).view(COLUMNS).ravel()
    return rows
