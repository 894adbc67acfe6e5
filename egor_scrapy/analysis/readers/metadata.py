"""What a web page says about itself: in JSON-LD, meta and link elements, and microdata."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from html import unescape
from typing import Any

from selectolax.lexbor import LexborNode

from egor_scrapy.analysis.readers.content import clean, one_line
from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.pages.encoding import to_utf8
from egor_scrapy.web.pages.html import whole_tree
from egor_scrapy.web.pages.scan import scan

# Names of meta elements, the best first.
_DATES = (
    "article:published_time", "datepublished", "citation_publication_date", "citation_date", "dcterms.issued",
    "dc.date.issued", "parsely-pub-date", "article:published", "pubdate", "publishdate", "publish-date",
    "sailthru.date", "dcterms.date", "dc.date", "date",
)  # fmt: skip
_AUTHORS = ("citation_author", "author", "article:author", "dc.creator", "dcterms.creator", "parsely-author")
_DESCRIPTIONS = ("description", "og:description", "twitter:description", "dc.description")
_ASIDE = ("Comment", "ImageObject", "Organization", "Person", "Review", "VideoObject", "WebSite")
_WRAPPER = re.compile(r"\A\s*+(?:(?://|/\*)?\s*+(?:<!\[CDATA\[|<!--)\s*+(?:\*/)?)?")
_DAY = re.compile(r"([12]\d{3})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_ADDRESS = re.compile(r"https?:|www\.|/")
_LINK = re.compile(r"<([^<>]*+)>([^<]*+)")
_CANONICAL = re.compile(r""";\s*+rel\s*+=\s*+(?:"[^"]*?)?\bcanonical\b""", re.I)
_MOST_DEPTH, _LONGEST_NAME, _LONGEST_DESCRIPTION = 50, 200, 2000


class Metadata:
    """Nothing is guessed from the text: what a page does not declare is empty."""

    def __init__(self, url: str, body: bytes, content_type: str, *, xhtml: bool) -> None:
        self._url = url
        html = to_utf8(body, content_type.encode(errors="replace"))[0]
        self._tree = whole_tree(html, xhtml=xhtml or html.startswith(b"<?xml"))

    def _select(self, selector: str) -> list[LexborNode]:
        return self._tree.css(selector) if self._tree else []

    @cached_property
    def _metas(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for node in self._select("meta[content]"):
            given = node.attributes
            for name in {(given.get(key) or "").strip().lower() for key in ("name", "property", "itemprop")}:
                found.setdefault(name, []).append(given["content"] or "")
        return found

    @cached_property
    def structured(self) -> list[dict[str, Any]]:
        found: list[Any] = []
        for node in self._select("script[type^='application/ld+json' i]"):
            with suppress(ValueError, RecursionError):
                value = _tidy(
                    json.JSONDecoder(strict=False).raw_decode(_WRAPPER.sub("", node.text()).lstrip())[0]
                )
                found += value if isinstance(value, list) else [value]
        return [item for item in found if isinstance(item, dict)]

    @cached_property
    def _items(self) -> list[dict[str, Any]]:
        return [item for top in self.structured for item in (top, *_objects(top.get("@graph")))]

    def _stated(self, key: str) -> Iterator[Any]:
        """Of the items that may stand for the page. Its picture or publisher has dates and authors too."""
        items = [each for item in self._items for each in (item, *_objects(item.get("mainEntity"))[:1])]
        for item in sorted(items, key=lambda item: not re.search("Article|Posting", str(item.get("@type")))):
            if item.get(key) and item.get("@type") not in _ASIDE:
                yield item[key]

    def _marked(self, selector: str) -> Iterator[str]:
        for node in self._select(selector)[:1]:
            yield node.attributes.get("content") or node.attributes.get("datetime") or node.text()

    @property
    def canonical(self) -> str:
        bases = (normalize(node.attributes["href"] or "", self._url) for node in self._select("base[href]"))
        base = next(bases, None) or self._url
        hrefs = (node.attributes["href"] for node in self._select("link[rel~=canonical i][href]"))
        return next(filter(None, (normalize(href, base) for href in hrefs if href)), "")

    @property
    def published(self) -> str:
        texts = [
            *self._stated("datePublished"),
            *(text for name in _DATES for text in self._metas.get(name, ())),
            *self._marked("[itemprop~=datePublished],time[pubdate],time.published,time.dt-published"),
        ]
        return next(filter(None, (_iso_date(text) for text in texts if isinstance(text, str))), "")

    @property
    def author(self) -> str:
        by_id = {str(item["@id"]): item for item in self._items if "@id" in item and "name" in item}

        def name_of(author: object) -> object:
            if isinstance(author, dict):
                return author.get("name") or by_id.get(str(author.get("@id")), {}).get("name")
            return author

        sources: list[Iterable[object]] = [
            *([*map(name_of, each if isinstance(each, list) else [each])] for each in self._stated("author")),
            *(self._metas.get(name, []) for name in _AUTHORS),
            self._marked("[itemprop~=author] [itemprop~=name]"),
            self._marked("a[rel~=author]"),
        ]
        for source in sources:
            names = (one_line(unescape(name)) for name in source if isinstance(name, str))
            if kept := [
                name for name in names if 0 < len(name) <= _LONGEST_NAME and not _ADDRESS.match(name)
            ]:
                return "; ".join(dict.fromkeys(kept))
        return ""

    @property
    def description(self) -> str:
        texts = [text for name in _DESCRIPTIONS for text in self._metas.get(name, ())]
        texts += [unescape(text) for text in self._stated("description") if isinstance(text, str)]
        return next(filter(None, map(one_line, texts)), "")[:_LONGEST_DESCRIPTION]


def linked_canonical(header: str, url: str) -> str:
    """From a Link header (RFC 6596)."""
    hrefs = (href for href, parameters in _LINK.findall(header) if _CANONICAL.search(parameters))
    return next(filter(None, (normalize(href, url) for href in hrefs)), "")


def wishing_metas(body: bytes, content_type: str) -> dict[str, list[str]]:
    """The meta elements by name, if any may reserve a use. Every export asks, so no tree is built."""
    lowered = body.replace(b"\0", b"").lower()  # it may be in UTF-16
    found: dict[str, list[str]] = {}
    if b"noai" in lowered or b"tdm-reservation" in lowered:
        for name, given, *_ in scan(to_utf8(body, content_type.encode(errors="replace"))[0]).tags:
            if name == "meta":
                found.setdefault(given.get("name", "").strip().lower(), []).append(given.get("content", ""))
    return found


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _tidy(value: Any, depth: int = 0) -> Any:
    """The same, as every format can hold it."""
    if depth > _MOST_DEPTH:
        raise ValueError("too deep")
    if isinstance(value, dict):
        return {clean(key): _tidy(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_tidy(inner, depth + 1) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    return clean(value) if isinstance(value, str) else value


def _iso_date(text: str) -> str:
    """With the time and its offset if they are given. 03/04/2025 is ambiguous, and so gives ""."""
    text = one_line(text[:200])
    with suppress(ValueError):
        return day.isoformat() if (day := date.fromisoformat(text)).year > 1000 else ""
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            if (when := parse(text)).year > 1000 and not re.search(r"[AP]M\b", text, re.I):
                return when.isoformat(timespec="seconds").replace("+00:00", "Z")
    with suppress(ValueError):
        if found := _DAY.match(text):
            return date(*map(int, found.groups())).isoformat()
    for form in ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"):
        with suppress(ValueError):
            return datetime.strptime(" ".join(text.replace(",", " ").split()[:3]), form).date().isoformat()
    return ""
