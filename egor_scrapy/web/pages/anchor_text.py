"""The text that an order ranks by: each link's anchor text, and the page's title, headings and opening."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from egor_scrapy.rules.urls import UrlForm, origin_of
from egor_scrapy.web.pages.links import Page

_ANCHOR_CHARS, _GIST_CHARS = 200, 1500
_MAX_ANCHORS, _MAX_HEADINGS, _MAX_PARAGRAPHS = 20_000, 12, 20
# Terminal controls, bidirectional overrides, and characters that XML 1.0 forbids.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class LinkText(NamedTuple):
    anchors: Mapping[str, str] = {}  # by link
    gist: str = ""


def _line(text: str, most: int) -> str:
    text = " ".join(text.split(maxsplit=most)[:most])[:most]
    return text if text.isprintable() else _CONTROLS.sub("", text)


def _label(node: LexborNode) -> str:
    """For a link that has no text."""
    image = node.css_first("img[alt]")
    own = node.attributes
    alt = own.get("alt") if image is None else image.attributes["alt"]
    return alt or own.get("aria-label") or own.get("title") or ""


def _anchors(url: str, page: Page, tree: LexborHTMLParser, form: UrlForm) -> dict[str, str]:
    base = page.base or url
    root, folder = origin_of(base)[:-1], base.partition("?")[0].rpartition("/")[0] + "/"
    links, resolved = set(page.links), dict[str, str]()
    anchors: dict[str, str] = {}
    for node in islice(chain(tree.tags("a"), tree.tags("area")), _MAX_ANCHORS):
        if not (href := (node.attributes.get("href") or "").partition("#")[0]):
            continue
        if (link := resolved.get(href)) is None:
            # Most references need no parsing, as they spell out one of the page's links.
            link = root + href if href[0] == "/" else href if ":" in href else folder + href
            if link not in links or href.startswith(("//", "?")):
                link = next(iter(form.links(base, [href], page.encoding)), "")
            resolved[href] = link
        if link in links and len(known := anchors.get(link, "")) < _ANCHOR_CHARS:
            text = _line(node.text(), _ANCHOR_CHARS) or _line(_label(node), _ANCHOR_CHARS)
            if not known:
                anchors[link] = text
            elif text not in known:
                anchors[link] = f"{known} | {text}"[:_ANCHOR_CHARS]
    return anchors


def _gist(tree: LexborHTMLParser) -> str:
    headings = chain(tree.tags("title")[:1], islice(chain(tree.tags("h1"), tree.tags("h2")), _MAX_HEADINGS))
    body: Iterable[LexborNode] = tree.tags("p")[:_MAX_PARAGRAPHS] or tree.tags("body")
    text = ""
    for node in chain(headings, body):
        if len(text := f"{text} {node.text(separator=' ', strip=True)}") > _GIST_CHARS:
            break
    return _line(text[:_GIST_CHARS], _GIST_CHARS)


def read_link_text(url: str, page: Page, form: UrlForm) -> LinkText:
    """Several links to one URL give their distinct texts, joined by " | "."""
    if page.tree is None:
        return LinkText()
    return LinkText(_anchors(url, page, page.tree, form), _gist(page.tree))
