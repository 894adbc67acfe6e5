"""Union-find."""

from collections.abc import Hashable
from typing import Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class Unions(Generic[_Item]):
    """Disjoint sets. An item that was never joined is a set of its own, and takes no room."""

    def __init__(self) -> None:
        self._parents: dict[_Item, _Item] = {}

    def find(self, item: _Item) -> _Item:
        parents = self._parents
        while (parent := parents.get(item, item)) != item:
            parents[item] = parents[parent]
            item = parents[item]
        return item

    def join(self, first: _Item, second: _Item) -> None:
        """The head of `first` heads them both."""
        head = self.find(first)
        self._parents[head] = self._parents[self.find(second)] = head

    def sets(self) -> list[list[_Item]]:
        """Those that were joined."""
        by_head: dict[_Item, list[_Item]] = {}
        for item in list(self._parents):
            by_head.setdefault(self.find(item), []).append(item)
        return list(by_head.values())
