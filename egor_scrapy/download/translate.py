"""How a Scrapy Request carries its Ticket, and Scrapy's terms turned into the fetcher's."""

from functools import lru_cache
from ipaddress import ip_address

from scrapy import Request
from scrapy.http import HtmlResponse, Response
from scrapy.responsetypes import responsetypes

from egor_scrapy.fetcher.parse import PageParser
from egor_scrapy.fetcher.query import RequestParts
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.rules.content_types import HTML_TYPES, media_type
from egor_scrapy.run.saved_requests import TICKET, cookies_of, jar_of
from egor_scrapy.scrapy_internals import response_headers
from egor_scrapy.web.http.messages import HeaderMap, Reply
from egor_scrapy.web.pages.links import Page

_address = lru_cache(maxsize=4096)(ip_address)


def ticket_of(request: Request | None) -> Ticket | None:
    """The ticket of a request that the scheduler released. A copy of its meta has none."""
    ticket: Ticket | None = request.meta.get(TICKET) if request is not None else None
    return ticket if ticket is not None and ticket.request is request else None


def _set_cookies(request: Request) -> list[bytes]:
    lines = []
    for cookie in cookies_of(request):
        parts = [f"{cookie['name']}={cookie['value']}"]
        parts += [f"{name}={cookie[name]}" for name in ("domain", "path") if name in cookie]
        parts += ["secure"] * bool(cookie.get("secure", request.url.startswith("https:")))
        lines.append("; ".join(parts).encode(errors="replace"))
    return lines


def parts_of(request: Request) -> RequestParts:
    """A header that is set to None has no value, and so takes the default one away."""
    meta = request.meta
    headers = [(name, value) for name, values in request.headers.items() for value in values or [b""]]
    return RequestParts(
        request.method,
        headers,
        request.body,
        jar=jar_of(request) if "cookiejar" in meta else "",
        cookies=_set_cookies(request) if request.cookies else (),
        uses_jar=not meta.get("dont_merge_cookies"),
        timeout=meta.get("download_timeout"),
        max_size=meta.get("download_maxsize"),
        proxy=(meta["proxy"] or "") if "proxy" in meta else None,
    )


def headers_of(response: Response, reply: Reply | None = None) -> HeaderMap:
    """`reply` saves a copy, unless a middleware has put another response in its place."""
    if reply is not None and reply.body is response.body and reply.status == response.status:
        return reply.headers
    return {name.lower(): values for name, values in response.headers.items()}


@lru_cache(maxsize=256)
def _response_class(media: str) -> type[Response]:
    return HtmlResponse if not media or media in HTML_TYPES else responsetypes.from_mimetype(media)


def response_of(request: Request, url: str, reply: Reply, kind: type[Response] | None = None) -> Response:
    response = (kind or _response_class(media_type(reply.headers)[:100]))(
        url,
        status=reply.status,
        body=reply.body,
        request=request,
        ip_address=_address(reply.address) if reply.address else None,
    )
    response.headers = response_headers(reply.headers)
    if b"content-encoding" in reply.headers:  # the body is unpacked
        del response.headers[b"content-encoding"]
    if reply.truncated:
        response.flags.append("truncated")
    return response


def spider_response_of(request: Request, url: str, reply: Reply, certificate: bytes | None) -> Response:
    """For another project's spider: of the class that Scrapy would choose, and with all its attributes."""
    headers = response_headers(reply.headers)
    headers.pop(b"Content-Encoding", None)
    kind = responsetypes.from_args(headers=headers, url=url, body=reply.body)
    response = response_of(request, url, reply, kind)
    response.protocol = reply.head[:8].decode("latin-1")
    response.certificate = _certificate(certificate) if certificate else None
    return response


@lru_cache(maxsize=256)
def _certificate(der: bytes) -> object:
    from twisted.internet.ssl import Certificate  # slow to import

    return Certificate.load(der)


def page_of(ticket: Ticket, response: Response, parser: PageParser) -> Page:
    return parser.parse(
        ticket, response.url, response.status, headers_of(response, ticket.reply), response.body
    )
