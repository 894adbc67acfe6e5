"""Union-find."""

from collections.abc import Hashable
from typing import Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class UnionFind(Generic[_Item]):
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
        """The root of `first` becomes the root of both."""
        root = self.find(first)
        self._parents[root] = self._parents[self.find(second)] = root

    def sets(self) -> list[list[_Item]]:
        """The sets of the items that were ever joined."""
        by_root: dict[_Item, list[_Item]] = {}
        for item in list(self._parents):
            by_root.setdefault(self.find(item), []).append(item)
        return list(by_root.values())
