"""Making a Visit from a record, for a repair or an import. Links are those that the stock spider follows."""

from contextlib import suppress
from datetime import datetime

from egor_scrapy.job.bodies import dom_reply
from egor_scrapy.job.reading import StoredReplyReader
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.content_types import media_type
from egor_scrapy.rules.keys import post_key
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.web.pages.fingerprint import fingerprint
from egor_scrapy.web.warc.http_block import split_http, split_reply
from egor_scrapy.web.warc.read import Record, note_lines
from egor_scrapy.web.warc.revisits import NOT_MODIFIED
from egor_scrapy.web.warc.write import BODY_CUT_FIELD, DEPTH_FIELD, ROLE_FIELD


class VisitFromRecord:
    def __init__(self, options: Options, *, imported: bool = False) -> None:
        """`imported` records may say noindex, and what a robots.txt redirects to may be a page there."""
        self._reader, self._imported = StoredReplyReader(options), imported
        self._robots_steps: set[str] = set()  # where a robots.txt has redirected to

    def __call__(self, record: Record) -> Visit | None:
        """None for what is not the record of a reply."""
        if record.kind not in ("response", "metadata", "revisit"):
            return None
        with suppress(KeyError, ValueError):
            fields, url = record.fields, record.url
            visit = Visit(url, datetime.fromisoformat(fields["warc-date"]).timestamp())
            visit.depth, visit.address = int(fields[DEPTH_FIELD.lower()]), fields.get("warc-ip-address", "")
            if fields.get(ROLE_FIELD.lower()) == "sitemap":
                visit.mark_sitemap()
            elif fields.get(ROLE_FIELD.lower()) == "script":
                visit.mark_for_script()
            readers = {"response": self._read_response, "metadata": _read_note, "revisit": _read_revisit}
            readers[record.kind](record, visit)
            role = fields.get(ROLE_FIELD.lower())
            if role == "aside":
                visit.kind, visit.links, visit.embeds = Kind.ASIDE, (), ()
            elif role == "robots" or url == origin_of(url) + "robots.txt" or url in self._robots_steps:
                visit.kind, visit.links, visit.embeds = Kind.ROBOTS, (), ()
                self._robots_steps.discard(url)
                self._robots_steps.update(filter(None, [] if self._imported else [visit.redirect]))
            return visit
        return None

    def add(self, visit: Visit, reply: Record, other: Record, length: int) -> None:
        """Take in a record that belongs to the visit's `reply`, and has `length` bytes in the stream."""
        if other.kind == "request" and visit.for_script and other.block.startswith(b"POST "):
            visit.url = post_key(visit.url, split_http(other.block)[1])
        elif other.kind == "conversion" and (sent := split_reply(reply.block)):
            # A revisit has only the head, but the DOM holds nearly all of the markup's links.
            self._reader.read(visit, visit.url, sent, dom := dom_reply(other))
            visit.rendered, visit.dom_length = True, length
            visit.dom_digest = other.fields["warc-block-digest"]
            visit.dom_fingerprint = fingerprint(dom.head.headers, dom.payload) if dom else ""

    def _read_response(self, record: Record, visit: Visit) -> None:
        if not (reply := split_reply(record.block)):
            raise ValueError("no HTTP head")
        head = reply.head
        visit.note_status(head.status)
        visit.type, visit.size = media_type(head.headers), len(record.block)
        visit.digest, visit.set_cookie = record.fields["warc-payload-digest"], b"set-cookie" in head.headers
        if visit.state is State.FETCHED:
            if self._reader.read(visit, visit.url, reply).noindex and self._imported:
                visit.reason = Reason.NOINDEX
            elif "warc-truncated" in record.fields or BODY_CUT_FIELD.lower() in record.fields:
                visit.reason = Reason.TRUNCATED


def _read_revisit(record: Record, visit: Visit) -> None:
    """The repair finds its original, and with that the rest."""
    visit.status, visit.digest, visit.original = 200, record.fields["warc-payload-digest"], 1
    visit.not_modified = record.fields["warc-profile"] == NOT_MODIFIED
    if reply := split_reply(record.block):
        visit.type = media_type(reply.head.headers)


def _read_note(record: Record, visit: Visit) -> None:
    lines = note_lines(record.block)
    visit.note_status(int(dict(lines)["status"]))
    visit.links = tuple(sorted({value for name, value in lines if name == "outlink"}))
    if dict(lines)["not-stored"] == Reason.CONTENT_TYPE.label:
        visit.state, visit.reason = State.REFUSED, Reason.CONTENT_TYPE
    else:
        visit.reason = Reason.NOINDEX
