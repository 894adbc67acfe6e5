"""Front coding of sorted strings.

An entry is the count of leading bytes shared with the previous string, then the rest as a Pascal
string: a byte count and UTF-8 bytes. Counts are varints: seven bits a byte, low bits first, and the
top bit set on all but the last byte.
"""

from collections.abc import Sequence

import numpy as np


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


class _Varints(dict[int, bytes]):
    def __missing__(self, number: int) -> bytes:
        self[number] = _varint(number)
        return self[number]


_VARINTS = _Varints()


def _shared_counts(strings: list[bytes]) -> list[int]:
    rows = np.array(strings, dtype=bytes)
    grid = rows.view(np.uint8).reshape(len(strings), -1)
    differs = np.ones((len(strings) - 1, grid.shape[1] + 1), bool)
    np.not_equal(grid[1:], grid[:-1], out=differs[:, :-1])
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    # Rows are padded with zero bytes, which must not count as shared.
    shared = np.minimum(differs.argmax(axis=1), np.minimum(lengths[1:], lengths[:-1]))
    return [0, *shared.tolist()]


def encode(strings: Sequence[str]) -> bytes:
    if not strings:
        return b""
    raw = list(map(str.encode, strings))
    varints = _VARINTS
    return b"".join(
        [
            varints[shared] + varints[len(string) - shared] + string[shared:]
            for shared, string in zip(_shared_counts(raw), raw, strict=True)
        ]
    )


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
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
                shared, at = _read_varint(data, at)
                length, start = _read_varint(data, at)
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
