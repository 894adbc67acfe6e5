"""The first rows of a table that may have any number of them."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

MOST_ROWS = 1000

_Row = TypeVar("_Row")


class TopRows(Generic[_Row]):
    """Counts every row that is added, and keeps those with the least keys. Ties go to the earliest."""

    def __init__(self, key: Callable[[_Row], Any] = lambda _: 0, rows: Iterable[_Row] = ()) -> None:
        self.total = 0
        self._key = key
        self._rows: list[_Row] = []
        for row in rows:
            self.add(row)

    def add(self, row: _Row) -> None:
        self.total += 1
        self._rows.append(row)
        if len(self._rows) >= 3 * MOST_ROWS:
            self._rows = self.rows

    def count_unlisted(self, count: int) -> None:
        """Counts rows that exist but were never added."""
        self.total += count

    @property
    def rows(self) -> list[_Row]:
        return sorted(self._rows, key=self._key)[:MOST_ROWS]
