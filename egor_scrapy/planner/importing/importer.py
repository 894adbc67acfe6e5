"""Each reply of a WARC file becomes a Visit, with its records written anew into the job's streams.

They go through the journal as a crawl's do, so a kill loses only the latest, and the same command goes on.
"""

import pickle
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from msgspec.structs import replace

from egor_scrapy import progress
from egor_scrapy.errors import EgorError, printable
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.reading import READER_VERSION
from egor_scrapy.job.repair.from_record import VisitFromRecord
from egor_scrapy.job.runs import Runs
from egor_scrapy.job.seeds.intake import take_inbox
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.importing.held import HeldReplies
from egor_scrapy.planner.importing.places import place
from egor_scrapy.planner.revisits import RevisitRecorder
from egor_scrapy.rules.keys import post_key, route_key
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import UrlForm, host_of
from egor_scrapy.version import VERSION
from egor_scrapy.web.http.secret_headers import without_secrets, without_set_cookies
from egor_scrapy.web.warc.exchanges import Exchange, exchanges
from egor_scrapy.web.warc.http_block import split_http, split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.revisits import NOT_MODIFIED
from egor_scrapy.web.warc.salvage import BadRecord, salvaged_records
from egor_scrapy.web.warc.write import (
    BODY_CUT_FIELD,
    DEPTH_FIELD,
    ROLE_FIELD,
    digest,
    unstored_block,
    warc_date,
)

_INFO = {"software": f"Egor/{VERSION}", "format": "WARC File Format 1.1", "description": "Imported records"}
_COMMIT_SECONDS = 0.5
_SITES_NAMED = 5
_DEPTH, _ROLE = DEPTH_FIELD.lower(), ROLE_FIELD.lower()
_CUTS = ("warc-truncated", BODY_CUT_FIELD.lower())


@dataclass(slots=True)
class Imported:
    """Counts of replies, but for the last three."""

    added: int = 0
    older: int = 0  # of those added: the job has a later version of the page
    noindex: int = 0  # of those added: only the links are kept
    truncated: int = 0  # of those added
    out_of_scope: int = 0  # of those added: pages of a site that is not crawled
    with_secrets: int = 0  # of those added: cookies or credentials were taken out
    already_held: int = 0
    skipped: int = 0  # each is named
    left_out: dict[str, int] = field(default_factory=Counter)  # records that are no reply, by what they are
    new_sites: int = 0
    first_sites: list[str] = field(default_factory=list)


class _Unusable(Exception):
    """Its message says what is wrong with the record."""


class _NoBody(_Unusable):
    pass


def _time_of(date: str) -> float:
    try:
        when = datetime.fromisoformat(date)
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise _Unusable("has no WARC-Date that can be read") from None


def _with_cuts_of(body: Record, reply: Record) -> dict[str, str]:
    """The reply's fields. wget and Heritrix call every revisit record truncated, as it has no body."""
    fields = {name: value for name, value in reply.fields.items() if name not in _CUTS}
    fields |= {name: body.fields[name] for name in _CUTS if name in body.fields}
    if "warc-segment-number" in body.fields:  # the rest is in continuation records
        fields["warc-truncated"] = "unspecified"
    return {name: printable(value) for name, value in fields.items()}


def _with_head(record: Record, change: Callable[[bytes], bytes]) -> Record:
    head, payload = split_http(record.block)
    return record._replace(block=change(head) + payload)


def _without_logins(exchange: Exchange) -> Exchange:
    """In any job: nothing tells a session's cookie from another, and the job may come to log in later."""
    reply, request = exchange.reply, exchange.request
    if reply.kind == "response":
        reply = _with_head(reply, without_set_cookies)
    return Exchange(reply, request and _with_head(request, without_secrets), exchange.dom)


