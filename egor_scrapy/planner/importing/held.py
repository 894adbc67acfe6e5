"""Which replies a job holds: so that none is taken twice, and a revisit record finds its body."""

import sqlite3
from contextlib import suppress

from egor_scrapy import files
from egor_scrapy.job.bodies import locate_body, locate_records
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.keys import url_of
from egor_scrapy.web.warc.read import Record

_TABLES = """
CREATE TABLE replies (url TEXT, time REAL, serial INTEGER, PRIMARY KEY (url, time, serial)) WITHOUT ROWID;
CREATE TABLE bodies (name TEXT PRIMARY KEY, serial INTEGER) WITHOUT ROWID;
"""
# A crawl's record is dated when the request left, and its Visit when all was done.
_FROM = "SELECT serial FROM replies WHERE url = ? AND time >= ? ORDER BY time LIMIT 50"
_SLACK = 1.0


class HeldReplies:
    """It takes one pass over the journal to make. Its tables are in a temporary file."""

    def __init__(self, job: JobWriter) -> None:
        self._job, self._db = job, sqlite3.connect("")
        self._db.executescript(_TABLES)
        for serial, visit in job.journal.visits():
            self.add(serial, visit)

    def add(self, serial: int, visit: Visit) -> None:
        if visit.length or visit.dropped:
            self._db.execute("INSERT INTO replies VALUES (?, ?, ?)", (url_of(visit.url), visit.time, serial))
        if visit.length and not visit.original:
            self.name(serial, visit.digest)

    def name(self, serial: int, *names: str) -> None:
        """Its record's id, or its payload's digest as another tool has it."""
        rows = [(name.lower(), serial) for name in names if name]
        self._db.executemany("REPLACE INTO bodies VALUES (?, ?)", rows)

    def find(self, url: str, time: float, record_id: str) -> int:
        """The serial of the Visit that has this record, or had it until a compaction. Or 0."""
        for (serial,) in self._db.execute(_FROM, (url, time - 0.001)).fetchall():
            visit = self._job.journal.get(serial)
            is_near = visit.time - time <= (0.001 if visit.imported else visit.seconds + _SLACK)
            if is_near and (visit.dropped or not record_id):
                return int(serial)
            if visit.length and (is_near or not visit.imported):
                with suppress(files.DamagedFile):
                    if locate_records(self._job, visit).record().fields["warc-record-id"] == record_id:
                        return int(serial)
        return 0

    def named(self, name: str) -> int:
        row = self._db.execute("SELECT serial FROM bodies WHERE name = ?", [name.lower()]).fetchone()
        return int(row[0]) if row else 0

    def response(self, serial: int) -> Record | None:
        if serial and (location := locate_body(self._job, self._job.journal.get(serial))):
            with suppress(files.DamagedFile):
                return location.record()
        return None

    def close(self) -> None:
        self._db.close()
