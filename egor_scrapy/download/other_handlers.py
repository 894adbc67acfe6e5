"""A query put to a download handler that is not Egor's, in the terms that Scrapy's handlers know."""

from collections.abc import Iterator
from contextlib import contextmanager

from scrapy import Request
from scrapy.http import Headers, Response

from egor_scrapy.download.translate import headers_of, response_of
from egor_scrapy.fetcher.visit import rebuilt_reply
from egor_scrapy.web.http.messages import Query, Reply
from egor_scrapy.web.http.proxy import proxy_of


@contextmanager
def written_into(request: Request, query: Query) -> Iterator[None]:
    """The request is changed only for the download, so that a retry of it is built afresh.

    It is not copied, as handlers leave things in its meta.
    """
    headers = Headers([(name, value) for name, value in query.headers if name != b"Proxy-Authorization"])
    given: dict[str, object] = {"download_timeout": query.timeout or 365 * 86400.0, "proxy": None}
    if proxy := proxy_of(query):
        given["proxy"] = f"{'https' if proxy.origin.secure else 'http'}://{proxy.origin.endpoint}"
        if proxy.authorization:
            headers[b"Proxy-Authorization"] = proxy.authorization.partition(b":")[2].strip()
    old_headers, request.headers = request.headers, headers
    old_meta = {name: request.meta[name] for name in given if name in request.meta}
    request.meta.update(given)
    try:
        yield
    finally:
        request.headers = old_headers
        for name in given:
            request.meta.pop(name, None)
        request.meta.update(old_meta)


def reply_from(response: Response, request: Request, query: Query) -> tuple[Reply, Response]:
    """And the response as our own handler would have given it: unpacked, and within the limits."""
    address = "" if query.proxy else str(response.ip_address or "")
    reply = rebuilt_reply(response.status, headers_of(response), response.body, address=address, query=query)
    reply.latency = request.meta.get("download_latency", 0.0)
    if reply.body != response.body:
        flags, response = response.flags, response_of(request, response.url, reply)
        response.flags += flags
    return reply, response
