"""Each origin's rules for the length of a run: those in use in memory, and the rest in a temporary file."""

import logging
import pickle
import sqlite3
import weakref
from collections import OrderedDict
from dataclasses import dataclass

from egor_scrapy.fetcher.ticket import Verdict
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.robots import Robots

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class OriginRules:
    rules: Robots | Verdict  # a Verdict closes the whole origin
    until: float

    @property
    def size(self) -> int:
        return self.rules.size if isinstance(self.rules, Robots) else 0

    def refusal(self, url: str) -> Verdict | None:
        if isinstance(self.rules, Verdict):
            return self.rules
        if self.rules.allows(url):
            return None
        return Verdict(State.REFUSED, Reason.ROBOTS, self.rules.refusing_line(url))


class RobotsCache:
    """Invariant: where memory and the file both have an origin, memory has the later rules."""

    def __init__(self, *, most_origins: int = 20_000, most_bytes: int = 16 * 2**20) -> None:
        self._most_origins, self._most_bytes = most_origins, most_bytes
        self._recent: OrderedDict[str, OriginRules] = OrderedDict()  # least recently used first
        self._size = 0
        self._file: sqlite3.Connection | None = None
        self._has_failed = False

    def get(self, origin: str) -> OriginRules | None:
        if (known := self._recent.get(origin)) is not None:
            self._recent.move_to_end(origin)
        elif self._file and (row := self._execute("SELECT rules FROM spilled WHERE origin = ?", origin)):
            self.put(origin, known := pickle.loads(row[0]))
        return known

    def put(self, origin: str, known: OriginRules) -> None:
        if old := self._recent.pop(origin, None):
            self._size -= old.size
        self._recent[origin] = known
        self._size += known.size
        while len(self._recent) > (1 if self._size > self._most_bytes else self._most_origins):
            oldest, rules = self._recent.popitem(last=False)
            self._size -= rules.size
            self._execute("REPLACE INTO spilled VALUES (?, ?)", oldest, pickle.dumps(rules))

    def _execute(self, statement: str, *values: object) -> tuple[bytes] | None:
        if self._has_failed:
            return None
        try:
            self._file = self._file or self._open()
            row: tuple[bytes] | None = self._file.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            self._has_failed = True
            logger.warning(
                "robots.txt rules cannot be kept in a temporary file (%s), so some hosts will be asked "
                "for them again. Set TMPDIR to a folder that has room.",
                error,
            )
            return None
        return row

    def _open(self) -> sqlite3.Connection:
        # With no name, SQLite unlinks the file at once: no other process reads it, and a kill leaves none.
        file = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, file.close)
        file.execute("PRAGMA journal_mode = OFF")
        file.execute("CREATE TABLE spilled (origin TEXT PRIMARY KEY, rules BLOB)")
        return file
