"""Reads one Set-Cookie header (RFC 6265 5.1 to 5.3)."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from egor_scrapy.rules.domains import is_public_suffix, registered_domain

MAX_COOKIE_BYTES = 4096  # name and value, RFC 6265 6.1
MAX_ATTRIBUTE_BYTES = 1024  # as in browsers

_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]+")
_DATE_TOKEN = re.compile(r"[0-9:A-Za-z]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PARTS = (  # in the order in which each token is tried
    ("time", re.compile(r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(?![0-9])")),
    ("day", re.compile(r"[0-9]{1,2}(?![0-9])")),
    ("month", re.compile("|".join(_MONTHS))),
    ("year", re.compile(r"[0-9]{2,4}(?![0-9])")),
)


@dataclass(frozen=True, slots=True)
class Cookie:
    name: bytes
    value: bytes
    domain: str
    host_only: bool
    path: str
    secure: bool
    expires: float

    def goes_to(self, host: str, path: str, *, secure: bool) -> bool:
        """RFC 6265 5.4."""
        if self.secure and not secure:
            return False
        if host != self.domain and (self.host_only or not host.endswith("." + self.domain)):
            return False
        return path == self.path or path.startswith(self.path if self.path.endswith("/") else self.path + "/")


def parse_cookie(line: bytes, host: str, path: str, *, secure: bool, now: float) -> Cookie | None:
    """The cookie that a reply from `host` and `path` sets, or None if a browser would ignore it."""
    pair, *rest = line.split(b";")
    name, equals, value = (part.strip() for part in pair.partition(b"="))
    if not equals:
        name, value = b"", name  # browsers keep a cookie with no name
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    attributes = {}
    for attribute in rest:
        key, _, text = attribute.decode("latin-1").partition("=")
        if len(text) <= MAX_ATTRIBUTE_BYTES:
            attributes[key.strip().lower()] = text.strip()
    if "secure" in attributes and not secure:
        return None
    domain = attributes.get("domain", "").removeprefix(".").removesuffix(".").lower()
    if domain == host and is_public_suffix(host):
        domain = ""
    if domain and not _may_set(host, domain):
        return None
    own_path = attributes.get("path", "")
    if not own_path.startswith("/"):
        own_path = path.rpartition("/")[0] or "/"  # 5.1.4
    expires = _expiry(attributes, now)
    return Cookie(name, value, domain or host, not domain, own_path, "secure" in attributes, expires)


def _may_set(host: str, domain: str) -> bool:
    """Whether `domain` lies between `host` and its registered domain. An IP address is its own."""
    return f".{host}".endswith(f".{domain}") and len(domain) >= len(registered_domain(host))


def _expiry(attributes: dict[str, str], now: float) -> float:
    if _MAX_AGE.fullmatch(max_age := attributes.get("max-age", "")):
        return now + float(max_age)
    date = _parse_date(attributes.get("expires", ""))
    return math.inf if date is None else date


def _parse_date(text: str) -> float | None:
    """RFC 6265 5.1.1."""
    found: dict[str, str] = {}
    for token in _DATE_TOKEN.findall(text.lower()):
        for part, pattern in _DATE_PARTS:
            if part not in found and (match := pattern.match(token)):
                found[part] = match[0]
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"])
    if year < 100:
        year += 1900 if year >= 70 else 2000
    hour, minute, second = map(int, found["time"].split(":"))
    month = _MONTHS.index(found["month"]) + 1
    try:
        return datetime(year, month, int(found["day"]), hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
