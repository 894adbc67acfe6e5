"""policies.sqlite: what policies have worked out from the journal, so that a run need not read it all again.

Invariant: a saved table follows from the Visits before its `next_serial` alone, and those are committed.
So the file is never the only copy of anything. A table that is lost, damaged, of another version or of
another journal starts empty, from serial 1.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from egor_scrapy.errors import EgorError
from egor_scrapy.job.store.derived_db import DerivedDatabase
from egor_scrapy.job.store.journal import Journal

NAME = "policies.sqlite"
_CACHED_ROWS = 20_000
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS rows (name TEXT, key TEXT, value BLOB, PRIMARY KEY (name, key)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS tables (name TEXT PRIMARY KEY, version TEXT, next_serial INTEGER, last TEXT);
"""

_Value = TypeVar("_Value")


class PolicyState:
    """The file. What is written to it counts from the next `save`."""

    def __init__(self, job: Path, journal: Journal) -> None:
        self._file, self._journal = DerivedDatabase(job / NAME, _SCHEMA), journal

    def table(self, name: str, kind: type[_Value], version: str = "1") -> "SavedTable[_Value]":
        """`kind` is a type that msgspec can store. `version` must differ if the values would."""
        try:
            self._file.opened()
        except sqlite3.Error:
            self._file.discard()
        saved = self.run("SELECT version, next_serial, last FROM tables WHERE name = ?", name)
        if saved and saved[0][0] == version and saved[0][2] == self._visit_before(saved[0][1]):
            return SavedTable(self, name, kind, version, saved[0][1])
        self.run("DELETE FROM rows WHERE name = ?", name)
        self.run("DELETE FROM tables WHERE name = ?", name)
        return SavedTable(self, name, kind, version, 1)

    def save(self, tables: Iterable["SavedTable[Any]"]) -> None:
        """Call when every Visit is committed, and the tables reflect them all."""
        serial = self._journal.next_serial
        for table in tables:
            table.flush()
            table.next_serial = serial
            last = self._visit_before(serial)
            self.run("REPLACE INTO tables VALUES (?, ?, ?, ?)", table.name, table.version, serial, last)
        if (db := self._file.connection) is not None and db.in_transaction:
            self.run("COMMIT")

    def _visit_before(self, serial: int) -> str | None:
        """Tells this journal from one that was repaired, or put back from a copy."""
        if not 1 < serial <= self._journal.next_serial:
            return None if serial > 1 else ""
        visit = self._journal.get(serial - 1)
        return f"{visit.time} {visit.url}"

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._file.opened().execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self.fault(error) from None

    def run_for_each(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        try:
            self._file.opened().executemany(statement, rows)
        except sqlite3.Error as error:
            raise self.fault(error) from None

    def fault(self, error: Exception) -> EgorError:
        self._file.discard()
        return EgorError(f"{self._file.path}: {error}. Nothing is lost: the next run makes it again.")

    def close(self) -> None:
        self._file.close()


class SavedTable(Generic[_Value]):
    """Values by key, of which only the latest used are in memory. `put` a value again after changing it."""

    def __init__(
        self, state: PolicyState, name: str, kind: type[_Value], version: str, next_serial: int
    ) -> None:
        self.name, self.version = name, version
        self.next_serial = next_serial  # of the first Visit that it did not reflect when last saved
        self._state, self._decode = state, msgspec.msgpack.Decoder(kind).decode
        self._cached: dict[str, _Value | None] = {}
        self._changed: set[str] = set()
        # While the file has no row that memory lacks, a key that is new needs no query.
        self._is_all_cached = not state.run("SELECT 1 FROM rows WHERE name = ? LIMIT 1", name)

    def get(self, key: str) -> _Value | None:
        if self._is_all_cached:
            return self._cached.get(key)
        if key not in self._cached:
            rows = self._state.run("SELECT value FROM rows WHERE name = ? AND key = ?", self.name, key)
            self._cache(key, self._decoded(rows[0][0]) if rows else None)
        return self._cached[key]

    def put(self, key: str, value: _Value | None) -> None:
        """None removes the key."""
        self._cache(key, value)
        self._changed.add(key)

    def items(self, prefix: str = "") -> Iterator[tuple[str, _Value]]:
        """In the order of their keys."""
        self.flush()
        query = "SELECT key, value FROM rows WHERE name = ? AND key >= ? AND key < ? ORDER BY key LIMIT 1000"
        start = prefix
        while rows := self._state.run(query, self.name, start, prefix + "\U0010ffff"):
            yield from ((key, self._decoded(value)) for key, value in rows)
            start = rows[-1][0] + "\0"

    def _decoded(self, value: bytes) -> _Value:
        try:
            return self._decode(value)
        except msgspec.DecodeError as error:
            raise self._state.fault(error) from None

    def _cache(self, key: str, value: _Value | None) -> None:
        if len(self._cached) >= _CACHED_ROWS and key not in self._cached:
            self.flush()
            self._cached, self._is_all_cached = {}, False
        self._cached[key] = value

    def flush(self) -> None:
        if not self._changed:
            return
        name, changed = self.name, [(key, self._cached[key]) for key in sorted(self._changed)]
        removed = [(name, key) for key, value in changed if value is None]
        kept = [(name, key, msgspec.msgpack.encode(value)) for key, value in changed if value is not None]
        self._state.run_for_each("DELETE FROM rows WHERE name = ? AND key = ?", removed)
        self._state.run_for_each("REPLACE INTO rows VALUES (?, ?, ?)", kept)
        self._changed.clear()
