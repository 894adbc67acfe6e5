"""How Visits refer to earlier ones: checking that, and working it out afresh in a repair."""

import sqlite3
from collections.abc import Callable, Iterator

from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Change, Kind, Visit
from egor_scrapy.rules.keys import is_route_key, request_url
from egor_scrapy.rules.outcomes import Reason, State


def broken_references(journal: Journal) -> Iterator[str]:
    """The URLs of Visits whose earlier answer, or whose body, is not where they say."""
    for serial, visit in journal.visits():
        if max(visit.previous, visit.original) >= serial or (
            visit.previous and journal.get(visit.previous).url != visit.url
        ):
            yield visit.url
        elif visit.original:
            holder = journal.get(visit.original)
            if not (holder.holds_body and holder.digest == visit.digest):
                yield visit.url


class Relinker:
    """A repair may change serials and lose records. Its tables are in a temporary file."""

    def __init__(self, get: Callable[[int], Visit]) -> None:
        self.pages_lost = 0
        self._get = get
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE latest (key TEXT PRIMARY KEY, serial INTEGER) WITHOUT ROWID")

    def _find(self, key: str) -> int:
        row = self._db.execute("SELECT serial FROM latest WHERE key = ?", [key]).fetchone()
        return int(row[0]) if row else 0

    def relink(self, serial: int, visit: Visit, *, was_reread: bool) -> None:
        """For each Visit in turn, before it goes into the new journal."""
        if visit.kind in (Kind.PAGE, Kind.REREAD):
            visit.previous = self._find(visit.url)
        if visit.kind is not Kind.PAGE and not visit.set_aside:
            return
        if visit.original:
            self._find_body(visit, was_reread)
        if visit.reused or (is_route_key(visit.url) and visit.original):
            visit.reused = self._find(request_url(visit.url)) if visit.original or visit.dropped else 0
        if not (visit.previous and visit.is_answer):
            visit.change = Change.NONE
        keys = [visit.url] * visit.is_answer + [f"{visit.digest} {visit.type}"] * visit.holds_body
        self._db.executemany("REPLACE INTO latest VALUES (?, ?)", [(key, serial) for key in keys])

    def _find_body(self, visit: Visit, was_reread: bool) -> None:
        old = self._get(visit.previous) if visit.previous else None
        if old and visit.digest and old.digest == visit.digest and (old.original or old.holds_body):
            visit.original = old.original or visit.previous
            if was_reread and not visit.rendered:
                visit.repeat(old)
            return
        # A copy that was read from its record has no links, unless from its DOM, so it is fetched again.
        lacks_links = was_reread and not (visit.rendered or visit.for_script)
        visit.original = 0 if lacks_links else self._find(f"{visit.digest} {visit.type}")
        if not visit.original:
            self.pages_lost += bool(visit.digest)
            visit.state, visit.reason, visit.detail = State.PENDING, Reason.NONE, "its body was lost"
            visit.status, visit.digest, visit.not_modified, visit.validators = 0, "", False, None
            visit.rendered, visit.dom_length, visit.dom_digest = False, 0, ""

    def close(self) -> None:
        self._db.close()
