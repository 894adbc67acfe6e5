"""The text of a web page: a line for each block, a tab between cells, and `pre` as it is."""

import re
from collections.abc import Collection
from functools import cache, cached_property
from html import unescape

from selectolax.lexbor import LexborHTMLParser, LexborNode

from egor_scrapy.analysis.readers.content import Content, Link, one_line
from egor_scrapy.analysis.readers.page.blocks import Layout, TextBlock
from egor_scrapy.analysis.readers.page.layout import LayoutReader
from egor_scrapy.analysis.readers.page.main_part import main_blocks
from egor_scrapy.analysis.readers.page.to_markdown import to_markdown
from egor_scrapy.rules.urls import UrlForm, normalize
from egor_scrapy.web.pages.encoding import to_utf8
from egor_scrapy.web.pages.html import whole_tree
from egor_scrapy.web.pages.scan import base_of, scan

# For markup whose tree would cost too much. Each branch ends a match, so the time is linear.
_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|title)\b.*?(?:</\1[^>]*+>?|\Z)|[a-z/!?][^>]*+>?)", re.I | re.S
)
_TITLE = re.compile(r"<title[^<>]*+>([^<]*+)", re.I)
_MAX_LINKS, _MAX_LINK_TEXT = 100_000, 1000
_FORM = UrlForm()


class HtmlPage:
    def __init__(
        self, url: str, body: bytes, content_type: str, *, xhtml: bool, template: Collection[int] = ()
    ) -> None:
        self._url, self._template = url, template
        self._html, self._encoding = to_utf8(body, content_type.encode(errors="replace"))
        self._xhtml = xhtml or self._html.startswith(b"<?xml")
        self._tree = whole_tree(self._html, xhtml=self._xhtml)
        reader = LayoutReader(self._tree) if self._tree else None
        self.layout, self._anchors = (reader.layout, reader.anchors) if reader else (Layout([], []), [])
        self.content = self._read()

    def _read(self) -> Content:
        tree = self._tree
        if tree is None:
            html = self._html.decode()
            title = found[1] if (found := _TITLE.search(html)) else ""
            return Content(one_line(unescape(_TAG.sub(" ", html))), unescape(title))
        title = _title(tree)
        language = _attribute(tree, "html", "lang") or _attribute(tree, "html", "xml:lang")
        language = language or _attribute(tree, "meta[http-equiv=content-language i]", "content")
        return Content(_text(self.layout.blocks), title, language)

    @cached_property
    def links(self) -> list[Link]:
        if self._tree is None:
            return self._links_without_text()
        targets: dict[str, set[str]] = {}
        links = []
        for node, text in self._anchors[:_MAX_LINKS]:
            href = (node.attributes["href"] or "").partition("#")[0]
            if href not in targets:
                targets[href] = _FORM.links(self._base, [href], self._encoding)
            links += [Link(url, _anchor_text(node, text)) for url in targets[href] if url != self._url]
        return links

    def _links_without_text(self) -> list[Link]:
        markup = scan(self._html, xhtml=self._xhtml)
        base, hrefs = base_of(markup, self._url), dict.fromkeys(markup.hrefs + markup.nofollow_hrefs)
        urls = (url for href in list(hrefs)[:_MAX_LINKS] for url in _FORM.links(base, [href], self._encoding))
        return [Link(url, "") for url in urls if url != self._url]

    def main_text(self) -> str:
        """Empty if the main text cannot be told from the rest of the page."""
        return _text(self._main)

    def markdown(self) -> str:
        """Of the main part, or else of the whole. Empty if the page has no tree."""
        return to_markdown(self._main or self.layout.blocks, cache(self._absolute))

    @cached_property
    def _main(self) -> list[TextBlock]:
        return main_blocks(self.layout, self._template)

    @cached_property
    def _base(self) -> str:
        href = _attribute(self._tree, "base[href]", "href") if self._tree else ""
        return normalize(href, self._url) or self._url

    def _absolute(self, href: str) -> str | None:
        """Only http and https, so that no link runs a script."""
        address, mark, fragment = href.strip().partition("#")
        url = min(_FORM.links(self._base, [address], self._encoding), default=None) if address else self._base
        return url and url + (mark + one_line(fragment) if fragment else "")


def _attribute(tree: LexborHTMLParser, selector: str, name: str) -> str:
    node = tree.css_first(selector)
    return (node.attributes.get(name) or "") if node else ""


def _title(tree: LexborHTMLParser) -> str:
    node = tree.css_first("title:not(svg title)")
    if title := (node.text().strip() if node else "") or _attribute(tree, "[property='og:title']", "content"):
        return title
    heading = tree.css_first("h1")
    return heading.text() if heading else ""


def _anchor_text(node: LexborNode, text: str) -> str:
    if not (text := text.strip()):
        attributes = (node.css_first("img[alt]") or node).attributes
        text = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
    return one_line(text[: 10 * _MAX_LINK_TEXT])[:_MAX_LINK_TEXT]


def _text(blocks: list[TextBlock]) -> str:
    return "\n".join([block.text for block in blocks])
