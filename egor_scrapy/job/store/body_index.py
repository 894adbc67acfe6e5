"""bodies.sqlite: which Visit first stored each body.

It is only a hint, keyed by a short hash: whoever uses an answer checks it against the record. It may be
lost, stale or behind the journal, from which it catches up. A fault in it never stops a crawl.
"""

import logging
import sqlite3
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Visit

logger = logging.getLogger(__name__)

NAME = "bodies.sqlite"
_VERSION = 1
_SET_UP = f"""
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS bodies (key INTEGER PRIMARY KEY, serial INTEGER);
    CREATE TABLE IF NOT EXISTS progress (version INTEGER PRIMARY KEY, next_serial INTEGER);
    INSERT OR IGNORE INTO progress VALUES ({_VERSION}, 1);
"""


def _key(visit: Visit) -> int:
    return int.from_bytes(blake2b(f"{visit.digest} {visit.type}".encode(), digest_size=7).digest())


def index_files(job: Path) -> list[Path]:
    return sorted(job.glob(f"{NAME}*"))


class BodyIndex:
    def __init__(self, job: Path, journal: Journal) -> None:
        self._job, self._journal = job, journal
        self._db: sqlite3.Connection | None = None
        self._is_off = False

    def _opened(self) -> sqlite3.Connection:
        if self._db is None:
            try:
                return self._open()
            except sqlite3.Error:
                self._discard()
                return self._open()
        return self._db

    def _open(self) -> sqlite3.Connection:
        db = self._db = sqlite3.connect(self._job / NAME, check_same_thread=False)
        db.executescript(_SET_UP)
        (start,) = db.execute("SELECT next_serial FROM progress WHERE version = ?", [_VERSION]).fetchone()
        rows = ((_key(visit), serial) for serial, visit in self._journal.visits(start) if visit.holds_body)
        db.executemany("INSERT OR IGNORE INTO bodies VALUES (?, ?)", rows)
        return db

    def claim(self, visit: Visit, *, instead: bool = False) -> int:
        """The serial that may hold the body of the Visit that comes next. If 0, that Visit's is noted."""
        if self._is_off:
            return 0
        try:
            db, key, serial = self._opened(), _key(visit), self._journal.next_serial
            verb = "REPLACE" if instead else "INSERT OR IGNORE"
            if db.execute(f"{verb} INTO bodies VALUES (?, ?)", (key, serial)).rowcount:
                return 0
            return int(db.execute("SELECT serial FROM bodies WHERE key = ?", [key]).fetchone()[0])
        except sqlite3.Error as error:
            self._give_up(error)
            return 0

    def save(self) -> None:
        """Call when every Visit is committed."""
        if self._db is not None:
            try:
                self._db.execute("UPDATE progress SET next_serial = ?", [self._journal.next_serial])
                self._db.commit()
            except sqlite3.Error as error:
                self._give_up(error)

    def _give_up(self, error: sqlite3.Error) -> None:
        logger.warning("%s: %s. For the rest of this run, copies are stored whole.", self._job / NAME, error)
        self._is_off = True
        self._discard()

    def _discard(self) -> None:
        self.close()
        with suppress(OSError):
            for path in index_files(self._job):
                path.unlink()

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None
