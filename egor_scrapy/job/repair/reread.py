"""Making a Visit again from its record, for a repair. Links are those that the stock spider would follow."""

from contextlib import suppress
from datetime import datetime

from egor_scrapy.job.repair.scan import Piece, split_http
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.content_types import media_type
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import UrlForm, origin_of
from egor_scrapy.web.http.compression import decode
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.response import ChunkReader, HeadReader, NotChunked, tokens
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.pages.sitemaps import Listing, read_listing
from egor_scrapy.web.warc.revisits import NOT_MODIFIED
from egor_scrapy.web.warc.write import DEPTH_FIELD, ROLE_FIELD

_MAX_BODY = 32 * 2**20


class Rereader:
    def __init__(self, options: Options) -> None:
        form = self._form = UrlForm(options.drop_params)
        self._reader = PageReader(
            form, agent="egor", requisites=options.types == "all", feeds=options.sitemaps
        )
        self._robots_steps: set[str] = set()  # where a robots.txt has redirected to

    def __call__(self, record: Piece) -> Visit | None:
        """None for what is not the record of a reply."""
        if record.kind not in ("response", "metadata", "revisit"):
            return None
        with suppress(KeyError, ValueError, DownloadFailed, NotChunked):
            fields, url = record.fields, record.url
            visit = Visit(url, datetime.fromisoformat(fields["WARC-Date"]).timestamp())
            visit.depth, visit.address = int(fields[DEPTH_FIELD]), fields.get("WARC-IP-Address", "")
            if fields.get(ROLE_FIELD) == "sitemap":
                visit.mark_sitemap()
            readers = {"response": self._read_response, "metadata": _read_note, "revisit": _read_revisit}
            readers[record.kind](record, visit)
            if url == origin_of(url) + "robots.txt" or url in self._robots_steps:
                visit.kind, visit.links, visit.embeds = Kind.ROBOTS, (), ()
                self._robots_steps.discard(url)
                self._robots_steps.update(filter(None, [visit.redirect]))
            return visit
        return None

    def _read_response(self, record: Piece, visit: Visit) -> None:
        raw_head, payload = split_http(record.block)
        if not (found := HeadReader().feed(raw_head)):
            raise ValueError("no HTTP head")
        head = found[0]
        if b"chunked" in tokens(head.headers, b"transfer-encoding"):
            parts: list[bytes] = []
            with suppress(NotChunked):
                ChunkReader().feed(payload, parts.append)
                payload = b"".join(parts)
        visit.note_status(head.status)
        visit.type, visit.size = media_type(head.headers), len(record.block)
        visit.digest, visit.set_cookie = record.fields["WARC-Payload-Digest"], b"set-cookie" in head.headers
        if visit.state is State.FETCHED:
            body = decode(payload, head.headers, _MAX_BODY)[0]
            page = self._reader.read(visit.url, head.status, head.headers, body)
            visit.links, visit.embeds = tuple(page.links), tuple(page.embeds)
            visit.sitemaps = page.feeds
            if visit.is_sitemap:
                listing = read_listing(visit.url, body, self._form) or Listing()
                visit.links, visit.sitemaps = tuple(sorted(listing.pages)), tuple(sorted(listing.sitemaps))
                visit.embeds = ()
            visit.redirect = page.redirect or ""
            if "WARC-Truncated" in record.fields:
                visit.reason = Reason.TRUNCATED


def _read_revisit(record: Piece, visit: Visit) -> None:
    """The repair finds its original, and with that the rest."""
    visit.status, visit.digest, visit.original = 200, record.fields["WARC-Payload-Digest"], 1
    visit.not_modified = record.fields["WARC-Profile"] == NOT_MODIFIED


def _read_note(record: Piece, visit: Visit) -> None:
    lines = [line.partition(": ")[::2] for line in record.block.decode().split("\r\n")]
    visit.note_status(int(dict(lines)["status"]))
    visit.links = tuple(sorted({value for name, value in lines if name == "outlink"}))
    if dict(lines)["not-stored"] == Reason.CONTENT_TYPE.label:
        visit.state, visit.reason = State.REFUSED, Reason.CONTENT_TYPE
    else:
        visit.reason = Reason.NOINDEX
