"""A stored page, which can be loaded as a Document."""

from datetime import UTC, datetime
from typing import NamedTuple

from egor_scrapy.analysis.document import Document
from egor_scrapy.job.bodies import BodyLocation, locate_body, locate_content
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason

_CUT_SIZE = 32 * 2**20  # limits a truncated body, which may be a decompression bomb


class StoredPage(NamedTuple):
    """All that another process needs to load a document."""

    url: str
    depth: int
    time: float
    serial: int  # of the visit
    digest: str
    truncated: bool
    location: BodyLocation
    rendered: bool = False  # the record there is its DOM

    def load(self) -> Document:
        reply = self.location.reply()
        limit = max(_CUT_SIZE, len(reply.payload)) if self.truncated else 0
        return Document(
            self.url,
            reply.body(limit),
            status=reply.head.status,
            content_type=reply.header(b"content-type").decode("latin-1"),
            depth=self.depth,
            fetched_at=datetime.fromtimestamp(self.time, UTC),
            rendered=self.rendered,
        )


def stored_page(job: JobFiles, serial: int, visit: Visit, depth: int) -> StoredPage | None:
    """Returns None unless the visit stored the body of a 2xx reply."""
    if not (200 <= visit.status < 300 and (location := locate_content(job, visit))):
        return None
    truncated = visit.reason is Reason.TRUNCATED
    url, rendered = url_of(visit.url), bool(visit.dom_length)
    return StoredPage(url, depth, visit.time, serial, visit.content_digest, truncated, location, rendered)


def as_sent(job: JobFiles, page: StoredPage) -> StoredPage:
    """The same page with the server's reply in the place of a DOM."""
    location = locate_body(job, visit := job.journal.get(page.serial)) or page.location
    return page._replace(digest=visit.digest, location=location, rendered=False)
