"""Where a query goes, and the bytes that ask for it. No I/O."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed, Query

_URL = re.compile(r"(https?)://(?:[^/\\?#]*@)?([^/\\?#]*)([^#]*)", re.IGNORECASE)
_AUTHORITY = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([^\x00-\x20\x7f:\[\]]+))(?::([0-9]{0,5}))?")
_NOT_PRINTABLE = re.compile(r"[^!-~]+")
_TOKEN = re.compile(rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+")  # RFC 9110 5.6.2
_ON_ONE_LINE = bytes.maketrans(b"\r\n\0", b"   ")  # RFC 9110 5.5
_NOT_FORWARDED = frozenset({b"content-length", b"transfer-encoding", b"proxy-authorization"})


class Origin(NamedTuple):
    secure: bool
    host: str  # ASCII; an IPv6 address has no brackets
    port: int

    @property
    def endpoint(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        return self.endpoint.removesuffix(":443" if self.secure else ":80")


def split_url(url: str) -> tuple[Origin, str]:
    """The origin and the request target. Raises ValueError."""
    parts = _URL.match(url)
    if parts is None:
        raise ValueError("not an http or https URL")
    scheme, authority, target = parts.groups()
    # Only what cannot stand in a request line is escaped; a URL in WHATWG form has none of it.
    target = _NOT_PRINTABLE.sub(lambda run: quote(run[0], errors="replace"), target)
    return _origin(scheme, authority), target if target.startswith("/") else "/" + target


@lru_cache(maxsize=4096)
def _origin(scheme: str, authority: str) -> Origin:
    parts = _AUTHORITY.fullmatch(authority if authority.isascii() else _to_ascii(authority))
    if parts is None or int(parts[3] or 0) > 65535:
        raise ValueError("the URL has no valid host and port")
    secure = scheme.lower() == "https"
    return Origin(secure, (parts[1] or parts[2]).lower(), int(parts[3] or (443 if secure else 80)))


def _to_ascii(authority: str) -> str:
    host, colon, port = authority.partition(":")
    return host.encode("idna").decode() + colon + port


@lru_cache(maxsize=64)  # most are the same in every request
def header_line(name: bytes, value: bytes) -> bytes:
    if not _TOKEN.fullmatch(name):
        raise DownloadFailed(Reason.INTERNAL_ERROR, "a header of the request has an invalid name")
    return b"%b: %b\r\n" % (name, value.translate(_ON_ONE_LINE))


def request_head(query: Query, origin: Origin, target: str) -> bytes:
    """Through the blank line. Never holds Proxy-Authorization, which only a proxy may see."""
    method = query.method.encode(errors="replace")
    if not _TOKEN.fullmatch(method):
        raise DownloadFailed(Reason.INTERNAL_ERROR, f"{query.method!a} is not an HTTP method")
    lines = [b"%b %b HTTP/1.1\r\n" % (method, target.encode()), b"Host: %b\r\n" % origin.authority.encode()]
    for name, value in query.headers:
        lower = name.lower()
        if lower == b"host":
            lines[1] = header_line(name, value)
        elif lower not in _NOT_FORWARDED:
            lines.append(header_line(name, value))
    if query.body or method in (b"POST", b"PUT", b"PATCH"):  # RFC 9110 8.6
        lines.append(b"Content-Length: %d\r\n" % len(query.body))
    lines.append(b"\r\n")
    return b"".join(lines)
