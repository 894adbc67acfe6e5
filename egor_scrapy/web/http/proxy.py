"""What is said to an HTTP proxy. No I/O, and no message here shows its credentials."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed, Query
from egor_scrapy.web.http.request import Origin, header_line, split_url


@dataclass(frozen=True, slots=True)
class Proxy:
    origin: Origin
    authorization: bytes = field(repr=False)  # a whole header line, or empty

    def authorize(self, head: bytes) -> bytes:
        """`head` with the credentials as its last header."""
        return head[:-2] + self.authorization + b"\r\n"

    def tunnel_request(self, origin: Origin) -> bytes:
        """RFC 9110 9.3.6."""
        endpoint = origin.endpoint.encode()
        return self.authorize(b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n\r\n" % (endpoint, endpoint))

    def failure(self, detail: str) -> DownloadFailed:
        return DownloadFailed(Reason.PROXY, f"proxy {self.origin.endpoint}: {detail}")

    def refusal(self, status: int) -> DownloadFailed:
        if status != 407:
            return self.failure(f"it answered {status} when asked for a tunnel")
        if self.authorization:
            return self.failure("it refused the user name and password (407)")
        return self.failure("it wants a user name and password (407)")


def proxy_of(query: Query) -> Proxy | None:
    if not query.proxy:
        return None
    proxy = _parse(query.proxy)
    # Scrapy's proxy middleware moves the credentials from the URL into this header.
    for name, value in query.headers:
        if name.lower() == b"proxy-authorization":
            return Proxy(proxy.origin, header_line(name, value))
    return proxy


@lru_cache(maxsize=256)
def _parse(url: str) -> Proxy:
    scheme, _, rest = url.partition("://") if "://" in url else ("http", "", url)
    # Split at the last "@", since people do not escape the "/", "#" or "@" in a password.
    credentials, _, place = rest.rpartition("@")
    try:
        origin, _ = split_url(f"{scheme}://{place}")
    except ValueError:
        raise DownloadFailed(
            Reason.PROXY, "the proxy must be http://HOST:PORT or https://HOST:PORT"
        ) from None
    if not credentials:
        return Proxy(origin, b"")
    user, _, password = credentials.partition(":")
    basic = b64encode(unquote_to_bytes(f"{user}:{password}"))  # RFC 7617
    return Proxy(origin, header_line(b"Proxy-Authorization", b"Basic " + basic))
