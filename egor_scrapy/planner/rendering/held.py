"""Replies that the job holds, as a fetcher is given them."""

from contextlib import suppress

from egor_scrapy.errors import Damaged
from egor_scrapy.job.bodies import locate_records, stored_reply
from egor_scrapy.job.protocol.rendering import HeldReply, was_left_waiting
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.web.warc.http_block import split_reply


def may_have_scripts(visit: Visit) -> bool:
    return visit.holds_page and visit.type in (*HTML_TYPES, "") and not visit.is_static


def held_reply(job: JobFiles, serial: int) -> HeldReply | None:
    """None if the Visit stored no body, or its record is damaged."""
    visit = job.journal.get(serial)
    with suppress(Damaged):
        if reply := stored_reply(job, visit):
            is_copy = visit.original and not visit.not_modified  # whose own headers are in its revisit record
            head = ((is_copy and split_reply(locate_records(job, visit).record().block)) or reply).head
            return HeldReply(serial, head.status, head.headers, reply.body())
    return None


def fresh_from(job: JobFiles, page: Entry) -> int:
    """The least serial of a reply that will do for rendering a page.

    A first rendering takes whatever the job holds. A later one is there to see changes, so it takes nothing
    from before the last, nor from before the recrawl began.
    """
    last = job.journal.last_answer(page.visit)
    was_rendered = last and (visit := job.journal.get(last)).rendered and not was_left_waiting(visit.lacking)
    return max(job.manifest.recrawl, last if was_rendered else 0, 1)
