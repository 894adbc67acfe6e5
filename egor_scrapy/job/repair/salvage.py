"""What is still sound in list files and journal segments. Everything yielded has passed a checksum."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from egor_scrapy import files
from egor_scrapy.errors import Damaged
from egor_scrapy.job.store import journal
from egor_scrapy.job.store.entry import COLUMNS
from egor_scrapy.job.store.listfile import Block, ListFile, decode_block
from egor_scrapy.job.store.visit import Visit

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CHUNK = 2**16


def places_of(mark: bytes, path: Path, start: int = 0) -> Iterator[int]:
    with path.open("rb") as file:
        file.seek(start)
        while len(data := file.read(_CHUNK + len(mark) - 1)) >= len(mark):
            at = -1
            while (at := data.find(mark, at + 1)) >= 0:
                yield start + at
            start = file.seek(start + _CHUNK)


def sound_blocks(path: Path) -> Iterator[Block]:
    try:
        file = ListFile(path)
    except Damaged:
        yield from _blocks_without_index(path)
        return
    for number in range(len(file.blocks)):
        with suppress(Damaged):
            yield file.read(number)


def _blocks_without_index(path: Path) -> Iterator[Block]:
    with path.open("rb") as file:
        for at in places_of(_ZSTD_MAGIC, path):
            file.seek(at)
            data = files.decompress_first(iter(partial(file.read, _CHUNK), b""))
            if data and (block := _block_of_unknown_count(data)):
                yield block


def _block_of_unknown_count(data: bytes) -> Block | None:
    """The count is that for which just so many URLs follow the columns. The first shares no bytes."""
    for count in range(1, len(data) // COLUMNS.itemsize + 1):
        start = count * COLUMNS.itemsize
        if data[start : start + 1] == b"\0" and data[start + 1 : start + 2] != b"\0":
            with suppress(ValueError):
                block = decode_block(data, count)
                if len(block.urls) == count and all(url[:1].isalpha() for url in block.urls):
                    return block
    return None


def segments(job: Path) -> list[Path]:
    paths = [path for folder in ("links", "journal") for path in (job / folder).glob(journal.SEGMENTS)]
    return sorted(paths, key=lambda path: path.name)


def sound_visits(data: bytes) -> Iterator[tuple[int, Visit]]:
    """Those of a segment, with their serials."""
    for frame in journal.find_frames(data):
        yield from enumerate(journal.visits_in(data, frame), frame.first)
