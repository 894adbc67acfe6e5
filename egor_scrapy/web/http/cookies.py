"""Cookies, kept by site (registered domain) in bounded memory.

`http.cookiejar` parses and matches them. One jar for the whole crawl would know no public suffixes, have no
bounds, and look through every domain for each request, so a jar only ever sees the cookies of one site.
"""

import json
import re
from collections import OrderedDict
from contextlib import suppress
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.request import Request

from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.web.http.request import split_url

MAX_COOKIE_BYTES = 4096  # name and value, RFC 6265 6.1
MAX_COOKIES_PER_SITE = 180  # as in browsers
MAX_SITE_BYTES = 64 * 1024
MAX_TOTAL_BYTES = 32 * 2**20
MAX_HEADER_BYTES = 8000  # common servers answer 400 to a longer line, and would for the rest of the crawl
_OVERHEAD_BYTES = 550  # what Python's objects add to a cookie

_GIVEN = "given"  # the comment of a cookie that came from the user, and not from a site
_STORED = ("name", "value", "domain", "domain_specified", "path", "secure", "expires", "comment")

_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
# RFC 6265 5.2 ignores an unknown or invalid attribute, where http.cookiejar would lose the whole cookie.
_IGNORED_ATTRIBUTE = re.compile(
    rb"""; (?! \s*+ (?: secure
        | domain \s*+=\s*+ [\w.-]{1,255}
        | path \s*+=\s*+ /[ -:<-~]{0,1024}+
        | max-age \s*+=\s*+ -?\d{1,18}
        | expires \s*+= [^;]{0,20}? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) [^;]{0,40}+
    ) \s*+ (?:;|\Z) ) [^;]*+""",
    re.IGNORECASE | re.VERBOSE,
)


class _BrowserPolicy(DefaultCookiePolicy):
    def __init__(self) -> None:
        super().__init__(strict_ns_domain=self.DomainStrictNonDomain)  # no Domain means this host only

    def set_ok(self, cookie: Cookie, request: Request) -> bool:
        return (
            len(_pair(cookie)) <= MAX_COOKIE_BYTES + 1
            and self.return_ok_secure(cookie, request)
            and len(cookie.domain.lstrip(".")) >= len(_site(request))  # not a public suffix
            and super().set_ok(cookie, request)
        )

    def is_for(self, cookie: Cookie, request: Request) -> bool:
        """`return_ok` would read the system's clock, and leaves out the path."""
        return (
            self.return_ok_secure(cookie, request)
            and (cookie.domain == f".{request.host}" or self.return_ok_domain(cookie, request))  # localhost
            and self.path_return_ok(cookie.path, request)
        )


_POLICY = _BrowserPolicy()


class _SiteJar(CookieJar):
    def __init__(self, cookies: list[Cookie], now: float) -> None:
        super().__init__(_POLICY)
        self._time = int(now)
        for cookie in cookies:
            self.set_cookie(cookie)

    # CookieJar takes no clock. It assigns the system's time to this attribute, and counts expiry from it.
    _now = property(lambda self: self._time, lambda self, system_time: None)


class _SetCookieHeader:
    """As much of a urllib response as a jar reads."""

    def __init__(self, value: bytes) -> None:
        text = _IGNORED_ATTRIBUTE.sub(b"", value).decode("ascii", "surrogateescape")
        self._values = [] if _CONTROL.search(value) else [text]

    def info(self) -> "_SetCookieHeader":
        return self

    def get_all(self, name: str, default: list[str]) -> list[str]:
        return self._values if name == "Set-Cookie" else default


