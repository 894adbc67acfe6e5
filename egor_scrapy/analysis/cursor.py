"""A cursor: which version of each page its owner has been given.

It names pages by URL and versions by digest, and nothing by its place in the job. So it stays true when a
repair renumbers the visits or old versions are dropped.

    pages  url, digest, opt_outs with spaces between, and a stamp that is the same while those must be
    marks  the times of the job's first visit and latest runs. It is the same job if it has any of them

The header's application_id is "EgCu", and its user_version is the format's.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from egor_scrapy import files
from egor_scrapy.analysis.output import drafted
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.errors import BadInput, EgorError

_APPLICATION_ID, _VERSION = int.from_bytes(b"EgCu"), 1
_COLUMNS = "(url TEXT, digest TEXT, opt_outs TEXT, stamp TEXT, PRIMARY KEY(url, digest)) WITHOUT ROWID"
_AFRESH = "Name a new file, and every page is given as new."


class GivenPage(NamedTuple):
    digest: str
    opt_outs: str | None = None  # None if they are not known
    stamp: str = ""


class PageCursor:
    """`held` answers as of the start. What is `put` and `drop`ped takes effect in `move`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(f"""
            PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;
            PRAGMA application_id={_APPLICATION_ID}; PRAGMA user_version={_VERSION};
            CREATE TABLE IF NOT EXISTS pages {_COLUMNS};
            CREATE TABLE IF NOT EXISTS marks (time REAL);
            CREATE TEMP TABLE next {_COLUMNS};
            CREATE TEMP TABLE dropped (url TEXT);
        """)

    def hold(self, url: str, version: GivenPage) -> None:
        self._db.execute("INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?)", [url, *version])

    def held(self, url: str) -> list[GivenPage]:
        """A form's replies share a URL, so there may be several."""
        rows = self._db.execute("SELECT digest, opt_outs, stamp FROM pages WHERE url = ?", [url])
        return list(map(GivenPage._make, rows))

    def put(self, url: str, version: GivenPage) -> None:
        self._db.execute("INSERT OR REPLACE INTO next VALUES (?, ?, ?, ?)", [url, *version])

    def put_back(self, url: str) -> None:
        """Leave a page as it was held."""
        self._db.execute("DELETE FROM next WHERE url = ?", [url])
        self._db.execute("INSERT INTO next SELECT * FROM pages WHERE url = ?", [url])

    def missing(self) -> Iterator[str]:
        """The URLs that were held and have not been put."""
        query = (
            "SELECT url FROM pages WHERE url > ? AND url NOT IN (SELECT url FROM next) ORDER BY url LIMIT 1"
        )
        url = ""
        while row := self._db.execute(query, [url]).fetchone():
            yield (url := row[0])

    def drop(self, url: str) -> None:
        self._db.execute("INSERT INTO dropped VALUES (?)", [url])

    def move(self) -> None:
        self._db.executescript("""
            DELETE FROM pages WHERE url IN (SELECT url FROM next UNION ALL SELECT url FROM dropped);
            INSERT INTO pages SELECT * FROM next;
        """)


def _marks(job: Snapshot) -> set[float]:
    first = [job.journal.get(1).time] if job.journal.next_serial > 1 else []
    return {*first, *(run.began for run in job.runs)}


def _check(db: sqlite3.Connection, path: Path, job: Snapshot) -> None:
    try:
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise sqlite3.DatabaseError
        files.check_version(path, db.execute("PRAGMA user_version").fetchone()[0], _VERSION)
        if db.execute("PRAGMA quick_check").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError
        marks = {time for (time,) in db.execute("SELECT time FROM marks")}
    except sqlite3.DatabaseError:
        raise BadInput(f"{path} is not a cursor, or is damaged. {_AFRESH}") from None
    if marks and marks.isdisjoint(_marks(job)):
        raise BadInput(f"{path} is the cursor of another job than {job.path}. {_AFRESH}")


@contextmanager
def open_cursor(path: Path | None, job: Snapshot) -> Iterator[PageCursor]:
    """The file is replaced only if the block does not raise. With no path, nothing is kept."""
    if path is None:
        with closing(sqlite3.connect("")) as db:
            yield PageCursor(db)
        return
    with drafted(path, named_by="for the cursor") as draft:
        if is_old := path.exists() and path.stat().st_size > 0:
            shutil.copyfile(path, draft)
        with closing(sqlite3.connect(draft, check_same_thread=False)) as db:
            if is_old:
                _check(db, path, job)
            yield (cursor := PageCursor(db))
            try:
                db.execute("DELETE FROM marks")
                db.executemany("INSERT INTO marks VALUES (?)", [(time,) for time in _marks(job)])
                cursor.move()
            except sqlite3.Error as error:
                raise EgorError(f"Cannot move the cursor {path}: {error}. Make room on the disk.") from None
