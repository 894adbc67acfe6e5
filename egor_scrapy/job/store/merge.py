"""Merging list files in one pass. Where a URL is in several, the last file's entry wins."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from egor_scrapy import progress
from egor_scrapy.job.store.listfile import Block, ListFile, ListWriter


class MergeStopped(Exception):
    pass


class _Cursor:
    """The part of a file that is still to be merged: `rest` of one block, then blocks from `number` on."""

    def __init__(self, file: ListFile) -> None:
        self.file = file
        self.number = 0
        self.rest: Block | None = None

    def __bool__(self) -> bool:
        return self.rest is not None or self.number < len(self.file.blocks)

    @property
    def first(self) -> str:
        return self.rest.urls[0] if self.rest else self.file.blocks[self.number].first

    @property
    def last(self) -> str:
        return self.rest.urls[-1] if self.rest else self.file.blocks[self.number].last

    def take(self, through: str) -> Block:
        if self.rest is None:
            self.rest = self.file.read(self.number)
            self.number += 1
        urls, rows = self.rest
        cut = bisect_right(urls, through)
        self.rest = Block(urls[cut:], rows[cut:]) if cut < len(urls) else None
        return Block(urls[:cut], rows[:cut])


def combine(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    rows = np.concatenate([block.rows for block in blocks])
    places = dict(zip(chain.from_iterable(block.urls for block in blocks), range(len(rows)), strict=True))
    urls = sorted(places)
    return Block(urls, rows[np.fromiter(map(places.__getitem__, urls), np.intp, len(urls))])


def _pieces(files: Sequence[ListFile]) -> Iterator[Block | tuple[ListFile, int]]:
    """In order: merged blocks, and the places of blocks that no other file reaches into."""
    cursors = [_Cursor(file) for file in files]
    while cursors := [cursor for cursor in cursors if cursor]:
        through = min(cursor.last for cursor in cursors)
        reaching = [cursor for cursor in cursors if cursor.first <= through]
        if len(reaching) == 1 and (only := reaching[0]).rest is None:
            yield only.file, only.number
            only.number += 1
        else:
            yield combine([cursor.take(through) for cursor in reaching])


def merged(files: Sequence[ListFile]) -> Iterator[Block]:
    for piece in _pieces(files):
        yield piece if isinstance(piece, Block) else piece[0].read(piece[1])


def merge_files(files: Sequence[ListFile], path: Path, stopped: Callable[[], bool] = bool) -> ListFile:
    with ListWriter(path) as writer:
        for piece in progress.track(_pieces(files), "Merging lists", sum(len(file.blocks) for file in files)):
            if stopped():
                raise MergeStopped
            if isinstance(piece, Block):
                writer.add(*piece)
            else:
                writer.copy(*piece)
    return ListFile(path)


def worth_merging(counts: Sequence[int], most: float = float("inf")) -> int:
    """How many of the newest files to merge, into at most `most` URLs, given each file's count.

    A file is merged once the newer ones hold half as much as it does. So sizes stay geometric, and a
    URL is rewritten a logarithmic number of times.
    """
    chosen = newer = 0
    for taken, count in enumerate(reversed(counts), 1):
        if newer + count > most:
            break
        if taken > 1 and count <= 2 * newer:
            chosen = taken
        newer += count
    return chosen
