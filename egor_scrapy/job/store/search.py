"""Searching front-coded strings without decoding them all: only the runs that may hold what is wanted.

`Runs` looks for a few strings in one block. `search_many` looks for many in many blocks, and decodes
all of their runs side by side, with NumPy. Both need `has_restarts`.
"""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.job.store.frontcoding import RUN, read_varint

Places = NDArray[np.intp]


def has_restarts(data: bytes, count: int) -> bool:
    """For strings that all start with the same byte. Lists from before there were restarts have none."""
    return data.count(0) == (count + RUN - 1) // RUN


class RestartRuns:
    def __init__(self, data: bytes) -> None:
        self._runs = runs = data.split(b"\0")[1:]  # each lacks its first byte
        self._heads = [run[1 : run[0] + 1] if run[0] < 128 else _long_head(run) for run in runs]

    def place(self, string: str) -> int:
        """Or -1. It must not come before the first string."""
        target = string.encode()
        number = bisect_right(self._heads, target) - 1
        run, current, place = self._runs[number], self._heads[number], number * RUN
        at = sum(read_varint(run, 0))
        while current < target and at < len(run):
            shared, at = read_varint(run, at)
            length, start = read_varint(run, at)
            at, place = start + length, place + 1
            current = current[:shared] + run[start:at]
        return place if current == target else -1


def _long_head(run: bytes) -> bytes:
    length, start = read_varint(run, 0)
    return run[start : start + length]


def _varints(data: NDArray[np.uint8], at: Places) -> tuple[Places, Places]:
    last = data.take(at)
    numbers, at, shift = (last & 127).astype(np.intp), at + 1, 7
    going = (last > 127).nonzero()[0]
    while len(going):
        last = data[at[going]]
        numbers[going] |= (last & 127).astype(np.intp) << shift
        at[going] += 1
        going, shift = going[last > 127], shift + 7
    return numbers, at


class _RowDecoder:
    """Gives strings as rows of 64-bit words, cut or padded with zero bytes to `width`."""

    def __init__(self, coded: bytes, width: int) -> None:
        self.data = np.frombuffer(coded + bytes(width), np.uint8)
        self._windows = np.ndarray(len(coded) + 1, f"V{width}", self.data, strides=(1,))
        self._first_bytes = (np.tri(width + 1, width, -1, np.uint8) * 255).view(np.uint64)  # masks, by count

    def entries(self, at: Places, previous: NDArray[np.uint64] | None) -> tuple[NDArray[np.uint64], Places]:
        """The string of the entry at each place, and where the entry ends."""
        shared, at = _varints(self.data, at)
        length, start = _varints(self.data, at)
        strings = self._windows[start - shared].view(np.uint64).reshape(len(at), -1)
        if previous is not None:
            strings ^= (strings ^ previous) & self._first_bytes.take(shared, axis=0, mode="clip")
        strings &= self._first_bytes.take(shared + length, axis=0, mode="clip")
        return strings, start + length


def search_many(blocks: Sequence[bytes], wanted: Sequence[bytes]) -> tuple[Places, Places, Places]:
    """For each string that is found: its place in `wanted`, its block, and its place in that.

    The blocks are in order, and no wanted string comes before the first. The cost grows with the longest.
    """
    width = max(map(len, wanted)) // 8 * 8 + 8  # a string that is cut is then equal to none of them
    decoder, targets = _RowDecoder(coded := b"".join(blocks), width), np.array(wanted, text := f"S{width}")
    starts = (decoder.data[: len(coded)] == 0).nonzero()[0]
    heads = decoder.entries(starts, None)[0].view(text).ravel()
    runs = np.bincount(heads.searchsorted(targets, "right") - 1).nonzero()[0]
    at, ends = starts[runs], np.append(starts, len(coded))[runs + 1]
    grid, strings = np.empty((len(runs), RUN, width // 8), np.uint64), None
    for step in range(RUN):
        strings, after = decoder.entries(at, strings)
        grid[:, step] = strings
        at = np.where(after < ends, after, at)  # a short run repeats its last string
    rows = grid.view(text).ravel().searchsorted(targets)
    nearest = grid.reshape(-1, width // 8).take(rows, axis=0, mode="clip")
    found = (nearest == targets.view(np.uint64).reshape(nearest.shape)).all(axis=1).nonzero()[0]
    run, step = runs[rows[found] // RUN], rows[found] % RUN
    first_runs = starts.searchsorted(np.cumsum([0, *map(len, blocks[:-1])]))
    block = first_runs.searchsorted(run, "right") - 1
    return found, block, (run - first_runs[block]) * RUN + step
