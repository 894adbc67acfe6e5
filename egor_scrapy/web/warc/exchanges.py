"""A reply with its request and its DOM, from records in whatever order a tool writes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO

from egor_scrapy.web.warc.http_block import split_http
from egor_scrapy.web.warc.read import Record, read_fields
from egor_scrapy.web.warc.write import BODY_CUT_FIELD, DEPTH_FIELD, DOM_TYPE, ROLE_FIELD, member, record_id

_KEPT = (
    *("WARC-Record-ID", "WARC-Date", "WARC-Target-URI", "WARC-IP-Address", DEPTH_FIELD),
    *("WARC-Payload-Digest", "WARC-Truncated", BODY_CUT_FIELD, ROLE_FIELD),
)


@dataclass(slots=True)
class Exchange:
    reply: Record  # a response, a revisit, a resource, or Egor's note of a reply that was not stored
    request: Record | None = None
    dom: Record | None = None

    @property
    def method(self) -> str:
        return (self.request.block.partition(b" ")[0].decode("latin-1") if self.request else "") or "GET"

    @property
    def request_headers(self) -> dict[str, str]:
        head = split_http(self.request.block)[0] if self.request else b""
        try:
            return read_fields(BytesIO(head.partition(b"\n")[2]))
        except EOFError:
            return {}

    def members(self) -> tuple[bytes, bytes]:
        """As Egor writes them: the reply with its request, and the DOM."""
        reply, own_id = self.reply, self.reply.fields["warc-record-id"]
        fields = reply.fields_named(_KEPT)
        head, payload = split_http(reply.block) if reply.kind == "response" else (b"", reply.block)
        records, dom = member(reply.kind, fields, head, payload), b""
        shared = [("WARC-Date", reply.fields["warc-date"]), ("WARC-Target-URI", reply.url)]
        if self.request:
            fields = [("WARC-Record-ID", record_id()), *shared, ("WARC-Concurrent-To", own_id)]
            records += member("request", fields, *split_http(self.request.block))
        if self.dom:
            fields = [("WARC-Record-ID", record_id()), *shared, ("WARC-Refers-To", own_id)]
            dom = member("conversion", fields, payload=self.dom.block, content_type=DOM_TYPE)
        return records, dom


def _is_reply(record: Record) -> bool:
    is_note = record.kind == "metadata" and record.block.startswith(b"not-stored: ")
    return is_note or record.kind in ("response", "revisit", "resource")


def exchanges(records: Iterable[Record]) -> Iterator[Exchange | Record]:
    """A record that is no part of an exchange comes alone."""
    held: Exchange | None = None
    request: Record | None = None  # one that waits for its reply
    for record in records:
        if _is_reply(record):
            is_own = request is not None and request.url == record.url
            yield from filter(None, (held, None if is_own else request))
            held, request = Exchange(record, request if is_own else None), None
        elif record.kind == "request" and held and not held.request and held.reply.url == record.url:
            held.request = record
        elif record.kind == "request":
            yield from filter(None, [request])
            request = record
        elif held and record.belongs_to(held.reply) and record.fields.get("content-type") == DOM_TYPE:
            held.dom = record
        else:
            yield record
    yield from filter(None, (held, request))
