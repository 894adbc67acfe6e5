"""Index lines for URLs as the pages spell them.

A job keeps a page under one spelling: with no session id or tracking parameter, and with escapes in upper
case. A replay asks for what the link says. The stored pages are read for such links at export, so that this
holds for a job of any release.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from egor_scrapy.analysis.export.records import IndexedRecord
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.rules.content_types import LINKING_TYPES, PDF_TYPES, media_type
from egor_scrapy.rules.keys import is_route_key, request_url
from egor_scrapy.rules.urls import MAX_URL_LENGTH, UrlForm, as_written
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.warc.http_block import split_reply
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.stream import stream_records
from egor_scrapy.web.warc.write import DOM_TYPE

_MAX_BODY = 32 << 20
_TABLES = """
CREATE TABLE replies (url TEXT, filename TEXT, start INTEGER, length INTEGER);
CREATE TABLE spellings (spelling TEXT PRIMARY KEY, url TEXT) WITHOUT ROWID;
"""
_MISSING = """
SELECT filename, start, length, spelling FROM replies JOIN spellings USING (url)
WHERE spelling NOT IN (SELECT url FROM replies) ORDER BY filename, start
"""


class _AsWritten(UrlForm):
    def url(self, url: str, base: str | None = None) -> str | None:
        written = as_written(url, base)
        return written if written and len(written) <= MAX_URL_LENGTH else None


def with_spellings(
    job: Path, found: Iterable[IndexedRecord], source: Path | None = None
) -> Iterator[IndexedRecord]:
    """Those found, and then each again under every other spelling that one of them leads to.

    `source` has the streams that they were found in, if those are not the job's own.
    """
    form = UrlForm(JobFiles(job).manifest.options.drop_params)
    reader = PageReader(_AsWritten(()), agent="egor", requisites=True, max_links=0, obey=False, pdfs=False)
    with closing(sqlite3.connect("")) as seen:  # a temporary file, once it outgrows its cache
        seen.executescript(_TABLES)
        for indexed in found:
            if not is_route_key(indexed.record.url):  # no browser asks a server for a route
                yield indexed
            if indexed.method == "GET":
                place = indexed.record.url, indexed.filename, indexed.offset, indexed.length
                seen.execute("INSERT INTO replies VALUES (?, ?, ?, ?)", place)
            seen.executemany(
                "INSERT OR IGNORE INTO spellings VALUES (?, ?)", _spellings(indexed, reader, form)
            )
        for (filename, start, length), rows in groupby(seen.execute(_MISSING), lambda row: row[:3]):
            for _, _, record in stream_records((source or job) / "streams" / filename, start, start + length):
                reply = split_reply(record.block)
                for *_, spelling in rows:
                    respelt = Record(record.fields | {"warc-target-uri": spelling}, record.block)
                    yield IndexedRecord(respelt, reply, filename, start, length)


def _spellings(indexed: IndexedRecord, reader: PageReader, form: UrlForm) -> Iterator[tuple[str, str]]:
    """Each with the URL that the job knows it by."""
    if (reply := indexed.reply) is None:
        return
    head, own = reply.head, request_url(indexed.record.url)
    has_links = media_type(head.headers) in LINKING_TYPES and media_type(head.headers) not in PDF_TYPES
    page = reader.read(own, head.status, head.headers, reply.body(_MAX_BODY) if has_links else b"")
    dom = reader.read(own, 200, {b"content-type": [DOM_TYPE.encode()]}, indexed.dom) if indexed.dom else page
    for spelling in filter(None, {*page.links, *page.embeds, page.redirect, *dom.links, *dom.embeds}):
        url = form.url(spelling)
        if url and url != spelling and not (url == own and spelling == page.redirect):  # that would be a loop
            yield spelling, url
