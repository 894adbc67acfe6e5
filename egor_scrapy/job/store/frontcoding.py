"""Front coding of sorted strings.

An entry is the count of leading bytes shared with the previous string, then the rest as a Pascal
string: a byte count and UTF-8 bytes. Counts are varints: seven bits a byte, low bits first, and the
top bit set on all but the last byte.

Every 16th string is a restart: it is given whole, as if it shared nothing. The strings of a list have no
zero byte, so one marks a restart, and a search can go straight to the run of entries that follows it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

RUN = 16


def _shared_counts(strings: list[bytes], lengths: Counts) -> Counts:
    grid = np.array(strings, f"S{lengths.max() + 1}").view(np.uint8).reshape(len(strings), -1)
    differs = grid[1:] != grid[:-1]
    differs[:, -1] = True
    shared = np.zeros_like(lengths)
    # Rows are padded with zero bytes, which must not count as shared.
    shared[1:] = np.minimum(differs.argmax(axis=1), np.minimum(lengths[1:], lengths[:-1]))
    shared[::RUN] = 0
    return shared


def encode(strings: Sequence[str]) -> bytes:
    """The strings are laid end to end, each behind room for its counts, and what is not needed is cut out."""
    if not strings:
        return b""
    raw = list(map(str.encode, strings))
    lengths = np.fromiter(map(len, raw), np.int64, len(raw))
    shared = _shared_counts(raw, lengths)
    width = max((int(lengths.max()).bit_length() + 6) // 7, 1)  # of the longest varint
    laid = np.frombuffer(bytearray(2 * width).join([b"", *raw]), np.uint8)
    spans = np.column_stack([2 * width + shared, lengths - shared])
    kept = np.repeat(np.tile([False, True], len(raw)), spans.ravel())
    at = np.cumsum(2 * width + lengths) - (2 * width + lengths)
    for counts in (shared, lengths - shared):
        for place in range(width):
            rest = counts >> 7 * place
            laid[at] = rest & 127 | (rest > 127) << 7
            kept[at] = rest > 0 if place else True
            at += 1
    return bytes(laid[kept])


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] > 127:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def decode(data: bytes) -> list[str]:
    """Raises ValueError if `data` stops inside an entry."""
    strings = []
    previous, at, end = b"", 0, len(data)
    try:
        while at < end:
            shared, length = data[at], data[at + 1]
            if shared | length > 127:
                shared, at = read_varint(data, at)
                length, start = read_varint(data, at)
            else:
                start = at + 2
            at = start + length
            previous = previous[:shared] + data[start:at]
            strings.append(previous)
    except IndexError:
        at = -1
    if at != end:
        raise ValueError("the last entry is cut short")
    return list(map(bytes.decode, strings))
