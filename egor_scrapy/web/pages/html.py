"""From the bytes of a page to a tree, whatever the bytes are."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from egor_scrapy.web.pages.html_limits import ATTRIBUTE, COMMENT, RAW_TEXT_NAMES, tree_is_affordable

_MAX_OUTLINE_BYTES = 4 << 20
_MAX_OUTLINE_TAGS = 150_000

# WHATWG MIME Sniffing 7.1, widened to any tag: a crawler loses more by missing a page than by parsing one.
_STARTS_AS_HTML = re.compile(rb"\s*+<(?:!--|!doctype\s+html|[a-z][a-z0-9]*+[\s/>])", re.I)
_HTML_TAG = re.compile(rb"<(?:html|head|body|a\s[^<>]*href)\b", re.I)
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]|\A%PDF-|\A%!PS")
_SELF_CLOSED = re.compile(
    rb"""<(%s|template|select|object)((?:\s(?:[^<>"'/]++|"[^"<]*+"|'[^'<]*+'|/(?!>))*+)?)/>"""
    % b"|".join(RAW_TEXT_NAMES)
)

_LINK_NAMES = (b"a", b"area", b"frame", b"base", b"meta")
_EMBED_NAMES = (b"img", b"link", b"source", b"video", b"audio", b"track", b"embed", b"object", b"input")
_KEPT_ATTRIBUTES = frozenset(b"href rel src srcset poster data name content http-equiv type style".split())
_ATTRIBUTE = re.compile(ATTRIBUTE)
_RAW_TEXT_END = {name: re.compile(rb"</%s[\s/>]" % name) for name in RAW_TEXT_NAMES}


def _start_tags(*names: bytes) -> re.Pattern[bytes]:
    pattern = rb"<(?:%s|(%s)(?=[\s/>])((?:%s)*+)[\s/]*+(>?))"
    return re.compile(pattern % (COMMENT, b"|".join(names), ATTRIBUTE), re.S)


_LINK_TAGS = _start_tags(*_LINK_NAMES, *RAW_TEXT_NAMES)
_LINK_AND_EMBED_TAGS = _start_tags(*_LINK_NAMES, *_EMBED_NAMES, *RAW_TEXT_NAMES)


def looks_like_html(body: bytes) -> bool:
    """For a reply that has no type."""
    start = body[:1024]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "replace").encode()
    start = start.removeprefix(b"\xef\xbb\xbf")
    return bool(_STARTS_AS_HTML.match(start) or (_HTML_TAG.search(start) and not _BINARY.search(start)))


def parse_html(
    html: bytes, *, xhtml: bool = False, requisites: bool = False
) -> tuple[LexborHTMLParser, bool]:
    """A tree of UTF-8 `html`, and whether it is whole. If not, it has only the tags that hold URLs."""
    if xhtml:
        # To an HTML parser <script/> only opens a script, which then runs to the end of the page.
        html = _SELF_CLOSED.sub(rb"<\1\2></\1>", html, count=_MAX_OUTLINE_TAGS)
    whole = tree_is_affordable(html)
    if not whole:
        html = _outline(html, _LINK_AND_EMBED_TAGS if requisites else _LINK_TAGS)
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS), whole


def _outline(html: bytes, tags: re.Pattern[bytes]) -> bytes:
    """The distinct elements that `tags` finds, side by side, so that their tree is flat."""
    kept: dict[bytes, None] = {}
    room = _MAX_OUTLINE_BYTES
    for element in _elements(html, tags):
        if element not in kept and len(element) <= room:
            kept[element] = None
            room -= len(element)
    return b"<body>" + b"".join(kept)


def _elements(html: bytes, tags: re.Pattern[bytes]) -> Iterator[bytes]:
    lower = html.lower()  # searching this is several times quicker than ignoring case
    at, work = 0, _MAX_OUTLINE_TAGS
    while work > 0 and (tag := tags.search(lower, at)):
        at, work = tag.end(), work - 1
        if not tag[3]:
            continue  # a comment, or the page ends inside the tag
        name, attributes, text = tag[1], html[tag.start(2) : tag.end(2)], b""
        if name in _RAW_TEXT_END:
            end = found.start() if (found := _RAW_TEXT_END[name].search(lower, at)) else len(html)
            text, at = html[at:end] if name == b"style" else b"", end
        pieces = [found[0] for found in islice(_ATTRIBUTE.finditer(attributes), work * 4 + 100)]
        work -= len(pieces) // 4
        attributes = b" ".join([b"", *filter(_is_kept, pieces)])
        name = b"iframe" if name == b"frame" else name  # a frame counts only inside a frameset
        yield b"<%s%s>%s</%s>" % (name, attributes, text, name)


def _is_kept(attribute: bytes) -> bool:
    return attribute.partition(b"=")[0].strip(b" \t\n\r\f/").lower() in _KEPT_ATTRIBUTES
