"""What goes into the HTTP client and what comes out."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from egor_scrapy.rules.content_types import Wanted
from egor_scrapy.rules.outcomes import Reason

HeaderMap = dict[bytes, list[bytes]]  # names in lower case, values in the order sent

IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})  # RFC 9110 9.2.2


class ReplyWatcher(Protocol):
    """It is told of a reply as that arrives. Each method returns whether to read on."""

    certificate: bytes | None  # the server's, as DER

    def on_head(self, headers: HeaderMap, length: int | None) -> bool: ...
    def on_bytes(self, data: bytes) -> bool: ...


@dataclass(slots=True)
class Query:
    url: str  # sent as it is, never quoted again
    headers: Sequence[tuple[bytes, bytes]]  # the client adds Host and Content-Length
    addresses: Sequence[str]  # already judged; tried in order. Unused with a proxy
    timeout: float  # for everything from connecting to the last byte
    max_size: int  # of the body, both as sent and unpacked; 0 is no limit
    method: str = "GET"
    body: bytes = b""
    proxy: str | None = None
    wants_body: Callable[[int, HeaderMap], Wanted] | None = None  # asked with the status and headers
    has_secrets: bool = False  # among its headers, which must then not be recorded as they are
    watcher: ReplyWatcher | None = None


@dataclass(slots=True)
class Reply:
    request_head: bytes  # as sent, through the blank line, less any Proxy-Authorization
    head: bytes  # status line and headers as received, through the blank line
    status: int
    headers: HeaderMap
    payload: bytes  # chunking undone, content encoding kept
    body: bytes  # content encoding undone too
    chunked: bool
    address: str  # of the peer; empty through a proxy
    latency: float  # seconds from sending the request to the end of the head
    truncated: Literal["", "length"] = ""  # the body was cut
    skipped: bool = False  # `wants_body` said no, so payload and body are empty
    payload_is_whole: bool = False  # with `truncated`: the limit was only passed in unpacking


# The judged addresses, and the proxy, for a URL that a query turns out to need. Raises DownloadFailed.
Router = Callable[[str, Query], Awaitable[tuple[Sequence[str], str | None]]]


class DownloadFailed(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.was_sent = False  # the request left, so the server may have acted on it
        self.had_head = False  # it was the body that failed to come


class DownloadStopped(DownloadFailed):
    """We ended it ourselves, so it says nothing of the server."""

    def __init__(self) -> None:
        super().__init__(Reason.CONNECTION_LOST, "the download was stopped")
