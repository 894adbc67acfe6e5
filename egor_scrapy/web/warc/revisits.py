"""Revisit records (WARC/1.1, 6.7): a reply that stands for a body which an earlier record holds."""

from collections.abc import Sequence

from isal import isal_zlib

from egor_scrapy.web.warc.http_block import split_http
from egor_scrapy.web.warc.read import Record, parse_record
from egor_scrapy.web.warc.write import (
    DEPTH_FIELD,
    ROLE_FIELD,
    fields_block,
    member,
    record_id,
    unstored_block,
)

IDENTICAL = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"

_KEPT = ("WARC-Record-ID", "WARC-Date", "WARC-Target-URI", "WARC-IP-Address", DEPTH_FIELD, ROLE_FIELD)


def first_record(records: bytes) -> tuple[Record, bytes]:
    """The record in the first gzip member, and the remaining members, still packed."""
    inflater = isal_zlib.decompressobj(31)
    return parse_record(inflater.decompress(records)), inflater.unused_data


def revisit_of(reply: Record, original: Record, *, not_modified: bool) -> bytes:
    """A revisit record to store instead of the response record `reply`, with the same id."""
    fields = reply.fields_named(_KEPT)
    fields += [
        ("WARC-Profile", NOT_MODIFIED if not_modified else IDENTICAL),
        ("WARC-Refers-To", original.fields["warc-record-id"]),
        ("WARC-Refers-To-Target-URI", original.url),
        ("WARC-Refers-To-Date", original.fields["warc-date"]),
        ("WARC-Payload-Digest", original.fields["warc-payload-digest"]),
    ]
    # 6.7.3 allows an empty block. Given the head of a 304, pywb would replay that and not the page.
    head = b"" if not_modified else split_http(reply.block)[0]
    return member("revisit", fields, head)


def noindex_note(reply: Record, status: int, links: Sequence[str]) -> bytes:
    """A note to store instead of a 304 that says noindex, with the same id."""
    fields = reply.fields_named(_KEPT)
    return member("metadata", fields, payload=unstored_block("noindex", status, links))


def links_note(reply: Record, links: Sequence[str], embeds: Sequence[str]) -> bytes:
    """Relative links lead elsewhere from a copy than from its original, so a copy's are written down."""
    names = ("WARC-Date", "WARC-Target-URI", DEPTH_FIELD, ROLE_FIELD)
    fields = reply.fields_named(names)
    fields += [("WARC-Record-ID", record_id()), ("WARC-Concurrent-To", reply.fields["warc-record-id"])]
    lines = [*(("outlink", url) for url in links), *(("embed", url) for url in embeds)]
    return member("metadata", fields, payload=fields_block(lines))
