"""Compares each reply with what the job holds: the page's earlier version, and any copy of its body.

Fetchers hold no job, so they record every reply whole. Here, before it reaches the stream, one that adds
no new body becomes a revisit record. Invariant: its original is earlier in the journal, and so is
committed no later than it is, and was compared with it byte for byte.
"""

from contextlib import suppress

from egor_scrapy import files
from egor_scrapy.job.bodies import locate_body
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.reading import StoredReplyReader
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Change, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.keys import is_request_key, url_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.warc.http_block import split_http, split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.revisits import first_record, links_note, noindex_note, revisit_of

_LEAST_BODY = 256  # under this, a revisit record saves nothing
_LONGEST_VALIDATOR = 1024
_GONE = (404, 410)
_ROBOTS_TAG = b"x-robots-tag"
_NO_VALIDATORS = ("", "")


def _validators(record: Record, old: tuple[str, str] = _NO_VALIDATORS) -> tuple[str, str]:
    if not (reply := split_reply(record.block)):
        return old
    values = (reply.header(name) for name in (b"etag", b"last-modified"))
    etag, modified = (
        value.decode("latin-1") if len(value) <= _LONGEST_VALIDATOR and min(value, default=0) >= 32 else ""
        for value in values
    )
    return etag or old[0], modified or old[1]


def fingerprint_of_block(block: bytes) -> str:
    """Of a recorded reply: it differs if the page has changed."""
    from egor_scrapy.web.pages.fingerprint import fingerprint  # only a recrawl needs it

    return fingerprint(reply.head.headers, reply.body()) if (reply := split_reply(block)) else ""


def _same_body(one: Record, other: Record) -> bool:
    """Readers take the original's head along with its body, so the two must be read alike."""
    names = (b"content-type", b"content-encoding", b"transfer-encoding")
    if not ((new := split_reply(one.block)) and (old := split_reply(other.block))):
        return False
    return new.payload == old.payload and all(new.header(name) == old.header(name) for name in names)


