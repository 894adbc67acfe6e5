"""Cookies, kept by site (registered domain) in bounded memory.

The standard library's jar follows the older Netscape rules: it knows no public suffixes,
sends host-only cookies to subdomains by default, has no bounds, and looks through every
domain for each request.
"""

from collections import OrderedDict

from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.web.http.request import split_url
from egor_scrapy.web.http.setcookie import Cookie, parse_cookie

MAX_COOKIES_PER_SITE = 180  # as in browsers
MAX_SITE_BYTES = 64 * 1024
MAX_TOTAL_BYTES = 32 * 2**20
MAX_HEADER_BYTES = 8000  # common servers answer 400 to a longer line, and would for the rest of the crawl
_OVERHEAD_BYTES = 350  # what Python's objects add to a cookie

_Jar = dict[tuple[bytes, str, str, bool], Cookie]  # oldest first


class CookieJars:
    """Times are seconds since the epoch. No method raises."""

    def __init__(self, max_sites: int = 10_000) -> None:
        self._max_sites = max_sites
        self._jars: OrderedDict[str, _Jar] = OrderedDict()  # least recently used first
        self._bytes = 0

    def header(self, url: str, now: float) -> bytes | None:
        """The value of the Cookie header for a request to `url`."""
        if not self._jars or (place := _place(url)) is None:
            return None
        host, path, secure = place
        site = registered_domain(host)
        if (jar := self._jars.get(site)) is None:
            return None
        self._jars.move_to_end(site)
        chosen = []
        room = MAX_HEADER_BYTES
        for cookie in reversed(jar.values()):
            size = len(cookie.name) + len(cookie.value) + 3
            if cookie.expires > now and size <= room and cookie.goes_to(host, path, secure=secure):
                chosen.append(cookie)
                room -= size
        chosen.reverse()
        chosen.sort(key=lambda cookie: -len(cookie.path))  # RFC 6265 5.4: longest path first, then oldest
        return b"; ".join(c.name + b"=" + c.value if c.name else c.value for c in chosen) or None

    def keep(self, url: str, set_cookies: list[bytes], now: float) -> bool:
        """Whether a cookie was added, removed or given another value; a later expiry alone is no change."""
        if not set_cookies or (place := _place(url)) is None:
            return False
        host, path, secure = place
        site = registered_domain(host)
        before = self._jars.pop(site, {})
        self._bytes -= _weight(before)
        before = {key: cookie for key, cookie in before.items() if cookie.expires > now}
        jar = dict(before)
        for line in set_cookies[-2 * MAX_COOKIES_PER_SITE :]:
            if cookie := parse_cookie(line, host, path, secure=secure, now=now):
                key = cookie.name, cookie.domain, cookie.path, cookie.host_only
                if cookie.expires > now:
                    jar[key] = cookie
                else:
                    jar.pop(key, None)
        self._store(site, jar)
        return jar.keys() != before.keys() or any(jar[key].value != before[key].value for key in jar)

    def _store(self, site: str, jar: _Jar) -> None:
        weight = _weight(jar)
        while len(jar) > MAX_COOKIES_PER_SITE or weight > MAX_SITE_BYTES + len(jar) * _OVERHEAD_BYTES:
            weight -= _size(jar.pop(next(iter(jar))))
        if jar:
            self._jars[site] = jar
            self._bytes += weight
        while len(self._jars) > self._max_sites or self._bytes > MAX_TOTAL_BYTES:
            self._bytes -= _weight(self._jars.popitem(last=False)[1])


def _place(url: str) -> tuple[str, str, bool] | None:
    try:
        origin, target = split_url(url)
    except ValueError:
        return None
    return origin.host.removesuffix("."), target.partition("?")[0], origin.secure


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.value) + len(cookie.domain) + len(cookie.path) + _OVERHEAD_BYTES


def _weight(jar: _Jar) -> int:
    return sum(map(_size, jar.values()))
