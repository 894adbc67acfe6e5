"""An SQLite file in a job that follows from the journal, so that it can be discarded at any fault."""

import sqlite3
from contextlib import suppress
from pathlib import Path

_PRAGMAS = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
"""


def database_files(path: Path) -> list[Path]:
    """With those that SQLite keeps beside it."""
    return sorted(path.parent.glob(f"{path.name}*"))


class DerivedDatabase:
    def __init__(self, path: Path, schema: str) -> None:
        self.path, self._schema = path, schema
        self.connection: sqlite3.Connection | None = None

    def opened(self) -> sqlite3.Connection:
        if self.connection is None:
            self.connection = sqlite3.connect(self.path, check_same_thread=False)
            self.connection.executescript(_PRAGMAS + self._schema)
        return self.connection

    def discard(self) -> None:
        self.close()
        with suppress(OSError):
            for path in database_files(self.path):
                path.unlink()

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()
            self.connection = None
