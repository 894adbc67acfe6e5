"""The head of a reply, read as leniently as browsers read it. No I/O."""

import re
from dataclasses import dataclass

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed, HeaderMap

MAX_HEAD = 256 * 1024  # as in Chrome
MAX_JUNK = 1024  # before the status line

_START = re.compile(rb"HTTP(?:/[0-9]|[ \t]+[0-9])", re.IGNORECASE)
_STATUS_LINE = re.compile(rb"HTTP(?:/([0-9.]+))?[ \t]*([0-9]*)", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")


@dataclass(slots=True)
class Head:
    raw: bytes  # from "HTTP" through the blank line
    status: int
    headers: HeaderMap
    is_http_1_1: bool  # HTTP/1.1 or later

    def tokens(self, name: bytes) -> list[bytes]:
        return tokens(self.headers, name)

    def is_redirect(self) -> bool:
        return 300 <= self.status < 400 and b"location" in self.headers

    def keeps_alive(self) -> bool:
        """RFC 9112 9.3."""
        options = self.tokens(b"connection") + self.tokens(b"proxy-connection")
        return b"close" not in options and (self.is_http_1_1 or b"keep-alive" in options)

    def stated_length(self) -> int | None:
        """RFC 9112 6.3. Browsers ignore a length that is no number, and refuse two that differ."""
        lengths = {int(word) for word in self.tokens(b"content-length") if word.isdigit() and len(word) < 20}
        if len(lengths) > 1:
            raise DownloadFailed(Reason.BAD_REPLY, "the reply states two different lengths")
        return lengths.pop() if lengths else None


def tokens(headers: HeaderMap, name: bytes) -> list[bytes]:
    """The members of a header that is a list (RFC 9110 5.6.1), in lower case."""
    values = headers.get(name)
    if not values:
        return []
    if len(values) == 1 and b"," not in values[0]:
        return [values[0].strip().lower()]
    return [word.strip() for word in b",".join(values).lower().split(b",")]


class HeadReader:
    """Collects bytes until they hold one head."""

    __slots__ = ("_buffer", "_junk", "_searched")

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._junk: bytes | None = None  # what came before the status line, once that is found
        self._searched = 0

    def feed(self, data: bytes) -> tuple[Head, bytes] | None:
        """The head and the bytes after it, or None while it is not whole."""
        buffer = self._buffer
        buffer += data
        if self._junk is None:
            start = _START.search(buffer, 0, MAX_JUNK)
            if start is None:
                if len(buffer) >= MAX_JUNK:
                    raise self._not_http()
                return None
            self._junk = bytes(buffer[: start.start()])
            del buffer[: start.start()]
        blank = _BLANK_LINE.search(buffer, self._searched, MAX_HEAD)
        if blank is None:
            if len(buffer) >= MAX_HEAD:
                raise DownloadFailed(Reason.BAD_REPLY, f"the headers are over {MAX_HEAD // 1024} KiB")
            self._searched = max(0, len(buffer) - 2)
            return None
        return self._parse(bytes(buffer[: blank.end()])), bytes(buffer[blank.end() :])

    def end(self) -> Head:
        """The server has closed the connection before any blank line."""
        if not_http_failure := self.not_http_failure():
            raise not_http_failure
        if self._junk is None:
            raise DownloadFailed(Reason.CONNECTION_LOST, "the server closed the connection with no reply")
        # Hand-written redirects and error pages often leave out the blank line. For any
        # other status this cannot be told from a page that was lost.
        if self._buffer.endswith(b"\n"):
            head = self._parse(bytes(self._buffer) + b"\r\n")
            if head.status >= 400 or head.is_redirect():
                return head
        raise DownloadFailed(Reason.CONNECTION_LOST, "the connection closed inside the headers")

    def not_http_failure(self) -> DownloadFailed | None:
        """A failure if all that has come so far is something other than HTTP."""
        if self._junk is None and not b"HTTP/".startswith(self._buffer.strip().upper()):
            return self._not_http()
        return None

    def _not_http(self) -> DownloadFailed:
        # Little is shown, as a server that echoes could be sending the request's credentials back.
        sample = bytes(self._buffer[:24]).partition(b"\n")[0].strip().decode("latin-1")
        return DownloadFailed(Reason.BAD_REPLY, f"the reply is not HTTP: it starts with {sample!a}")

    def _parse(self, raw: bytes) -> Head:
        first, *lines = raw.splitlines()
        status_line = _STATUS_LINE.match(first)
        assert status_line is not None
        version, code = status_line.groups()
        if not code and not (self._junk or b"").strip():
            code = b"200"  # what Chrome and Firefox assume
        if len(code) != 3 or code < b"100":
            raise DownloadFailed(Reason.BAD_REPLY, "the reply has no valid status code")
        return Head(raw, int(code), _parse_fields(lines), is_http_1_1=(version or b"") >= b"1.1")


def _parse_fields(lines: list[bytes]) -> HeaderMap:
    headers: HeaderMap = {}
    values: list[bytes] | None = None
    for line in lines:
        if values and line.startswith((b" ", b"\t")):  # RFC 9112 5.2: a folded line
            values[-1] = (values[-1] + b" " + line.replace(b"\0", b" ").strip()).strip()
            continue
        name, colon, value = line.partition(b":")
        if colon and (name := name.strip().lower()):
            values = headers.setdefault(name, [])
            values.append(value.replace(b"\0", b" ").strip())  # RFC 9110 5.5
        else:
            values = None
    return headers