class CookieJars:
    """Times are seconds since the epoch. No method raises. Each `jar` has cookies of its own."""

    def __init__(self, max_sites: int = 10_000) -> None:
        self._max_sites = max_sites
        self._sites: OrderedDict[str, list[Cookie]] = OrderedDict()  # both levels are oldest first
        self._bytes = 0
        self.has_given = False  # whether `holds_given` is worth asking

    def header(self, url: str, now: float, jar: str = "") -> bytes | None:
        """The value of the Cookie header for a request to `url`."""
        if not (self._sites and (request := _request(url))):
            return None
        if (site := _site(request, jar)) not in self._sites:
            return None
        self._sites.move_to_end(site)
        chosen, room = [], MAX_HEADER_BYTES
        for cookie in reversed(self._sites[site]):
            size = len(_pair(cookie)) + 2
            if size <= room and not cookie.is_expired(int(now)) and _POLICY.is_for(cookie, request):
                chosen.append(cookie)
                room -= size
        chosen.reverse()
        chosen.sort(key=lambda cookie: -len(cookie.path))  # RFC 6265 5.4: longest path first, then oldest
        return "; ".join(map(_pair, chosen)).encode("ascii", "surrogateescape") or None

    def holds_given(self, url: str, jar: str) -> bool:
        return any(cookie.comment == _GIVEN for cookie in self._sites.get(site_key(url, jar), ()))

    def keep(
        self, url: str, set_cookies: list[bytes], now: float, jar: str = "", *, given: bool = False
    ) -> bool:
        """Returns whether a cookie was added, removed or given another value. A new expiry is no change."""
        if not set_cookies or not (request := _request(url)):
            return False
        site = _site(request, jar)
        old = [cookie for cookie in self._remove(site) if not cookie.is_expired(int(now))]
        before = _values(old)
        site_jar = _SiteJar(old, now)
        for value in set_cookies[-2 * MAX_COOKIES_PER_SITE :]:  # one by one, so that a later one wins
            response: Any = _SetCookieHeader(value)
            site_jar.extract_cookies(response, request)
        ages = {key: age for age, key in enumerate(before)}
        cookies = sorted(site_jar, key=lambda cookie: ages.get(_key(cookie), len(ages)))
        if self.has_given and not given:
            cookies = _without_rotated(cookies, old)
        for cookie in set(cookies).difference(old) if given else ():
            cookie.comment, self.has_given = _GIVEN, True
        self._store(site, cookies)
        return _values(cookies) != before

    def dump(self, site: str) -> str:
        """The cookies of a `site_key`, as JSON."""
        return json.dumps([[getattr(each, name) for name in _STORED] for each in self._sites.get(site, ())])

    def load(self, site: str, dumped: str) -> None:
        """In the place of those that the site has."""
        self._remove(site)
        self.has_given |= f'"{_GIVEN}"' in dumped
        with suppress(ValueError, TypeError):
            self._store(site, [_cookie(dict(zip(_STORED, row, strict=True))) for row in json.loads(dumped)])

    def _remove(self, site: str) -> list[Cookie]:
        cookies = self._sites.pop(site, [])
        self._bytes -= sum(map(_size, cookies))
        return cookies

    def _store(self, site: str, cookies: list[Cookie]) -> None:
        size = sum(map(_size, cookies))
        while len(cookies) > MAX_COOKIES_PER_SITE or size > MAX_SITE_BYTES + len(cookies) * _OVERHEAD_BYTES:
            size -= _size(cookies.pop(0))
        if cookies:
            self._sites[site] = cookies
            self._bytes += size
        while len(self._sites) > self._max_sites or self._bytes > MAX_TOTAL_BYTES:
            self._bytes -= sum(map(_size, self._sites.popitem(last=False)[1]))


def _without_rotated(cookies: list[Cookie], old: list[Cookie]) -> list[Cookie]:
    """Exports often get wrong whether a cookie is for subdomains, so a site's own replaces either kind."""
    new = {(each.domain.lstrip("."), each.path, each.name) for each in set(cookies).difference(old)}
    return [
        each
        for each in cookies
        if each.comment != _GIVEN or (each.domain.lstrip("."), each.path, each.name) not in new
    ]


def _request(url: str) -> Request | None:
    try:
        origin, target = split_url(url)
        host = f"[{origin.host}]" if ":" in origin.host else origin.host.removesuffix(".")
        return Request(f"{'https' if origin.secure else 'http'}://{host}{target}")
    except ValueError:
        return None


def _site(request: Request, jar: str = "") -> str:
    site = registered_domain(request.host)
    return f"{site} {jar}" if jar else site


def site_key(url: str, jar: str) -> str:
    return _site(request, jar) if (request := _request(url)) else ""


def _cookie(stored: dict[str, Any]) -> Cookie:
    unused: dict[str, Any] = dict.fromkeys(("port", "port_specified", "domain_initial_dot", "comment_url"))
    return Cookie(version=0, path_specified=True, discard=False, rest={}, **unused, **stored)


def _pair(cookie: Cookie) -> str:
    return cookie.name if cookie.value is None else f"{cookie.name}={cookie.value}"


def _key(cookie: Cookie) -> tuple[str, str, str]:
    return cookie.domain, cookie.path, cookie.name


def _values(cookies: list[Cookie]) -> dict[tuple[str, str, str], str | None]:
    return {_key(cookie): cookie.value for cookie in cookies}


def _size(cookie: Cookie) -> int:
    return len(_pair(cookie)) + len(cookie.domain) + len(cookie.path) + _OVERHEAD_BYTES
