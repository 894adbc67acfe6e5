"""Sorting more lines than fit in memory."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

_MERGED_AT_ONCE = 64
_LINE_OVERHEAD = 50  # bytes of a Python object and of its place in a list


def sorted_lines(
    lines: Iterable[bytes], folder: Path | None = None, memory: int = 32 * 2**20
) -> Iterator[bytes]:
    """In byte order. Each line ends in its only newline. The runs have no names, so a kill leaves none."""
    with ExitStack() as opened:

        def spill(run: Iterable[bytes]) -> IO[bytes]:
            file = opened.enter_context(tempfile.TemporaryFile(dir=folder, buffering=2**16))
            file.writelines(run)
            file.seek(0)
            return file

        tiers: list[list[IO[bytes]]] = [[]]  # a full tier is merged into one run of the next
        held: list[bytes] = []
        size = 0
        for line in lines:
            held.append(line)
            size += len(line) + _LINE_OVERHEAD
            if size > memory:
                tiers[0].append(spill(sorted(held)))
                held, size = [], 0
                for number, tier in enumerate(tiers):
                    if len(tier) == _MERGED_AT_ONCE:
                        if tier is tiers[-1]:
                            tiers.append([])
                        tiers[number + 1].append(spill(heapq.merge(*tier)))
                        while tier:
                            tier.pop().close()
        held.sort()
        yield from heapq.merge(held, *(run for tier in tiers for run in tier))
