"""Reading sitemaps (sitemaps.org 0.9: XML, index, gzip, text) and feeds (RSS 0.9 to 2.0, Atom).

No XML parser is used. A scan for the few tags that matter reads what a parser would reject, takes
linear time, and knows no entities but XML's own five, so it can neither expand nor fetch any.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from html import unescape
from itertools import islice

from egor_scrapy.rules.urls import MAX_URL_LENGTH, UrlForm, origin_of
from egor_scrapy.web.http.compression import gunzip
from egor_scrapy.web.pages.encoding import to_utf8

MAX_URLS, MAX_BYTES = 50_000, 50 * 2**20  # the protocol's limits for one file
_EXEMPT, _EXEMPT_PER_PAGE = 1000, 10  # requests for sitemaps that no budget counts
_MAX_TOKENS = 40 * MAX_URLS
_MAX_URL_BYTES = 16 * 2**20  # of all that one file lists: a long base makes every short reference long

_CHANGES_A_DAY = {
    "always": 96.0,
    "hourly": 24.0,
    "daily": 1.0,
    "weekly": 1 / 7,
    "monthly": 1 / 30,
    "yearly": 1 / 365,
    "never": 1 / 3650,
}
_ENTRIES = (b"url", b"sitemap", b"item", b"entry")
_DATES = (b"lastmod", b"updated", b"modified", b"pubdate", b"published", b"date")  # the best first
_FOREIGN = (b"image", b"video", b"source", b"content")  # a loc or link inside these is not the entry's
_NAMES = b"|".join((*_ENTRIES, *_DATES, *_FOREIGN, b"loc", b"link", b"guid", b"changefreq"))
_PREFIX = rb"(?:([\w.-]{1,40}+):)?+"
_ENTITY = rb"""<!ENTITY\s[^"'<>]*+(?:"[^"]*+"|'[^']*+')"""  # its value may hold markup
_ROOT = re.compile(rb"<!--.*?(?:-->|\Z)|" + _ENTITY + b"|<" + _PREFIX + rb"([a-z]++)", re.I | re.S)
_ROOTS = (b"urlset", b"sitemapindex", b"rss", b"rdf", b"feed", b"channel", *_ENTRIES)
_NOISE = (b"br", b"b")  # in the warnings that PHP prints before a document
_TOKEN = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)|(/?)%s(%s)(?=[\s/>])([^<>]*+)>)" % (_PREFIX, _NAMES),
    re.I | re.S,
)
_BASE = re.compile(rb"""[^<>]*?\sxml:base\s*+=\s*+["']([^"'<>]*+)["']""")
_TEXT = re.compile(rb"\s*+(?:<!--[^<>]*+>\s*+)*+(?:<!\[CDATA\[(.*?)\]\]>|([^<]*+)<)", re.S)
_ATTRIBUTE = re.compile(rb"""\s([\w:]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
_OTHER_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[\w.-]+;")
_ABSOLUTE = re.compile(rb"\s*+https?://\S++\s*+", re.I)


@dataclass(slots=True)
class Sitemap:
    """`pages` and `sitemaps` give each URL's lastmod, in seconds since 1970, and changes a day; or 0."""

    pages: dict[str, tuple[float, float]] = field(default_factory=dict)
    sitemaps: dict[str, tuple[float, float]] = field(default_factory=dict)
    cut: bool = False  # it is over a limit, and only its start was read


def default_sitemap_url(url: str) -> str:
    return origin_of(url) + "sitemap.xml"


def is_exempt_from_budget(earlier: int, *, pages: int) -> bool:
    """Whether one more sitemap request is exempt from budgets. Not all are: an index may be endless."""
    return earlier < _EXEMPT + _EXEMPT_PER_PAGE * pages


def parse_sitemap(url: str, body: bytes, form: UrlForm, *, strict: bool = False) -> Sitemap | None:
    """None if it is no sitemap or feed. With `strict`, text is one only if it begins with URLs alone."""
    body, cut = gunzip(body, MAX_BYTES)
    sitemap = Sitemap(cut=cut or len(body) > MAX_BYTES)
    body = _as_utf8(body[:MAX_BYTES])
    root = next(
        (tag for tag in _ROOT.finditer(body, 0, 2**18) if tag[2] and tag[2].lower() not in _NOISE), None
    )
    if root and root[2].lower() in _ROOTS:
        entries = _xml_entries(body, root)
    elif root or (strict and not _begins_with_urls(body)):
        return None
    else:
        lines = body[: body.rfind(b"\n") + 1] if sitemap.cut else body
        entries = ((b"url", line.decode().strip(), {}) for line in _lines(lines) if _ABSOLUTE.fullmatch(line))
    size, base = 0, url
    if root and (given := _BASE.match(body, root.end(), root.end() + MAX_URL_LENGTH)):
        base = form.url(_unescaped(given[1]), url) or url  # RFC 4287 2
    for number, (kind, href, values) in enumerate(entries):
        if number == MAX_URLS or size > _MAX_URL_BYTES:
            sitemap.cut = True
            break
        if href and len(href) <= MAX_URL_LENGTH and (target := form.url(href, base)) and target != url:
            size += len(target)
            modified = next(filter(None, (_time(values[name]) for name in _DATES if name in values)), 0.0)
            rate = _CHANGES_A_DAY.get(values.get(b"changefreq", "").lower(), 0.0)
            listed = sitemap.sitemaps if kind == b"sitemap" else sitemap.pages
            listed[target] = max(listed.get(target, (0.0, 0.0)), (modified, rate))
    return sitemap if root or sitemap.pages else None


def _as_utf8(body: bytes) -> bytes:
    if b"\0" in body[:2]:  # XML 1.0, appendix F: UTF-16 with no byte order mark
        return body.decode("utf-16-le" if body[0] else "utf-16-be", "replace").encode()
    return to_utf8(body, None)[0]


def _lines(body: bytes) -> Iterator[bytes]:
    return (line[0] for line in islice(re.finditer(rb"[^\r\n]+", body), _MAX_TOKENS))


def _begins_with_urls(body: bytes) -> bool:
    return all(map(_ABSOLUTE.fullmatch, islice(filter(bytes.strip, _lines(body)), 20)))


def _xml_entries(body: bytes, root: re.Match[bytes]) -> Iterator[tuple[bytes, str, dict[bytes, str]]]:
    """Each entry's element name, URL and other values. The next entry, or the end, closes one too."""
    kind, inside = b"", b""
    values: dict[bytes, str] = {}
    for tag in islice(_TOKEN.finditer(body, root.start()), _MAX_TOKENS):
        closes, prefix, name, attributes = tag.groups()
        if name is None:
            continue
        name, own = name.lower(), prefix in (None, root[1])
        if name in _ENTRIES and own and not (name == b"url" and kind in (b"item", b"entry")):
            if kind:
                yield kind, _target(kind, values), values
            kind, inside, values = b"" if closes else name, b"", {}
        elif inside:
            inside = b"" if closes and name == inside else inside
        elif closes or not kind:
            continue
        elif name in _FOREIGN:
            inside = b"" if attributes.endswith(b"/") else name
        elif (own or name in _DATES) and (value := _value(name, attributes, body, tag.end())):
            values.setdefault(name, value)
    if kind:
        yield kind, _target(kind, values), values


def _target(kind: bytes, values: dict[bytes, str]) -> str:
    if kind in (b"url", b"sitemap"):
        return values.get(b"loc", "")
    guid = values.get(b"guid", "")
    return values.get(b"link") or (guid if guid.startswith(("http://", "https://")) else "")


def _value(name: bytes, attributes: bytes, body: bytes, start: int) -> str:
    if attributes and name in (b"link", b"guid"):
        given = {key.lower(): b"".join(rest) for key, *rest in _ATTRIBUTE.findall(attributes[:20_000])}
        # RFC 4287 4.2.7.2: a link with no rel is the entry's own page.
        if given.get(b"rel", b"alternate").lower() != b"alternate" or given.get(b"ispermalink") == b"false":
            return ""
        if b"href" in given:
            return _unescaped(given[b"href"])
    # Text that no tag follows was cut off, and half a URL is another URL.
    if not (text := _TEXT.match(body, start, start + 2 * MAX_URL_LENGTH)):
        return ""
    return text[1].decode().strip() if text[2] is None else _unescaped(text[2])


def _unescaped(raw: bytes) -> str:
    """A bare "&" stays. Text with an entity that only a DTD could define is dropped."""
    text = raw.decode(errors="replace").strip()
    if "&" not in text:
        return text
    return "" if _OTHER_ENTITY.search(text) else _REFERENCE.sub(lambda found: unescape(found[0]), text)


def _time(text: str) -> float:
    """W3C Datetime, or RFC 822 as in RSS. With no zone it is UTC."""
    padded = text.upper() + {4: "-01-01", 7: "-01"}.get(len(text), "")
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError, TypeError, IndexError):
            when = parse(padded[:100])
            return max(when.replace(tzinfo=when.tzinfo or UTC).timestamp(), 0.0)
    return 0.0
