"""What became of the Visits of the jobs in a merge. The tables are in a temporary file."""

import sqlite3
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from egor_scrapy.job.store.visit import Visit

_TABLES = """
CREATE TABLE moves (
    source INTEGER, old INTEGER, serial INTEGER, is_indirect INTEGER, page TEXT, PRIMARY KEY (source, old)
) WITHOUT ROWID;
CREATE TABLE pages (
    url TEXT PRIMARY KEY, visit INTEGER, answer INTEGER, reading INTEGER, source INTEGER
) WITHOUT ROWID;
CREATE TABLE taken (key BLOB PRIMARY KEY, source INTEGER, old INTEGER) WITHOUT ROWID;
"""


class Move(NamedTuple):
    serial: int = 0  # in the merged job, or 0 if it has none
    is_indirect: bool = False  # it is no Visit of the page that it speaks of
    page: str = ""  # whose own answer stands for it as the parent of its links


class LatestVisits(NamedTuple):
    """Of one page, as serials of the merged job."""

    visit: int = 0
    answer: int = 0
    reading: int = 0  # which has its links
    source: int = 0  # of the answer


class MergedSerials:
    """A `source` is a job's place among those that are merged, and `old` is a serial of that job."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)
        self.move = lru_cache(maxsize=20_000)(self._move)

    def _move(self, source: int, old: int) -> Move:
        query = "SELECT serial, is_indirect, page FROM moves WHERE source = ? AND old = ?"
        return Move(*(old and self._db.execute(query, (source, old)).fetchone()) or ())

    def note_move(self, source: int, old: int, move: Move) -> None:
        self._db.execute("INSERT INTO moves VALUES (?, ?, ?, ?, ?)", (source, old, *move))

    def latest(self, url: str) -> LatestVisits:
        query = "SELECT visit, answer, reading, source FROM pages WHERE url = ?"
        return LatestVisits(*self._db.execute(query, [url]).fetchone() or ())

    def note_latest(self, url: str, latest: LatestVisits) -> None:
        self._db.execute("REPLACE INTO pages VALUES (?, ?, ?, ?, ?)", (url, *latest))

    def claim(self, source: int, old: int, visit: Visit) -> Move | None:
        """What became of the same Visit in another job. If there is none, this one is noted."""
        facts = visit.url, visit.time, visit.state, visit.digest, visit.length, visit.links[:1]
        key = blake2b(repr(facts).encode(), digest_size=16).digest()
        if self._db.execute("INSERT OR IGNORE INTO taken VALUES (?, ?, ?)", (key, source, old)).rowcount:
            return None
        first = self._db.execute("SELECT source, old FROM taken WHERE key = ?", [key]).fetchone()
        return None if first[0] == source else self.move(*first)

    def parent(self, source: int, old: int) -> tuple[int, bool]:
        """The serial that an entry's parent has now, and whether a way of links goes on from that."""
        move = self.move(source, old)
        if move.page and (reading := self.latest(move.page).reading):
            return reading, True
        return move.serial, bool(move.serial) and not move.is_indirect

    def close(self) -> None:
        self._db.close()
