"""Finds the stored reply to a browser's request, as a replay tool would: by URL, then nearest in time."""

import re
import sqlite3
from operator import itemgetter

from egor_scrapy import progress
from egor_scrapy.analysis.export.body_query import body_query
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.bodies import stored_reply
from egor_scrapy.job.store.visit import ATTEMPTS, Visit
from egor_scrapy.rules.keys import url_of
from egor_scrapy.web.browser.messages import Answer, PageRequest
from egor_scrapy.web.warc.stream import stream_records

_CLOCK = re.compile(r"(?<=[?=])(\d{10})(?:\d{3})?(?=&|$)")
_MOST_BYTES = 2**26  # of a body, unpacked
_DAY = 86_400


def without_clock(url: str, time: float) -> str:
    """Scripts put the time in a query to get past caches. Replay tools look past it."""
    return _CLOCK.sub(lambda found: "" if abs(int(found[1]) - time) < _DAY else found[0], url)


class ReplyFinder:
    def __init__(self, job: Snapshot) -> None:
        self._job = job
        self._index = sqlite3.connect("")  # a temporary file, once it outgrows its cache
        journal = job.journal
        visits = progress.track(journal.visits(), "Indexing the job", journal.next_serial, itemgetter(0))
        rows = (
            (without_clock(url_of(visit.url), visit.time), serial)
            for serial, visit in visits
            if visit.kind in ATTEMPTS
        )
        self._index.execute("CREATE TABLE visits (url TEXT, serial INTEGER)")
        self._index.executemany("INSERT INTO visits VALUES (?, ?)", rows)
        self._index.execute("CREATE INDEX urls ON visits (url)")

    def close(self) -> None:
        self._index.close()

    def visits(self, url: str, time: float) -> list[tuple[int, Visit]]:
        """All of a normalised URL's, oldest first."""
        found = self._index.execute("SELECT serial FROM visits WHERE url = ?", [without_clock(url, time)])
        return [(serial, self._job.journal.get(serial)) for (serial,) in sorted(found)]

    def answer(self, url: str, request: PageRequest, time: float) -> Answer | None:
        """A server's error is the answer only where the job holds no other."""
        visits = [visit for _, visit in self.visits(url, time) if visit.digest and visit.length]
        visits.sort(key=lambda visit: (visit.retryable, url_of(visit.url) != url, abs(visit.time - time)))
        for visit in visits:
            if self._was_asked_so(visit, request) and (reply := stored_reply(self._job.files, visit)):
                return Answer(reply.head.status, reply.head.headers, reply.body(_MOST_BYTES))
        return None

    def _was_asked_so(self, visit: Visit, request: PageRequest) -> bool:
        stream = self._job.path / "streams" / self._job.files.manifest.streams[visit.stream].name
        records = stream_records(stream, visit.offset, visit.offset + visit.length)
        sent = next((record.block for _, _, record in records if record.kind == "request"), b"GET ")
        method = sent.partition(b" ")[0].decode("latin-1")
        if request.method in ("GET", "HEAD"):
            return method in ("GET", request.method)
        head = f"{request.method} /\r\nContent-Type: {request.headers.get('content-type', '')}\r\n\r\n"
        return method == request.method and body_query(sent) == body_query(head.encode() + request.body)
