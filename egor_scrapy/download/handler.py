"""Scrapy's download handler for http and https, on Egor's client."""

import time
from collections.abc import Callable
from functools import lru_cache, partial
from ipaddress import ip_address

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.responsetypes import responsetypes

from egor_scrapy.fetcher.identity import Header, Identity, holds_secrets, without_secrets
from egor_scrapy.fetcher.ticket import TURN, Ticket
from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.content_types import HTML_TYPES, Types, media_type, wants_reply
from egor_scrapy.rules.robots import ROBOTS_MAX_BYTES
from egor_scrapy.run.run import run_of
from egor_scrapy.web.http.cookies import CookieJars
from egor_scrapy.web.http.messages import HeaderMap, Query, Reply
from egor_scrapy.web.pages import sitemaps

_address = lru_cache(maxsize=4096)(ip_address)


@lru_cache(maxsize=256)
def _response_class(media: str) -> type[Response]:
    return HtmlResponse if not media or media in HTML_TYPES else responsetypes.from_mimetype(media)


def _wants_body(url: str, types: Types, status: int, headers: HeaderMap) -> bool:
    return not 200 <= status < 300 or wants_reply(url, headers, types)


def _own_cookies(request: Request) -> bytes:
    given = request.cookies
    pairs = given.items() if isinstance(given, dict) else [(each["name"], each["value"]) for each in given]
    return b"; ".join(
        b"=".join(p if isinstance(p, bytes) else str(p).encode() for p in pair) for pair in pairs
    )


class HttpHandler(BaseDownloadHandler):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        run, settings = run_of(crawler), crawler.settings
        self._client, self._types = run.client, run.options.types
        self._timeout, self._max_size = run.config["DOWNLOAD_TIMEOUT"], run.config["DOWNLOAD_MAXSIZE"]
        self._cookies = run.cookies if run.config["COOKIES_ENABLED"] else None
        user, password = settings["HTTPAUTH_USER"], settings["HTTPAUTH_PASS"]
        self._identity = Identity(
            headers={"User-Agent": settings["USER_AGENT"]} | settings.getdict("DEFAULT_REQUEST_HEADERS"),
            login=(user, password) if user or password else None,
            login_domain=settings["HTTPAUTH_DOMAIN"] or "",
            seed_logins=run.seed_logins,
        )

    async def download_request(self, request: Request) -> Response:
        meta = request.meta
        turn: Ticket = meta[TURN]
        cookies: CookieJars | None = None if meta.get("dont_merge_cookies") else self._cookies
        headers, has_secrets = self._headers(request, turn, cookies)
        max_size: int = meta.get("download_maxsize", self._max_size)
        wants: Callable[[int, HeaderMap], bool] | None = None
        if turn.kind is Kind.ROBOTS:
            max_size = ROBOTS_MAX_BYTES + 1024  # whatever the limit for pages (RFC 9309 2.5)
        elif turn.task.role is Role.SITEMAP:
            max_size = sitemaps.MAX_BYTES
        elif turn.task.role:
            pass  # only its body can tell whether it is a sitemap
        elif turn.kind is Kind.PAGE and not turn.task.request:
            wants = partial(_wants_body, turn.url, self._types)
        timeout, proxy = meta.get("download_timeout", self._timeout), meta.get("proxy", turn.proxy)
        reply = turn.reply = await self._client.fetch(
            Query(
                turn.url,
                headers,
                turn.addresses,
                timeout,
                max_size,
                request.method,
                request.body,
                proxy,
                wants,
            )
        )
        if has_secrets:
            reply.request_head = without_secrets(reply.request_head)
        if cookies is not None and (values := reply.headers.get(b"set-cookie")):
            turn.visit.set_cookie = cookies.keep(turn.url, values, time.time())
        meta["download_latency"] = reply.latency
        return _response(request, turn, reply)

    def _headers(self, request: Request, turn: Ticket, jars: CookieJars | None) -> tuple[list[Header], bool]:
        extra = self._identity.secrets_for(turn.url, turn.host, is_seed_host=turn.task.is_seed_host)
        if turn.task.etag:
            extra.append((b"If-None-Match", turn.task.etag.encode("latin-1")))
        if turn.task.modified:
            extra.append((b"If-Modified-Since", turn.task.modified.encode("latin-1")))
        if request.headers:
            extra += [(name, value) for name, values in request.headers.items() for value in values]
        if request.cookies:
            extra.append((b"Cookie", _own_cookies(request)))
        kept = jars.header(turn.url, time.time()) if jars is not None else None
        if not extra:
            return [*self._identity.public, (b"Cookie", kept)] if kept else self._identity.public, False
        cookies = b"; ".join(filter(None, [*(value for name, value in extra if name == b"Cookie"), kept]))
        headers = dict([*self._identity.public, *extra, (b"Cookie", cookies)])
        return [(name, value) for name, value in headers.items() if value], holds_secrets(extra)


def _response(request: Request, turn: Ticket, reply: Reply) -> Response:
    turn.visit.type = media_type(reply.headers)[:100]
    headers = reply.headers
    if b"content-encoding" in headers:  # the body is unpacked
        headers = {name: values for name, values in headers.items() if name != b"content-encoding"}
    return _response_class(turn.visit.type)(
        turn.url,
        status=reply.status,
        headers=headers,
        body=reply.body,
        request=request,
        ip_address=_address(reply.address) if reply.address else None,
    )
