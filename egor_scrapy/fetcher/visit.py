"""Filling in a Visit from any reply, or from the lack of one."""

from egor_scrapy.errors import printable
from egor_scrapy.fetcher.ticket import NotRequested, Ticket
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.content_types import START_BYTES, media_type
from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.http.compression import decode, decode_reply
from egor_scrapy.web.http.messages import IDEMPOTENT, DownloadFailed, HeaderMap, Query, Reply

_PERMANENT = (Reason.CERTIFICATE, Reason.INTERNAL_ERROR, Reason.TRUNCATED)


def note_reply(ticket: Ticket, reply: Reply) -> None:
    ticket.reply, visit = reply, ticket.visit
    visit.note_status(reply.status)
    visit.size, visit.address = len(reply.head) + len(reply.payload), reply.address
    visit.type = media_type(reply.headers)[:100]
    if reply.skipped:
        visit.state, visit.reason, visit.detail = State.REFUSED, Reason.CONTENT_TYPE, visit.type
    elif reply.truncated and visit.state is State.FETCHED:
        visit.reason = Reason.TRUNCATED


def note_made_reply(ticket: Ticket, status: int, headers: HeaderMap, body: bytes, address: str = "") -> None:
    """For one that a cache or a middleware has made, whose bytes do not count as received."""
    received = ticket.visit.size
    note_reply(ticket, rebuilt_reply(status, headers, body, address=address))
    ticket.visit.size = received


def note_robots_redirect(ticket: Ticket, headers: HeaderMap) -> None:
    if 300 <= ticket.visit.status < 400 and (location := headers.get(b"location")):
        ticket.visit.redirect = normalize(header_url(location[-1]), ticket.url) or ""


def note_error(visit: Visit, error: BaseException) -> None:
    visit.retryable = False
    if isinstance(error, DownloadFailed):
        visit.state, visit.reason, detail = State.FAILED, error.reason, error.detail
        visit.retryable = error.reason not in _PERMANENT
    elif isinstance(error, NotRequested):
        visit.state, visit.reason, detail = error.verdict.state, error.verdict.reason, error.verdict.detail
    else:
        visit.state, visit.reason, detail = State.FAILED, Reason.INTERNAL_ERROR, repr(error)
    visit.detail = printable(detail[:300])


def note_if_unconfirmed(visit: Visit, method: str, error: BaseException) -> bool:
    """RFC 9110 9.2.2: a request that is not idempotent, and may have arrived, is never sent again."""
    if method in IDEMPOTENT or not (isinstance(error, DownloadFailed) and error.was_sent):
        return False
    visit.reason, visit.retryable = Reason.UNCONFIRMED, False
    visit.detail += f". The server may have acted on the {printable(method)}, so it is not sent again"
    return True


def rebuilt_reply(
    status: int, headers: HeaderMap, payload: bytes, *, address: str = "", query: Query | None = None
) -> Reply:
    """For a reply that did not come through our client, and so has no head as it was sent.

    With a `query` it is another client's answer to that, and is unpacked, cut and filtered as ours would
    be. With none it is from a cache or a middleware, and is taken to be unpacked.
    """
    body, cut, skipped = payload, False, False
    wanted = query.wants_body(status, headers) if query is not None and query.wants_body else True
    if not (wanted(decode(payload, headers, START_BYTES)[0]) if callable(wanted) else wanted):
        body, skipped = b"", True
    elif query is not None:
        body, cut = decode_reply(status, headers, payload, query.max_size)
    headers = {n: v for n, v in headers.items() if n not in (b"content-encoding", b"transfer-encoding")}
    headers[b"content-length"] = [b"%d" % len(body)]
    lines = [name.title() + b": " + b" ".join(v.splitlines()) for name, each in headers.items() for v in each]
    head = b"\r\n".join([b"HTTP/1.1 %d " % status, *lines, b"", b""])
    return Reply(
        b"", head, status, headers, body, body, False, address, 0.0, "length" if cut else "", skipped
    )