class RevisitRecorder:
    def __init__(self, job: JobWriter, *, share_bodies: bool) -> None:
        self._job, self._journal, self._share_bodies = job, job.journal, share_bodies

    def _stored(self, visit: Visit) -> Record | None:
        """None if the record is damaged: the page is then fetched and stored whole, which repairs it."""
        if location := locate_body(self._job, visit):
            with suppress(files.DamagedFile):
                return location.record()
        return None

    def _holder(self, serial: int) -> tuple[int, Visit]:
        """The Visit whose record has the body of this one."""
        serial = self._journal.get(serial).original or serial
        return serial, self._journal.get(serial)

    def _validators_of(self, serial: int) -> tuple[str, str]:
        visit = self._journal.get(serial)
        if visit.status != 200 or visit.reason or not visit.digest:
            return _NO_VALIDATORS
        if not (stored := self._stored(visit)):
            return _NO_VALIDATORS
        return (visit.validators or _NO_VALIDATORS) if visit.original else _validators(stored)

    def prepare(self, task: Task, entry: Entry) -> None:
        """Make the Task conditional, if the job holds the page."""
        serial = self._journal.last_answer(entry.visit)
        if serial and self._journal.get(serial).rendered:
            return  # a 304 would say nothing of what its scripts fetch
        if serial and not self._journal.get(self._journal.last_reading(entry)).outdated:
            task.etag, task.modified = self._validators_of(serial)

    def compare(self, visit: Visit, entry: Entry, records: bytes) -> bytes:
        """Fill in how a page's Visit relates to the earlier ones. Returns the records to store for it."""
        end = len(records) - visit.dom_length  # a DOM's record stays the last
        return self._compare(visit, entry, records[:end]) + records[end:]

    def _compare(self, visit: Visit, entry: Entry, records: bytes) -> bytes:
        visit.previous = self._journal.last_answer(entry.visit)
        if visit.state is not State.FETCHED:
            return records
        old = self._journal.get(visit.previous) if visit.previous else None
        if old and old.for_script and visit.reused:
            old, visit.previous = None, 0  # as a page, it is new
        if old and old.status == 200 and visit.status == 304:
            return self._not_modified(visit, old, entry, records)
        if visit.status == 200 and visit.digest and not visit.reason:
            records = self._reused(visit, records) if visit.reused else self._stored_once(visit, old, records)
        self.note_change(visit, old, records)
        return records

    def note_change(self, visit: Visit, old: Visit | None, records: bytes) -> None:
        """For a page that was fetched. `old` is its answer before."""
        if old and old.state is State.FETCHED and not (visit.for_script or visit.is_rendered_late):
            visit.change = self._change(visit, old, records)

    def _not_modified(self, visit: Visit, old: Visit, entry: Entry, records: bytes) -> bytes:
        serial, holder = self._holder(visit.previous)
        if not (records and holder.holds_body and (stored := self._stored(holder))):
            visit.state, visit.reason = State.FAILED, Reason.HTTP_STATUS
            visit.detail = "status 304, and there is no copy that it could stand for"
            return records
        record, rest = first_record(records)
        visit.validators = _validators(record, self._validators_of(visit.previous))
        visit.original, visit.not_modified = serial, True
        named = visit.sitemaps
        visit.repeat(old)
        if entry.reread > visit.previous:
            visit.sitemaps = named
            visit.repeat_links(self._journal.get(entry.reread))
        if self._obey_new_tags(visit, record, stored):
            visit.reason, visit.change = Reason.NOINDEX, Change.CHANGED
            visit.digest, visit.fingerprint, visit.original, visit.validators = "", "", 0, None
            return noindex_note(record, visit.status, visit.links) + rest
        return revisit_of(record, stored, not_modified=True) + rest

    def _obey_new_tags(self, visit: Visit, record: Record, stored: Record) -> bool:
        """RFC 9111 3.2: a 304's X-Robots-Tag replaces the stored one. Returns whether noindex now holds."""
        tags = new.head.headers.get(_ROBOTS_TAG) if (new := split_reply(record.block)) else None
        if not tags or visit.is_sitemap or not (reply := split_reply(stored.block)):
            return False
        if tags == reply.head.headers.get(_ROBOTS_TAG) and not visit.nofollow:
            return False
        reply.head.headers[_ROBOTS_TAG] = tags
        reading = Visit(visit.url, visit.time)
        page = StoredReplyReader(self._job.manifest.options).read(reading, url_of(visit.url), reply)
        if not visit.own_links:
            visit.links = tuple(link for link in reading.links if link not in visit.trapped)
            visit.nofollow, visit.redirect = reading.nofollow, reading.redirect
        elif page.nofollow:
            visit.links, visit.nofollow = (), tuple(sorted({*visit.links, *visit.nofollow}))
        if page.nofollow:
            visit.trapped, visit.requests = (), None
        return page.noindex

    def _reused(self, visit: Visit, records: bytes) -> bytes:
        """The fetcher has recorded the reply as it was given it, unpacked. The job has it as it was sent."""
        serial, holder = self._holder(visit.reused)
        if not (holder.holds_body and (stored := self._stored(holder))):
            return records
        visit.original, visit.digest, visit.validators = (
            serial,
            holder.digest,
            self._validators_of(visit.reused),
        )
        return revisit_of(first_record(records)[0]._replace(block=stored.block), stored, not_modified=False)

    def _stored_once(self, visit: Visit, old: Visit | None, records: bytes) -> bytes:
        if old and old.digest == visit.digest:
            serial = self._holder(visit.previous)[0]
            if revisit := self._as_revisit(visit, serial, records, is_copy=False):
                return revisit
        if self._share_bodies and (serial := self._job.bodies.claim(visit)):
            if revisit := self._as_revisit(visit, serial, records, is_copy=True):
                return revisit
            self._job.bodies.claim(visit, instead=True)
        return records

    def _as_revisit(self, visit: Visit, serial: int, records: bytes, *, is_copy: bool) -> bytes | None:
        record, rest = first_record(records)
        if serial >= self._journal.next_serial or (
            is_copy and len(split_http(record.block)[1]) < _LEAST_BODY
        ):
            return None
        holder = self._journal.get(serial)
        if not (holder.holds_body and holder.digest == visit.digest):
            return None
        if is_request_key(holder.url) and holder.url != visit.url:
            return None  # a spider's Request may be a POST, which replay tools do not find by its URL
        if not ((stored := self._stored(holder)) and _same_body(record, stored)):
            return None
        visit.original = serial
        if any(validators := _validators(record)):
            visit.validators = validators
        leads_on = is_copy and (visit.links or visit.embeds)
        note = links_note(record, visit.links, visit.embeds) if leads_on else b""
        return revisit_of(record, stored, not_modified=False) + rest + note

    def _change(self, visit: Visit, old: Visit, records: bytes) -> Change:
        if visit.status in _GONE or old.status in _GONE:
            if old.status not in _GONE:
                return Change.GONE
            return Change.NONE if visit.status in _GONE else Change.BACK
        if visit.redirect.partition("?")[0] != old.redirect.partition("?")[0]:
            return Change.CHANGED
        if visit.status >= 300 and old.status >= 300:
            return Change.NONE
        if not (visit.digest and old.digest):  # noindex: only the links are kept
            same = visit.digest == old.digest and visit.links == old.links
        elif visit.rendered and old.rendered:
            same = visit.dom_fingerprint == old.dom_fingerprint
        elif same := visit.digest == old.digest:
            visit.fingerprint = old.fingerprint
        elif visit.dropped:
            same = bool(visit.fingerprint) and visit.fingerprint == old.fingerprint
        else:
            new = self._stored(self._journal.get(visit.original)) if visit.original else None
            visit.fingerprint = fingerprint_of_block((new or first_record(records)[0]).block)
            if not (before := old.fingerprint) and (stored := self._stored(old)):
                before = fingerprint_of_block(stored.block)
            same = visit.fingerprint == before
        return Change.NONE if same else Change.CHANGED
