"""pages.jsonl of a WACZ: each version of each page, with the title and text by which a viewer finds it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.analysis.document import Document, Unreadable
from egor_scrapy.analysis.export.records import IndexedRecord
from egor_scrapy.rules.content_types import HTML_TYPES, PDF_TYPES, START_BYTES, is_pdf, media_type
from egor_scrapy.web.pages.encoding import decode_text
from egor_scrapy.web.warc.write import DOM_TYPE, ROLE_FIELD, digest

_TITLE_WITHIN, _LONGEST_TITLE = 2**16, 500
LONGEST_TEXT, MOST_TEXT = 20_000, 32_000_000  # characters. A viewer loads the whole list as it opens the file
_LARGEST_READ = 2**21  # bytes of a page whose text is taken
_HEAD = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages", "hasText": True}


def _title(body: bytes, content_type: bytes) -> str:
    text = decode_text(body, content_type)[0][:_TITLE_WITHIN]
    if (start := text.lower().find("<title")) < 0:
        return ""
    node = LexborHTMLParser(text[start : start + 8 * _LONGEST_TITLE]).css_first("title")
    return " ".join(node.text().split())[:_LONGEST_TITLE] if node else ""


class PageList:
    """Give it the records in the order of the streams. It is kept in a temporary file."""

    def __init__(self) -> None:
        self.without_text = 0  # web pages that were too large, or came when there was no room left
        self._room = MOST_TEXT
        self._db = sqlite3.connect("")
        self._db.executescript("""
            CREATE TABLE pages (id TEXT, url TEXT, ts TEXT, title TEXT, text TEXT, body TEXT, dom TEXT);
            CREATE INDEX urls ON pages (url);
            CREATE INDEX bodies ON pages (body, dom);
        """)

    def close(self) -> None:
        self._db.close()

    def add(self, indexed: IndexedRecord) -> None:
        record, reply = indexed.record, indexed.reply
        if (
            not reply
            or reply.head.status != 200
            or indexed.method != "GET"
            or ROLE_FIELD.lower() in record.fields
        ):
            return
        media, body = media_type(reply.head.headers), record.fields.get("warc-payload-digest", "")
        is_document = indexed.dom or media in (*HTML_TYPES, *PDF_TYPES, "text/plain")
        if not (is_document or is_pdf(media, reply.body(START_BYTES))):
            return
        latest = "SELECT rowid, body, dom FROM pages WHERE url = ? ORDER BY rowid DESC LIMIT 1"
        row, old_body, old_dom = next(self._db.execute(latest, [record.url]), (0, None, ""))
        dom = digest(indexed.dom) if indexed.dom else ""
        if body == old_body and dom in ("", old_dom):
            return  # the same version again
        if body == old_body and not old_dom:  # it has now been rendered
            self._db.execute("DELETE FROM pages WHERE rowid = ?", [row])
        title = text = ""
        if indexed.dom:
            title, text = self._read(record.url, indexed.dom, DOM_TYPE.encode())
        elif media in HTML_TYPES and record.kind == "response":
            title, text = self._read(record.url, reply.body(), reply.header(b"content-type"))
        elif media in HTML_TYPES:  # a copy has no body, and its original came earlier
            original = "SELECT title, text FROM pages WHERE body = ? ORDER BY dom LIMIT 1"
            title, text = next(self._db.execute(original, [body]), ("", ""))
            text = self._counted(text)
        name = record.fields["warc-record-id"].strip("<>").rpartition(":")[2]
        values = [name, record.url, record.fields["warc-date"][:19] + "Z", title, text, body, dom]
        self._db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def _read(self, url: str, body: bytes, content_type: bytes) -> tuple[str, str]:
        title = _title(body, content_type)
        if self._room > 0 and len(body) <= _LARGEST_READ:
            with suppress(Unreadable):
                return title, self._counted(
                    Document(url, body, content_type=content_type.decode("latin-1")).text
                )
        self.without_text += 1
        return title, ""

    def _counted(self, text: str) -> str:
        if self._room <= 0:
            self.without_text += 1
            return ""
        self._room -= len(text := text[:LONGEST_TEXT])
        return text

    def lines(self) -> Iterator[bytes]:
        yield json.dumps(_HEAD).encode() + b"\n"
        for name, url, moment, title, text in self._db.execute("SELECT id, url, ts, title, text FROM pages"):
            page = {"id": name, "url": url, "ts": moment, "title": title or url, "text": text}
            yield json.dumps(page).encode() + b"\n"
