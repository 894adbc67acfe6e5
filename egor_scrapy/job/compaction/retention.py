"""Which Visits keep their records.

The answers of a URL form one series, and its other replies, such as a 503, another. A version is a stretch
of a series in which the page did not change, and its latest reply stands for it.
Invariant: a page's latest answer is kept, and so is whatever a kept record needs to be read or replayed.
"""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import NamedTuple

from egor_scrapy.job.store.entry import EMBEDDED
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind, Visit

_TABLES = """
CREATE TABLE replies (
    serial INTEGER PRIMARY KEY, series TEXT, rank REAL, time REAL, content TEXT, is_change, length, stream,
    original, reused, for_script, is_embedded, is_rendered, has_embeds, is_304
);
CREATE TABLE kept (serial INTEGER PRIMARY KEY);
CREATE TABLE rendered (serial INTEGER PRIMARY KEY);
CREATE TABLE embedding (serial INTEGER PRIMARY KEY);
"""
_NEWEST_FIRST = """
SELECT series, serial, time, content, is_change, is_304 FROM replies ORDER BY series, rank DESC, serial DESC
"""
# No Visit lists its scripts' files. They were the latest when it was made, and embedded files come before or
# after their page. So a file's reply stays if any kept page may have used it. A page's latest version is
# served by the latest files.
_KEEP_FILES = """
INSERT INTO rendered SELECT serial FROM replies JOIN kept USING (serial) WHERE is_rendered;
INSERT INTO embedding SELECT serial FROM replies JOIN kept USING (serial) WHERE has_embeds AND serial NOT IN
    (SELECT max(serial) FROM replies GROUP BY series);
INSERT OR IGNORE INTO kept SELECT serial FROM (
    SELECT serial, is_embedded, lag(serial, 1, 0) OVER own AS earlier, lead(serial) OVER own AS later
    FROM replies WHERE for_script OR is_embedded WINDOW own AS (PARTITION BY series ORDER BY serial)
) AS file
WHERE EXISTS (SELECT 1 FROM rendered WHERE serial > file.serial AND serial < later)
    OR is_embedded AND EXISTS (SELECT 1 FROM embedding WHERE serial > earlier AND serial < later);
"""
_KEEP_BODIES = """
INSERT OR IGNORE INTO kept SELECT reused FROM replies JOIN kept USING (serial) WHERE reused;
INSERT OR IGNORE INTO kept SELECT original FROM replies JOIN kept USING (serial) WHERE original;
"""
_DROPPED = "FROM replies WHERE length AND serial NOT IN kept"


class Keep(NamedTuple):
    """A reply stays if any of these holds it. With neither of the first two, all do."""

    versions: int = 0  # the latest so many of each URL
    since: float = inf  # replies from this time on
    from_serial: float = inf  # Visits from this one on, and the replies that they are compared with

    @property
    def is_all(self) -> bool:
        return not self.versions and self.since == inf


def _row(serial: int, visit: Visit) -> tuple[object, ...]:
    is_older = visit.imported and visit.kind is Kind.ASIDE  # than the answer that the job had
    group = "error" if visit.status >= 500 or visit.status == 429 else visit.kind.name
    series = f"{'answer' if visit.is_answer or is_older else group} {visit.url}"
    rank = serial if visit.is_answer else visit.time - 2**40 * is_older
    was_compared = visit.is_answer and not visit.for_script
    content = f"{visit.status} {visit.reason} {'' if was_compared else visit.digest}"
    return (
        *(serial, series, rank, visit.time, content),
        *(bool(visit.change), visit.length, visit.stream, visit.original, visit.reused, visit.for_script),
        *(bool(visit.flags & EMBEDDED), bool(visit.dom_length), bool(visit.embeds), visit.not_modified),
    )


class Retention:
    """It takes one pass over the journal to make. Its tables are in a temporary file."""

    def __init__(self, job: JobFiles, keep: Keep) -> None:
        self._db = db = sqlite3.connect("")
        db.executescript(_TABLES)
        if keep.is_all:
            return
        rows = (
            _row(serial, visit) for serial, visit in job.journal.visits() if visit.length or visit.dropped
        )
        db.executemany(f"INSERT INTO replies VALUES ({', '.join('?' * 15)})", rows)
        shadow = job.manifest.shadow
        db.executemany("INSERT INTO kept VALUES (?)", self._chosen(keep, shadow.journal if shadow else inf))
        db.executescript(_KEEP_FILES + _KEEP_BODIES)

    def _chosen(self, keep: Keep, shadow_end: float) -> Iterator[tuple[int]]:
        for _, rows in groupby(self._db.execute(_NEWEST_FIRST), itemgetter(0)):
            versions, later, later_content, lacks_head = 0, inf, None, False
            for _, serial, time, content, is_change, is_304 in rows:
                versions += (is_last := content != later_content)
                if (
                    (is_last and versions <= max(keep.versions, 1))
                    or (lacks_head and not is_304)  # a 304 has the headers of the whole reply before it
                    or time >= keep.since
                    or serial >= keep.from_serial
                    or any(serial < end <= later for end in (shadow_end, keep.from_serial))
                ):
                    lacks_head = bool(is_304)
                    yield (serial,)
                later, later_content = min(later, serial), None if is_change else content

    def drops(self, serial: int) -> bool:
        return self._db.execute(f"SELECT 1 {_DROPPED} AND serial = ?", [serial]).fetchone() is not None

    def bytes_by_stream(self) -> dict[int, int]:
        """Of what is dropped, as are the next two."""
        return dict(self._db.execute(f"SELECT stream, sum(length) {_DROPPED} GROUP BY stream"))

    def counts(self) -> tuple[int, int]:
        """Replies, and their URLs."""
        query = f"SELECT count(*), count(DISTINCT substr(series, instr(series, ' '))) {_DROPPED}"
        replies, urls = self._db.execute(query).fetchone()
        return replies, urls

    def serials(self) -> Iterator[int]:
        return (serial for (serial,) in self._db.execute(f"SELECT serial {_DROPPED} ORDER BY serial"))

    def close(self) -> None:
        self._db.close()
