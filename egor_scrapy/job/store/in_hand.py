"""The pages that this process is handling, in a mapped file: it outlives a kill, and costs no system call.

After the header, each slot is a u64: 0, or a URL's hash with its weight in the low two bits. It is never
synced, as no page is to blame for a power cut.
"""

import mmap
import struct
from collections import Counter
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from egor_scrapy import files

NAME = "in-hand"
# How much a death says against a page. One that was only waiting for its server is seldom the cause.
ON_WIRE, IN_CODE = 1, 3

_HEADER = files.HEADER.pack(b"EGORHAND", 1)
_SLOT = struct.Struct("<Q")
_SIZE = len(_HEADER) + 2048 * _SLOT.size


def url_hash(url: str) -> int:
    return int.from_bytes(blake2b(url.encode("utf-8", "replace"), digest_size=8).digest()) & ~3


def left_in_hand(job: Path) -> Counter[int]:
    """Weights by hash, of the pages that the last process had when it died."""
    with suppress(FileNotFoundError):
        if len(data := (job / NAME).read_bytes()) == _SIZE and data.startswith(_HEADER):
            return Counter({n & ~3: n & 3 for (n,) in _SLOT.iter_unpack(data[len(_HEADER) :]) if n})
    return Counter()


class InHandFile:
    def __init__(self, job: Path) -> None:
        with (job / NAME).open("w+b") as file:
            file.write(_HEADER.ljust(_SIZE, b"\0"))  # a hole could not be filled once the disk is full
            file.flush()
            self._map = mmap.mmap(file.fileno(), _SIZE)
        self._free = list(range(len(_HEADER), _SIZE, _SLOT.size))
        self._slots: dict[str, tuple[int, int]] = {}  # offset and hash

    def mark(self, url: str, weight: int) -> None:
        if (slot := self._slots.get(url)) is None:
            if not self._free:
                return
            slot = self._slots[url] = self._free.pop(), url_hash(url)
        _SLOT.pack_into(self._map, slot[0], slot[1] | weight)

    def clear(self, url: str) -> None:
        if slot := self._slots.pop(url, None):
            _SLOT.pack_into(self._map, slot[0], 0)
            self._free.append(slot[0])

    def close(self) -> None:
        for url in list(self._slots):
            self.clear(url)
        self._map.close()