class Importer:
    """`say` is told of each record that is skipped. Call `take` for each file, then `finish`, and `close`."""

    def __init__(self, job: JobWriter, say: Callable[[str], None]) -> None:
        self.counts = Imported()
        self._job, self._say, self._state = job, say, JobState(job)
        if job.journal.next_serial == 1:
            self._state.change_options(replace(job.manifest.options, reader_version=READER_VERSION), ())
            save(job, self._state)
        take_inbox(job, self._state)
        options = job.manifest.options
        self._form, self._visit_from = UrlForm(options.drop_params), VisitFromRecord(options, imported=True)
        self._revisits, self._held = RevisitRecorder(job, share_bodies=True), HeldReplies(job)
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115 - revisits whose bodies may yet come
        self._commit_at = 0.0

    def take(self, name: str, records: Iterable[Record]) -> None:
        for found in exchanges(records):
            if isinstance(found, Exchange):
                self._try(name, found, may_wait=True)
            elif found.kind != "warcinfo":
                self.counts.left_out[printable(found.kind[:20]) or "untyped"] += 1

    def skip(self, where: str, url: str, fault: str) -> None:
        self.counts.skipped += 1
        self._say(printable(f"{where}: the record{f' of {url[:300]}' if url else ''} {fault}; skipped"))

    def finish(self) -> None:
        end = self._waiting.tell()
        self._waiting.seek(0)
        while self._waiting.tell() < end:
            self._try(*pickle.load(self._waiting), may_wait=False)
        self._job.await_merge()
        save(self._job, self._state, last=True)

    def close(self) -> None:
        self._held.close()
        self._waiting.close()

    def _try(self, name: str, exchange: Exchange, *, may_wait: bool) -> None:
        try:
            self._take(exchange)
        except _Unusable as fault:
            if may_wait and isinstance(fault, _NoBody):
                pickle.dump((name, exchange), self._waiting)
            else:
                self.skip(name, exchange.reply.url, str(fault))

    def _take(self, exchange: Exchange) -> None:
        given, counts = exchange.reply, self.counts
        if not (url := self._form.url(given.url) if "://" in given.url else None):
            counts.left_out["not HTTP"] += 1
            return
        if exchange.method not in ("GET", "POST"):
            counts.left_out["neither GET nor POST"] += 1
            return
        url = route_key(url, given.url.partition("#")[2]) if exchange.dom else url
        when = _time_of(given.fields.get("warc-date", ""))
        own_id = given.fields.get("warc-record-id", "")
        if not (own_id.isascii() and own_id.isprintable() and own_id):
            own_id = f"<{uuid5(NAMESPACE_URL, f'{url} {when} {digest(given.block)}').urn}>"
        if serial := self._held.find(url, when, own_id):
            counts.already_held += 1
        else:
            block, body_from = (given.block, given) if given.kind == "metadata" else self._whole(url, given)
            kind = "metadata" if given.kind == "metadata" else "response"
            depth = given.fields.get(_DEPTH, "")
            fields = _with_cuts_of(body_from, given) | {
                "warc-type": kind,
                "warc-record-id": own_id,
                "warc-target-uri": url,
                "warc-date": warc_date(when),
                "warc-payload-digest": digest(split_http(block)[1]) if kind == "response" else "",
                _DEPTH: depth if depth.isascii() and depth.isdecimal() and len(depth) < 9 else "0",
            }
            whole = Exchange(Record(fields, block), exchange.request, exchange.dom)
            serial = self._store(clean := _without_logins(whole))
            counts.with_secrets += bool(serial) and clean != whole
        if given.kind != "revisit" and serial and self._job.journal.get(serial).length:
            self._held.name(serial, own_id, given.fields.get("warc-payload-digest", ""))

    def _whole(self, url: str, record: Record) -> tuple[bytes, Record]:
        """The reply that a record holds or stands for, and the record that has its body."""
        if record.kind == "resource":
            head = f"HTTP/1.1 200 OK\r\nContent-Type: {printable(record.fields.get('content-type', ''))}\r\n"
            return f"{head}Content-Length: {len(record.block)}\r\n\r\n".encode() + record.block, record
        own = split_reply(record.block)
        is_304 = own is not None and own.head.status == 304
        if record.kind == "response" and not is_304:
            return record.block, record
        original = self._original(url, record, is_304 or record.fields.get("warc-profile") == NOT_MODIFIED)
        if not (original and (stored := split_reply(original.block))):
            if own and own.head.status >= 300 and not is_304:  # its head says all that matters
                return record.block, Record({}, b"")
            raise _NoBody("stands for a body that is in none of these files, nor in the job")
        codings = (b"content-encoding", b"transfer-encoding")
        if own and not is_304 and all(own.header(name) == stored.header(name) for name in codings):
            return split_http(record.block)[0].rstrip() + b"\r\n\r\n" + stored.payload, original
        return original.block, original

    def _original(self, url: str, revisit: Record, not_modified: bool) -> Record | None:
        fields, held, journal = revisit.fields, self._held, self._job.journal
        serial = held.named(fields.get("warc-refers-to", ""))
        if not serial and revisit.kind == "revisit":
            serial = held.named(fields.get("warc-payload-digest", ""))
        if not serial and (date := fields.get("warc-refers-to-date")):
            target = self._form.url(fields.get("warc-refers-to-target-uri", url).strip("<>"))
            serial = held.find(target or url, _time_of(date), "")
        elif not serial and not_modified and (entry := self._state.known.get(url)):
            serial = journal.last_answer(entry.visit)
        return held.response(serial)

    def _read(self, exchange: Exchange) -> Visit:
        reply, fields = exchange.reply, exchange.reply.fields
        if exchange.method == "POST":
            fields[_ROLE] = "script"
        try:
            if (visit := self._visit_from(reply)) and exchange.dom:
                dom = Record({"warc-type": "conversion", "warc-block-digest": ""}, exchange.dom.block)
                self._visit_from.add(visit, reply, dom, 0)
                visit.dom_digest = digest(dom.block)
        except Exception as error:  # noqa: BLE001 - or one page would keep the rest of its file out
            raise _Unusable(f"cannot be read: {error!r}") from None
        if visit is None or not 100 <= visit.status < 1000:
            raise _Unusable("holds no HTTP reply")
        if exchange.request and exchange.method == "POST":
            visit.url = post_key(visit.url, split_http(exchange.request.block)[1])
        visit.requested, visit.imported, visit.type = False, True, visit.type[:100]
        return visit

    def _store(self, exchange: Exchange) -> int:
        job, state, counts = self._job, self._state, self.counts
        visit, fields = self._read(exchange), exchange.reply.fields
        if visit.status == 206:
            counts.left_out["part of a file"] += 1
            return 0
        if not counts.added:
            Runs(job, state, "crawl")  # the next crawl completes it
        if visit.reason is Reason.NOINDEX and exchange.reply.kind == "response":
            note = unstored_block("noindex", visit.status, filter(None, (*visit.links, visit.redirect)))
            fields |= {"warc-type": "metadata", "warc-payload-digest": ""}
            exchange, visit.digest = Exchange(Record(fields, note), exchange.request), ""
            visit.dom_digest = visit.dom_fingerprint = ""
        if visit.kind is Kind.PAGE:
            entry, is_new_site = place(job, state, visit, exchange.request_headers)
            visit.note_entry(entry)
            if is_new_site:
                counts.new_sites += 1
                counts.first_sites = [*counts.first_sites, host_of(visit.url)][:_SITES_NAMED]
            counts.out_of_scope += bool(visit.links) and not state.scope.has_site_of(visit.url)
            if (latest := job.journal.last_answer(entry.visit)) and job.journal.get(latest).time > visit.time:
                visit.kind, visit.links, visit.embeds, fields[_ROLE] = Kind.ASIDE, (), (), "aside"
                counts.older += 1
        fields[_DEPTH] = str(visit.depth)
        records, dom = exchange.members()
        records, visit.dom_length = records + dom, len(dom)
        if visit.kind is Kind.PAGE:
            with state.as_out(visit.url, entry):
                records = self._revisits.compare(visit, entry, records)
                state.settle(serial := job.record(visit, records), visit)
        else:
            state.settle(serial := job.record(visit, records), visit)
        self._held.add(serial, visit)
        counts.added += 1
        counts.noindex += visit.reason is Reason.NOINDEX
        counts.truncated += visit.state is State.FETCHED and visit.reason is Reason.TRUNCATED
        self._save_if_due()
        return serial

    def _save_if_due(self) -> None:
        job = self._job
        if (now := time.monotonic()) >= self._commit_at:
            self._commit_at = now + _COMMIT_SECONDS
            job.commit()
        if job.needs_checkpoint:
            save(job, self._state)


def _sound_records(path: Path, importer: Importer) -> Iterator[Record]:
    for name, found in progress.track(salvaged_records(path), f"Reading {printable(path.name)}"):
        if isinstance(found, BadRecord):
            importer.skip(f"{name}, record {found.number:,}", found.url, found.fault)
        else:
            yield found


def import_files(job: Path, paths: list[Path], say: Callable[[str], None]) -> Imported:
    """Makes the job if need be. Raises BadInput, before anything is written, for a file that is no WARC."""
    for path in paths:
        if not path.is_fifo():
            next(salvaged_records(path))
    try:
        with closing(JobWriter(job, info=_INFO)) as writer, closing(Importer(writer, say)) as importer:
            for path in paths:
                importer.take(str(path), _sound_records(path, importer))
            importer.finish()
            return importer.counts
    except sqlite3.OperationalError as error:
        raise EgorError(
            f"Cannot use a temporary file: {error}. Make room, or set TMPDIR, then run the same command."
        ) from None
