"""The decoded blocks that were used last, of all list files together, within a fixed size."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

_Block = TypeVar("_Block")


class BlockCache(Generic[_Block]):
    """Any thread may use it."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._blocks: OrderedDict[Hashable, tuple[_Block, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> _Block | None:
        with self._lock:
            if (kept := self._blocks.get(key)) is None:
                return None
            self._blocks.move_to_end(key)
            return kept[0]

    def put(self, key: Hashable, block: _Block, size: int) -> None:
        with self._lock:
            if key not in self._blocks:
                self._blocks[key] = block, size
                self._room -= size
            while self._room < 0:
                self._room += self._blocks.popitem(last=False)[1][1]
