"""URLs with their rows, put aside on disk in sorted runs, and read back once in order.

The file has no name and is never synced: what it holds can be made again from the journal.
"""

import tempfile
import weakref
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from egor_scrapy import files
from egor_scrapy.job.store.entry import COLUMNS
from egor_scrapy.job.store.listfile import Block

_CHUNK_URLS = 1024
_CHUNKS_A_GROUP = 20
_decode = msgspec.msgpack.Decoder(tuple[list[str], bytes]).decode


class _Chunk(NamedTuple):
    last: str
    offset: int
    size: int


@dataclass(slots=True)
class _SpooledRun:
    """What is left of it: some URLs that have been read, and then its chunks."""

    urls: list[str] = field(default_factory=list)
    rows: bytearray = field(default_factory=bytearray)
    chunks: deque[_Chunk] = field(default_factory=deque)


class Spool:
    def __init__(self, folder: Path) -> None:
        self.count = 0
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 - it outlives this call
        self._close = weakref.finalize(self, self._file.close)
        self._runs: list[_SpooledRun] = []

    def add(self, block: Block) -> None:
        self._runs.append(run := _SpooledRun())
        for at in range(0, len(block.urls), _CHUNK_URLS):
            urls, rows = block.urls[at : at + _CHUNK_URLS], block.rows[at : at + _CHUNK_URLS]
            data = files.compress(msgspec.msgpack.encode((urls, rows.tobytes())))
            run.chunks.append(_Chunk(urls[-1], self._file.tell(), len(data)))
            while data:
                data = data[self._file.write(data) :]
        self.count += len(block.urls)

    def groups(self) -> Iterator[Block]:
        """A URL that is in several runs comes as often, within one group, and in the order of the runs."""
        lasts = sorted({chunk.last for run in self._runs for chunk in run.chunks})
        for through in reversed(lasts[::-_CHUNKS_A_GROUP]):
            urls, rows = list[str](), bytearray()
            for run in self._runs:
                self._read(run, through)
                cut = bisect_right(run.urls, through)
                urls += run.urls[:cut]
                rows += run.rows[: cut * COLUMNS.itemsize]
                del run.urls[:cut], run.rows[: cut * COLUMNS.itemsize]
            order = sorted(range(len(urls)), key=urls.__getitem__)
            yield Block(list(map(urls.__getitem__, order)), np.frombuffer(rows, COLUMNS).take(order))
        self._close()

    def _read(self, run: _SpooledRun, through: str) -> None:
        while run.chunks and (not run.urls or run.urls[-1] < through):
            chunk = run.chunks.popleft()
            self._file.seek(chunk.offset)
            urls, rows = _decode(files.decompress(self._file.read(chunk.size)))
            run.urls += urls
            run.rows += rows
