"""Builds the whole request, above any download handler: who is asking, cookies, validators, limits, proxy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from egor_scrapy.fetcher.identity import Header, Identity, holds_secrets
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.content_types import Types, Wanted, wants_head
from egor_scrapy.rules.robots import ROBOTS_MAX_BYTES
from egor_scrapy.rules.urls import host_of, origin_of
from egor_scrapy.web.http.cookies import CookieJars
from egor_scrapy.web.http.messages import HeaderMap, Query, Reply
from egor_scrapy.web.http.secret_headers import without_secrets
from egor_scrapy.web.pages import sitemaps


@dataclass(frozen=True, slots=True)
class RequestParts:
    """What a spider or a middleware has asked for, beyond the URL. None stands for the crawl's setting."""

    method: str = "GET"
    headers: Sequence[Header] = ()
    body: bytes = b""
    uses_jar: bool = True
    timeout: float | None = None
    max_size: int | None = None
    proxy: str | None = None  # "" for none
    jar: str = ""
    cookies: Sequence[bytes] = ()  # for the jar, as Set-Cookie would give them


def _wants_body(url: str, types: Types, status: int, headers: HeaderMap) -> Wanted:
    return not 200 <= status < 300 or wants_head(url, headers, types)


def _first_of_each_name(cookies: bytes) -> bytes:
    pairs: dict[bytes, bytes] = {}
    for pair in cookies.split(b"; "):
        pairs.setdefault(pair.partition(b"=")[0], pair)
    return b"; ".join(pairs.values())


def _without_names_of(cookies: bytes, newer: bytes) -> bytes:
    names = {pair.partition(b"=")[0] for pair in newer.split(b"; ")}
    pairs = map(bytes.strip, cookies.split(b";"))
    return b"; ".join(pair for pair in pairs if pair and pair.partition(b"=")[0] not in names)


def _with_all_values(last: dict[bytes, bytes], given: Sequence[Header]) -> Iterator[Header]:
    """Each value of a Request's header gets a line. Its cookies have been joined."""
    for name, value in last.items():
        own = [header for header in given if header[0] == name != b"Cookie"]
        yield from own or [(name, value)]


class QueryBuilder:
    def __init__(
        self, identity: Identity, jars: CookieJars | None, *, types: Types, timeout: float, max_size: int
    ) -> None:
        self.identity, self._jars = identity, jars
        self._types, self._timeout, self._max_size = types, timeout, max_size

    def build(self, turn: Ticket, owner: Ticket, parts: RequestParts) -> Query:
        """`owner` is the ticket that the reply is for. It is `turn`, unless its own turn has passed."""
        max_size = self._max_size if parts.max_size is None else parts.max_size
        wants: Callable[[int, HeaderMap], Wanted] | None = None
        if owner.kind is Kind.ROBOTS:
            max_size = ROBOTS_MAX_BYTES + 1024  # whatever the limit for pages (RFC 9309 2.5)
        elif owner.task.role is Role.SITEMAP:
            max_size = sitemaps.MAX_BYTES
        elif owner.kind is Kind.PAGE and not (
            owner.task.role or (owner.task.request and owner.task.url != owner.url)
        ):
            # A reply that may be a sitemap is read whole, as only its body can tell.
            wants = partial(_wants_body, turn.url, self._types)
        headers, has_secrets = self._headers(turn, owner, parts)
        return Query(
            turn.url,
            headers,
            turn.addresses,
            self._timeout if parts.timeout is None else parts.timeout,
            max_size,
            parts.method,
            parts.body,
            turn.proxy if parts.proxy is None else parts.proxy or None,
            wants,
            has_secrets,
        )

    def _headers(self, turn: Ticket, owner: Ticket, parts: RequestParts) -> tuple[list[Header], bool]:
        """And whether any is a secret. Cookies that a site has set are not: its reply holds them too."""
        extra = self.identity.secrets_for(turn.url, turn.host, is_seed_host=turn.task.is_seed_host)
        if owner.task.etag and owner.url == turn.url:
            extra.append((b"If-None-Match", owner.task.etag.encode("latin-1")))
        if owner.task.modified and owner.url == turn.url:
            extra.append((b"If-Modified-Since", owner.task.modified.encode("latin-1")))
        if (
            owner.task.referer
            and self.identity.sends_referer
            and owner.url == owner.task.url  # a spider's own Request brings its own
            and origin_of(turn.url) == origin_of(owner.url)  # it may be another spelling
        ):
            extra.append((b"Referer", owner.task.referer.encode()))
        given = [header for header in extra if header[0] == b"Cookie"]
        extra += parts.headers
        kept, is_given = None, False
        if self._jars is not None and parts.uses_jar:
            if parts.cookies:
                self._jars.keep(turn.url, list(parts.cookies), turn.sent_at, parts.jar, given=True)
            if kept := self._jars.header(turn.url, turn.sent_at, parts.jar):
                owner.cookies_sent = kept
                is_given = self._jars.has_given and self._jars.holds_given(turn.url, parts.jar)
        if not extra:
            return [*self.identity.public, (b"Cookie", kept)] if kept else self.identity.public, is_given
        if given and kept:
            extra[extra.index(given[0])] = b"Cookie", _without_names_of(given[0][1], kept)
        cookies = b"; ".join(filter(None, [*(value for name, value in extra if name == b"Cookie"), kept]))
        if (
            owner.task.file is not None and cookies
        ):  # the browser has some of the jar's, and may have changed them
            cookies = _first_of_each_name(cookies)
        last = dict([*self.identity.public, *extra, (b"Cookie", cookies)])
        headers = _with_all_values(last, parts.headers) if parts.headers else last.items()
        return [(name, value) for name, value in headers if value], is_given or holds_secrets(extra)

    def secrets_for(self, url: str, *, is_seed_host: bool) -> set[Header]:
        """The user's credentials that a request for the URL is sent with."""
        return set(self.identity.secrets_for(url, host_of(url), is_seed_host=is_seed_host))

    def keep_cookies(self, url: str, values: list[bytes], now: float) -> None:
        """Those that a page's scripts have set."""
        if self._jars is not None and values:
            self._jars.keep(url, values, now)

    def take_reply(self, query: Query, parts: RequestParts, reply: Reply, now: float) -> bool:
        """Keep its cookies, and take secrets out of its record. Returns whether it set a cookie."""
        if query.has_secrets:
            reply.request_head = without_secrets(reply.request_head)
        if self._jars is not None and parts.uses_jar and (values := reply.headers.get(b"set-cookie")):
            return self._jars.keep(query.url, values, now, parts.jar)
        return False
