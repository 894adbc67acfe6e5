"""Pages that count as fetched and have no record, as a crawl with the stream pipeline off once left them."""

import sqlite3

from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.outcomes import State


def lacks_record(visit: Visit) -> bool:
    """Every fetched page has a record: a redirect, a 404, a 304 and a noindex page too.

    A visit that failed, was refused, was put off or was dropped by a pipeline need not have one.
    """
    is_fetched = visit.kind is Kind.PAGE and visit.state is State.FETCHED and bool(visit.status)
    return is_fetched and not (visit.length or visit.dropped)


class UnrecordedPages:
    """The pages whose latest answer lacks its record. They may be all of a job, so they are kept on disk."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE pages (url TEXT PRIMARY KEY) WITHOUT ROWID")
        self.count = 0

    def add(self, visit: Visit) -> None:
        """Call with each visit, in the journal's order."""
        if lacks_record(visit):
            self.count += self._db.execute("INSERT OR IGNORE INTO pages VALUES (?)", [visit.url]).rowcount
        elif self.count and visit.is_answer:
            self.count -= self._db.execute("DELETE FROM pages WHERE url = ?", [visit.url]).rowcount

    def first(self) -> str:
        return str(self._db.execute("SELECT min(url) FROM pages").fetchone()[0])

    def close(self) -> None:
        self._db.close()
