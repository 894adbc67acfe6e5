"""The text of a web page: a line for each block, a tab between cells, and `pre` as it is."""

import re
from functools import cached_property
from html import unescape

from selectolax.lexbor import LexborHTMLParser, LexborNode

from egor_scrapy.analysis.readers.content import Content, Link, clean, one_line
from egor_scrapy.rules.urls import UrlForm, normalize
from egor_scrapy.web.pages.encoding import to_utf8
from egor_scrapy.web.pages.html import whole_tree
from egor_scrapy.web.pages.scan import base_of, scan

_HIDDEN = "script,style,template,title,desc,noembed,noframes,iframe,datalist,rp,[hidden]"
_BLOCKS = (
    "address,article,aside,blockquote,br,button,caption,center,dd,details,dialog,div,dl,dt,fieldset,"
    "figcaption,figure,footer,form,h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,menu,nav,noscript,ol,option,p,"
    "section,summary,table,text,tr,ul"
)
# The layout goes into the tree as text, so that the parser can gather it all in one call.
# To str.split(), these marks are white space.
_LINE, _CELL, _PRE = "\x1c", "\x1d", "\x1e"
_MARKS = str.maketrans({_LINE: "\n", _CELL: "\t"})
# For markup whose tree would cost too much. Each branch ends a match, so the time is linear.
_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|title)\b.*?(?:</\1[^>]*+>?|\Z)|[a-z/!?][^>]*+>?)", re.I | re.S
)
_TITLE = re.compile(r"<title[^<>]*+>([^<]*+)", re.I)
_MAX_LINKS, _MAX_LINK_TEXT = 100_000, 1000
_FORM = UrlForm()


class HtmlPage:
    def __init__(self, url: str, body: bytes, content_type: str, *, xhtml: bool) -> None:
        self._url = url
        self._html, self._encoding = to_utf8(body, content_type.encode(errors="replace"))
        self._xhtml = xhtml or self._html.startswith(b"<?xml")
        self._tree = whole_tree(self._html, xhtml=self._xhtml)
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
        # Innermost first, so that no node is used after its parent is freed.
        for node in reversed(tree.css(_HIDDEN)):
            if node.tag not in ("html", "body") and node.attributes.get("hidden") != "until-found":
                node.decompose()
        return Content(_text(tree), title, language)

    @cached_property
    def links(self) -> list[Link]:
        if self._tree is None:
            return self._links_without_text()
        base = normalize(_attribute(self._tree, "base[href]", "href"), self._url) or self._url
        targets: dict[str, set[str]] = {}
        links = []
        for node in self._tree.css("a[href],area[href]")[:_MAX_LINKS]:
            href = (node.attributes["href"] or "").partition("#")[0]
            if href not in targets:
                targets[href] = _FORM.links(base, [href], self._encoding)
            links += [Link(url, _anchor_text(node)) for url in targets[href] if url != self._url]
        return links

    def _links_without_text(self) -> list[Link]:
        markup = scan(self._html, xhtml=self._xhtml)
        base, hrefs = base_of(markup, self._url), dict.fromkeys(markup.hrefs + markup.nofollow_hrefs)
        urls = (url for href in list(hrefs)[:_MAX_LINKS] for url in _FORM.links(base, [href], self._encoding))
        return [Link(url, "") for url in urls if url != self._url]

    def main_text(self) -> str:
        """Empty if the main text cannot be told from the rest of the page."""
        from resiliparse.extract.html2text import extract_plain_text

        if self._tree is None or self._tree.body is None:
            return ""
        html = re.sub(f"[{_LINE}{_CELL}{_PRE}]", "", self._tree.body.html or "")
        return clean(extract_plain_text(html, main_content=True, list_bullets=False, alt_texts=False))


def _attribute(tree: LexborHTMLParser, selector: str, name: str) -> str:
    node = tree.css_first(selector)
    return (node.attributes.get(name) or "") if node else ""


def _title(tree: LexborHTMLParser) -> str:
    node = tree.css_first("title:not(svg title)")
    if title := (node.text().strip() if node else "") or _attribute(tree, "[property='og:title']", "content"):
        return title
    heading = tree.css_first("h1")
    return heading.text() if heading else ""


def _anchor_text(node: LexborNode) -> str:
    if not (text := node.text().strip()):
        attributes = (node.css_first("img[alt]") or node).attributes
        text = attributes.get("alt") or attributes.get("aria-label") or attributes.get("title") or ""
    return one_line(text[: 10 * _MAX_LINK_TEXT])[:_MAX_LINK_TEXT]


def _text(tree: LexborHTMLParser) -> str:
    if (body := tree.body) is None:
        return ""
    for selector, mark in ((_BLOCKS, _LINE), ("pre:not(pre pre),textarea:not(pre textarea)", _PRE)):
        for node in body.css(selector):
            node.insert_before(mark)
            node.insert_after(mark)
    for node in body.css("td,th"):
        node.insert_after(_CELL)
    lines = []
    for place, part in enumerate(body.text().split(_PRE)):
        if place % 2:
            lines.append(part.translate(_MARKS).strip("\n").rstrip())
            continue
        for line in part.split(_LINE):
            if _CELL in line:
                lines.append("\t".join(" ".join(cell.split()) for cell in line.split(_CELL)).strip())
            else:
                lines.append(" ".join(line.split()))
    return "\n".join(filter(None, lines))
