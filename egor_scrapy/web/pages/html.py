"""From the bytes of a page to a tree, whatever the bytes are."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, SelectolaxError

from egor_scrapy.web.pages.html_limits import RAW_TEXT_NAMES, tree_is_affordable

_MAX_SELF_CLOSED = 150_000

# WHATWG MIME Sniffing 7.1, widened to any tag: a crawler loses more by missing a page than by parsing one.
_STARTS_AS_HTML = re.compile(rb"\s*+<(?:!--|!doctype\s+html|[a-z][a-z0-9]*+[\s/>])", re.I)
_HTML_TAG = re.compile(rb"<(?:html|head|body|a\s[^<>]*href)\b", re.I)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]|\A%PDF-|\A%!PS")
_SELF_CLOSED = re.compile(
    rb"""<(%s|template|select|object)((?:\s(?:[^<>"'/]++|"[^"<]*+"|'[^'<]*+'|/(?!>))*+)?)/>"""
    % b"|".join(RAW_TEXT_NAMES)
)


def looks_like_html(body: bytes) -> bool:
    """For a reply that has no type."""
    start = body[:1024]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "replace").encode()
    start = start.removeprefix(b"\xef\xbb\xbf")
    return bool(_STARTS_AS_HTML.match(start) or (_HTML_TAG.search(start) and not _BINARY.search(start)))


def whole_tree(html: bytes, *, xhtml: bool = False) -> LexborHTMLParser | None:
    """The tree of UTF-8 `html`, unless that would take too much time or memory."""
    if xhtml:
        # To an HTML parser <script/> only opens a script, which then runs to the end of the page.
        html = _SELF_CLOSED.sub(rb"<\1\2></\1>", html, count=_MAX_SELF_CLOSED)
    if not tree_is_affordable(html):
        return None
    try:
        return LexborHTMLParser(html.decode(errors="replace"), options=LexborDocumentOptions.WO_EVENTS)
    except SelectolaxError:
        return None
