"""Reading sitemaps (sitemaps.org 0.9: XML, index, gzip, text), feeds (RSS 0.9 to 2.0, Atom), and llms.txt.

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

from egor_scrapy.rules.options import TDM_FILE
from egor_scrapy.rules.urls import MAX_URL_LENGTH, UrlForm, origin_of
from egor_scrapy.web.http.compression import gunzip
from egor_scrapy.web.pages.encoding import to_utf8

MAX_URLS, MAX_BYTES = 50_000, 50 * 2**20  # the protocol's limits for one file
LLMS_FILE = "/llms.txt"
_EXEMPT, _EXEMPT_PER_PAGE = 1000, 10  # requests for sitemaps that no budget counts
# Where WordPress, its plug-ins and site generators put their index, if not at /sitemap.xml.
_OTHER_NAMES = ("sitemap_index.xml", "sitemap-index.xml", "wp-sitemap.xml")
_MAX_OF_ENTRY = 1000  # URLs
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
_NAMES = b"|".join(
    (*_ENTRIES, *_DATES, *_FOREIGN, b"loc", b"link", b"guid", b"id", b"channel", b"changefreq")
)
_PREFIX = rb"(?:([\w.-]{1,40}+):)?+"
_ENTITY = rb"""<!ENTITY\s[^"'<>]*+(?:"[^"]*+"|'[^']*+')"""  # its value may hold markup
_ROOT = re.compile(rb"<!--.*?(?:-->|\Z)|" + _ENTITY + b"|<" + _PREFIX + rb"([a-z]++)", re.I | re.S)
_ROOTS = (b"urlset", b"sitemapindex", b"rss", b"rdf", b"feed", b"channel", b"loc", *_ENTRIES)
_NOISE = (b"br", b"b")  # in the warnings that PHP prints before a document
_TOKEN = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)|(/?)%s(%s)(?=[\s/>])([^<>]*+)>)" % (_PREFIX, _NAMES),
    re.I | re.S,
)
_BASE = re.compile(rb"""[^<>]*?\sxml:base\s*+=\s*+["']([^"'<>]*+)["']""")
_PLAIN_TEXT = re.compile(rb"[^<]*+(?=<[^!])")
_PIECE = re.compile(rb"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|([^<]++)", re.S)  # of an element's text
_ALTERNATE = (b"alternate", b"http://www.iana.org/assignments/relation/alternate")  # RFC 4287 4.2.7.2
_ATTRIBUTE = re.compile(rb"""\s([\w:]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")
_OTHER_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[\w.-]+;")
# Markdown's [name](url "title"), which is no image. The URL may hold one level of brackets.
_MARKDOWN_LINK = re.compile(rb"(?<!!)\[[^\[\]]*+\]\(\s*+<?((?:[^\s()<>\[]|\([^\s()]*+\))++)[\s>)]")
_ABSOLUTE = re.compile(rb"\s*+https?://\S++\s*+", re.I)


@dataclass(slots=True)
class Sitemap:
    """`pages` and `sitemaps` give each URL's lastmod, in seconds since 1970, and changes a day; or 0."""

    pages: dict[str, tuple[float, float]] = field(default_factory=dict)
    sitemaps: dict[str, tuple[float, float]] = field(default_factory=dict)
    cut: bool = False  # it is over a limit, and only its start was read


@dataclass(slots=True)
class _Listing:
    """One entry of a sitemap or feed. A reference comes with the base that it is relative to."""

    kind: bytes  # the element's name
    base: str
    own: list[tuple[str, str]] = field(default_factory=list)
    alternates: list[tuple[str, str]] = field(default_factory=list)  # translations
    names: list[tuple[str, str]] = field(default_factory=list)  # ids and the like, for want of a link
    values: dict[bytes, str] = field(default_factory=dict)

    def references(self) -> list[tuple[str, str]]:
        return self.own + self.alternates or self.names[:1]


def default_sitemap_url(url: str) -> str:
    return origin_of(url) + "sitemap.xml"


def other_sitemap_urls(url: str) -> list[str]:
    return sorted(origin_of(url) + name for name in _OTHER_NAMES)


def is_usual_place(url: str) -> bool:
    """Whether a sitemap may be asked for there without anything naming it."""
    is_fixed = url[len(origin_of(url)) - 1 :] in ("/sitemap.xml", LLMS_FILE, TDM_FILE)
    return is_fixed or url in other_sitemap_urls(url)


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
    entries: Iterator[_Listing]
    if url.endswith(LLMS_FILE) and not body.lstrip().startswith(b"<") and _MARKDOWN_LINK.search(body):
        hrefs = (_unescaped(link[1]) for link in _MARKDOWN_LINK.finditer(body))
        entries = (_Listing(b"url", url, [(href, url)]) for href in hrefs)
    elif root and root[2].lower() in _ROOTS:
        entries = _xml_entries(body, root, url, form)
    elif root or (strict and not _begins_with_urls(body)):
        return None
    else:
        lines = body[: body.rfind(b"\n") + 1] if sitemap.cut else body
        urls = (line.decode().strip() for line in _lines(lines) if _ABSOLUTE.fullmatch(line))
        entries = (_Listing(b"url", url, [(href, url)]) for href in urls)
    size = 0
    for number, entry in enumerate(entries):
        if number == MAX_URLS or size > _MAX_URL_BYTES:
            sitemap.cut = True
            break
        values = entry.values
        modified = next(filter(None, (_time(values[name]) for name in _DATES if name in values)), 0.0)
        rate = _CHANGES_A_DAY.get(values.get(b"changefreq", "").lower(), 0.0)
        listed = sitemap.sitemaps if entry.kind == b"sitemap" else sitemap.pages
        for place, (href, base) in enumerate(entry.references()):
            if place and href in listed:
                continue  # each translation of a page names all the others
            size += len(base)
            if len(href) <= MAX_URL_LENGTH and (target := form.url(href, base)) and target != url:
                size += max(len(target) - len(base), 0)
                hint = (0.0, 0.0) if place else (modified, rate)  # a translation has its own entry
                listed[target] = max(listed.get(target, (0.0, 0.0)), hint)
    return sitemap if root or sitemap.pages else None


def _as_utf8(body: bytes) -> bytes:
    if b"\0" in body[:2]:  # XML 1.0, appendix F: UTF-16 with no byte order mark
        return body.decode("utf-16-le" if body[0] else "utf-16-be", "replace").encode()
    return to_utf8(body, None)[0]


def _lines(body: bytes) -> Iterator[bytes]:
    return (line[0] for line in islice(re.finditer(rb"[^\r\n]+", body), _MAX_TOKENS))


def _begins_with_urls(body: bytes) -> bool:
    return all(map(_ABSOLUTE.fullmatch, islice(filter(bytes.strip, _lines(body)), 20)))


def _xml_entries(body: bytes, root: re.Match[bytes], url: str, form: UrlForm) -> Iterator[_Listing]:
    """The next entry, or the end, closes an entry too. A loc that is in none stands for one."""
    base = _base(body[root.end() : root.end() + MAX_URL_LENGTH], url, form)
    loose = b"sitemap" if root[2].lower() == b"sitemapindex" else b"url"
    entry, inside, has_channel = None, b"", root[2].lower() == b"channel"
    for tag in islice(_TOKEN.finditer(body, root.start()), _MAX_TOKENS):
        closes, prefix, name, attributes = tag.groups()
        if name is None:
            continue
        name, own = name.lower(), prefix in (None, root[1])
        in_feed = entry is not None and entry.kind in (b"item", b"entry")
        if (
            name in _ENTRIES
            and (own or not entry or name == entry.kind == b"entry")
            and not (name == b"url" and in_feed)
        ):
            if entry:
                yield entry
            entry, inside = None if closes else _Listing(name, _base(attributes, base, form)), b""
            if entry and attributes and (about := _attributes(attributes).get(b"rdf:about")):
                entry.names.append((_unescaped(about), entry.base))
        elif inside:
            inside = b"" if closes and name == inside else inside
        elif closes:
            continue
        elif name in _FOREIGN:
            inside = b"" if attributes.endswith(b"/") else name
        elif entry and (own or name != b"loc"):
            _add(entry, name, attributes, _text(body, tag.end()), form, own=own)
        elif name == b"channel" and not has_channel:
            base, has_channel = _base(attributes, base, form), True
        elif name == b"loc" and own and (href := _text(body, tag.end())):
            yield _Listing(loose, base, [(href, base)])
    if entry:
        if not body[-200:].rstrip().lower().endswith(root[2].lower() + b">"):
            entry.names.clear()  # the file was cut, perhaps before the entry's link
        yield entry


def _add(entry: _Listing, name: bytes, attributes: bytes, text: str, form: UrlForm, *, own: bool) -> None:
    """Take in one element of an entry. It is `own` if it has the prefix of the root, or none."""
    given = _attributes(attributes) if attributes else {}
    in_feed = entry.kind in (b"item", b"entry")
    text = "" if attributes.endswith(b"/") else text
    if name in (b"guid", b"id"):
        if (
            in_feed
            and len(entry.names) < _MAX_OF_ENTRY
            and text.startswith(("http://", "https://"))
            and given.get(b"ispermalink") != b"false"
        ):
            entry.names.append((text, entry.base))
    elif name in (b"loc", b"link"):
        is_main = own and in_feed == (name == b"link")
        href = _unescaped(given[b"href"]).strip() if b"href" in given else text if is_main else ""
        references = entry.own if is_main else entry.names if in_feed else entry.alternates
        rel = given.get(b"rel", b"alternate" if is_main or in_feed else b"")
        if href and rel.lower() in _ALTERNATE and len(references) < _MAX_OF_ENTRY:
            references.append((href, _base(attributes, entry.base, form)))
    elif text:
        entry.values.setdefault(name, text)


def _attributes(raw: bytes) -> dict[bytes, bytes]:
    return {key.lower(): b"".join(rest) for key, *rest in _ATTRIBUTE.findall(raw[:20_000])}


def _base(attributes: bytes, outer: str, form: UrlForm) -> str:
    """XML Base 4.2: each xml:base is relative to that of the element around it."""
    given = _BASE.match(attributes) if attributes else None
    return (given and form.url(_unescaped(given[1]), outer)) or outer


def _text(body: bytes, at: int) -> str:
    """Plain text and CDATA sections, joined. What no tag follows was cut off: half a URL is another."""
    end, pieces = at + 2 * MAX_URL_LENGTH, list[str]()
    if plain := _PLAIN_TEXT.match(body, at, end):
        return _unescaped(plain[0]).strip()
    while (piece := _PIECE.match(body, at, end)) and len(pieces) < 20:
        if piece[2] and _OTHER_ENTITY.search(piece[2].decode(errors="replace")):
            return ""
        pieces.append(_unescaped(piece[2]) if piece[2] else (piece[1] or b"").decode())
        at = piece.end()
    is_whole = body.startswith(b"<", at) and not body.startswith(b"<!", at)
    return "".join(pieces).strip() if is_whole else ""


def _unescaped(raw: bytes) -> str:
    """A bare "&" stays. Text with an entity that only a DTD could define is dropped."""
    text = raw.decode(errors="replace")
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
