"""bodies.sqlite: which Visit first stored each body.

It is only a hint, keyed by a short hash: whoever uses an answer checks it against the record. It may be
lost, stale or behind the journal, from which it catches up. A fault in it never stops a crawl.

A row that is put into a large table dirties a page of its own. So rows wait in memory until a checkpoint,
and then in the table `recent`, until there are enough of them to share the pages of `bodies`.
"""

import logging
import sqlite3
from hashlib import blake2b
from pathlib import Path

from egor_scrapy.job.store.derived_db import DerivedDatabase
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Visit

logger = logging.getLogger(__name__)

NAME = "bodies.sqlite"
_VERSION = 1
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS bodies (key INTEGER PRIMARY KEY, serial INTEGER);
    CREATE TABLE IF NOT EXISTS recent (key INTEGER PRIMARY KEY, serial INTEGER);
    CREATE TABLE IF NOT EXISTS progress (version INTEGER PRIMARY KEY, next_serial INTEGER);
    INSERT OR IGNORE INTO progress VALUES ({_VERSION}, 1);
"""
_FIND = """SELECT coalesce(
    (SELECT serial FROM recent WHERE key = :key), (SELECT serial FROM bodies WHERE key = :key), 0
)"""
_ANY_ROW = "SELECT 1 FROM bodies UNION ALL SELECT 1 FROM recent LIMIT 1"
_ROWS_A_PAGE = 16  # of `recent`, for each page of the file, when they move on


def _key(visit: Visit) -> int:
    return int.from_bytes(blake2b(f"{visit.digest} {visit.type}".encode(), digest_size=7).digest())


class BodyIndex:
    def __init__(self, job: Path, journal: Journal) -> None:
        self._file, self._journal = DerivedDatabase(job / NAME, _SCHEMA), journal
        self._is_off = self._has_rows = False
        self._unsaved: dict[int, int] = {}

    def _opened(self) -> sqlite3.Connection:
        if self._file.connection is None:
            try:
                return self._open()
            except sqlite3.Error:
                self._file.discard()
                return self._open()
        return self._file.connection

    def _open(self) -> sqlite3.Connection:
        db = self._file.opened()
        (start,) = db.execute("SELECT next_serial FROM progress WHERE version = ?", [_VERSION]).fetchone()
        rows = ((_key(visit), serial) for serial, visit in self._journal.visits(start) if visit.holds_body)
        db.executemany("INSERT OR IGNORE INTO bodies VALUES (?, ?)", rows)
        self._has_rows = bool(db.execute(_ANY_ROW).fetchone())
        return db

    def claim(self, visit: Visit, *, instead: bool = False) -> int:
        """The serial that may hold the body of the Visit that comes next. If 0, that Visit's is noted."""
        if self._is_off:
            return 0
        try:
            db, key = self._opened(), _key(visit)
            if not instead and (found := self._unsaved.get(key) or self._saved(db, key)):
                return found
            self._unsaved[key] = self._journal.next_serial
            return 0
        except sqlite3.Error as error:
            self._give_up(error)
            return 0

    def _saved(self, db: sqlite3.Connection, key: int) -> int:
        return int(db.execute(_FIND, {"key": key}).fetchone()[0]) if self._has_rows else 0

    def save(self) -> None:
        """Call when every Visit is committed."""
        if self._file.connection is not None:
            try:
                self._write(self._file.connection)
            except sqlite3.Error as error:
                self._give_up(error)

    def _write(self, db: sqlite3.Connection) -> None:
        db.executemany("REPLACE INTO recent VALUES (?, ?)", sorted(self._unsaved.items()))
        self._has_rows |= bool(self._unsaved)
        self._unsaved.clear()
        (pages,) = db.execute("PRAGMA page_count").fetchone()
        if db.execute("SELECT count(*) FROM recent").fetchone()[0] > _ROWS_A_PAGE * pages:
            db.execute("REPLACE INTO bodies SELECT * FROM recent")
            db.execute("DELETE FROM recent")
        db.execute("UPDATE progress SET next_serial = ?", [self._journal.next_serial])
        db.commit()

    def _give_up(self, error: sqlite3.Error) -> None:
        logger.warning("%s: %s. For the rest of this run, copies are stored whole.", self._file.path, error)
        self._is_off = True
        self._file.discard()

    def close(self) -> None:
        self._file.close()
