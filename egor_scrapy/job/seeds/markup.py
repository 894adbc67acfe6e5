"""The links of a seed file that is an HTML page, a bookmarks export or a sitemap."""

import re
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.errors import BadInput

_START = re.compile(r"\s*<(?:!doctype|!--|\?xml|[a-z][a-z0-9]*(?:\s|/?>))", re.IGNORECASE)
_ANCHOR = re.compile(r"<a\s[^<>]{0,500}href\s*=", re.IGNORECASE)
_MAX_TAG_LENGTH = 1 << 24


def is_markup(head: str) -> bool:
    if _START.match(head):
        return True
    # A fragment may start with text; a table or a list may have an anchor in a cell or a note.
    return len(_ANCHOR.findall(head)) > len(re.findall(r"(?im)(?:^|[,;\t]\"?)https?://", head))


def links_of(pieces: Iterable[str], name: str) -> Iterator[tuple[int, str, str | None]]:
    """Each link's line number, its text, and the page's base."""
    parser = _LinkParser()
    for piece in pieces:
        try:
            parser.feed(piece)
        except ValueError as error:  # a character reference of thousands of digits
            raise BadInput(f"{name}, line {parser.getpos()[0]}: the HTML cannot be read. Fix it.") from error
        if len(parser.rawdata) > _MAX_TAG_LENGTH:
            raise BadInput(f"{name}, line {parser.getpos()[0]}: a tag or a comment never ends. Close it.")
        for number, href in parser.found:
            yield number, href, parser.base
        parser.found.clear()


class _LinkParser(HTMLParser):
    """The standard library's parser is the one that streams and counts lines."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[int, str]] = []
        self.base: str | None = None
        self._location: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._location = "" if tag == "loc" else None
        if tag not in ("a", "area", "base"):
            return
        href = next((value for key, value in attrs if key == "href"), None)
        source = self.get_starttag_text() or ""
        # This parser reads ?a=1&copy=2 as ?a=1©=2, which no browser does.
        if href and "&" in source and (node := LexborHTMLParser(source).css_first(tag)):
            href = node.attributes.get("href")
        if href and tag == "base":
            self.base = self.base or href.strip()
        elif href:
            self.found.append((self.getpos()[0], href.strip()))

    def handle_data(self, data: str) -> None:
        if self._location is not None and len(self._location) < _MAX_TAG_LENGTH:
            self._location += data

    def handle_endtag(self, tag: str) -> None:
        if self._location:
            self.found.append((self.getpos()[0], self._location.strip()))
        self._location = None

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        # The base class raises on sections that it does not know, such as <![x]>.
        end = self.rawdata.find(">", i)
        if end > 0 and self.rawdata.startswith("<![CDATA[", i):
            self.handle_data(self.rawdata[i + len("<![CDATA[") : end].removesuffix("]]"))
        return end + 1 if end > 0 else -1
