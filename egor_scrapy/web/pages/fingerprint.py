"""A hash of a page's content without its dates and banners. A page has changed if this has."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from math import inf

from selectolax.lexbor import LexborHTMLParser, LexborNode

from egor_scrapy.rules.content_types import HTML_TYPES, XHTML_TYPES, HeaderMap, media_type
from egor_scrapy.web.pages.encoding import decode_text, to_utf8
from egor_scrapy.web.pages.html import looks_like_html, whole_tree
from egor_scrapy.web.pages.stamps import MONTH

_HIDDEN = ["script", "style", "noscript", "template", "time", "marquee"]
_MAIN = "main, [role=main]"
_BOILERPLATE = "body :is(header, footer, nav, aside, [role=banner], [role=navigation], [role=contentinfo])"
_BANNER_NAME = re.compile(
    r"(?:^|[\s_-])(?:banners?|ads?|adverts?|advertisement|promo|promotion|sponsored|consent|"
    r"cookie[_-]?(?:bar|notice)|ticker|clock|timestamp|(?:hit|visitor)[_-]?counter)(?:$|[\s_-])",
    re.IGNORECASE,
)
_BANNER_WORDS, _NAMED_BANNER_WORDS = 25, 80  # anything longer counts as content
_READINGS = 5  # the most times over that a page is read

# Not the forms of stamps.py: jobs keep fingerprints, so any change here would make pages look changed.
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?(?: ?(?:z|utc|gmt)\b)?(?: ?[+-]\d\d:?\d\d)?"
_STAMP = re.compile(
    rf"""\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,?\ )?(?:
        \d{{4}}[-/.]\d\d?[-/.]\d\d?(?:t(?=\d))? | \d\d?[-/.]\d\d?[-/.]\d{{4}} | \d\d?/\d\d?/\d\d\b
        | {_DAY}[ -](?:of\ )?{MONTH}(?:,?[ -]\d{{4}})? | {MONTH}\ (?:\d{{4}}|{_DAY}\b(?:,?\ \d{{4}})?)
    )
    | (?<![\d:]){_CLOCK.replace(" ", "[ ]")}(?:\ \d{{4}}\b)?
    | \d{{4}}年\d\d?月\d\d?日
    | \b(?:\d+|an?)\ (?:second|minute|hour|day|week|month|year)s?\ ago\b
    | (?:©|\bcopyright)\ ?(?:\d{{4}}\ ?[-\u2013]\ ?)?\d{{4}}
    | \b(?:generated|rendered|served)\ (?:in|at)\ [\d.]+(?![\d.:/-]|\ {MONTH})
    | \b1\d{{9}}(?:\.\d+)?\b  # seconds since 1970
    """,
    re.VERBOSE,
)


def fingerprint(headers: HeaderMap, body: bytes) -> str:
    """`body` has its content encoding undone. Of what is not HTML or plain text, every byte counts."""
    media, content_type = media_type(headers), b",".join(reversed(headers.get(b"content-type", ())))
    if media in HTML_TYPES or (not media and looks_like_html(body)):
        body = _of_html(body, content_type, xhtml=media in XHTML_TYPES)
    elif media == "text/plain":
        body = _without_dates(decode_text(body, content_type)[0])
    return blake2b(body, digest_size=12).hexdigest()


def _without_dates(text: str) -> bytes:
    return " ".join(_STAMP.sub(" ", " ".join(text.lower().split())).split()).encode(errors="replace")


def _of_html(body: bytes, content_type: bytes, *, xhtml: bool) -> bytes:
    tree = whole_tree(to_utf8(body, content_type)[0], xhtml=xhtml)
    if tree is None or tree.root is None:
        return body
    tree.strip_tags(_HIDDEN)
    headings = [node.text(separator=" ") for node in _affordable(tree.css("header h1"), len(body))]
    for node in _banners(tree, len(body)):
        node.decompose(recursive=False)
    # Queries are left out, as that is where session ids and cache busters go.
    targets = [
        (node.attributes.get("href") or node.attributes.get("src") or "").partition("?")[0]
        for node in tree.css("a[href], img[src]")
    ]
    text = " ".join([*headings, tree.root.text(separator=" ")])
    return _without_dates(text) + " ".join(["", *targets]).encode(errors="replace")


def _words(node: LexborNode) -> int:
    return len(node.text(separator=" ").split())


def _affordable(nodes: Iterable[LexborNode], size: int) -> Iterator[LexborNode]:
    """Elements nest, so reading each of them could take the square of the page's size."""
    room = _READINGS * size
    for node in nodes:
        if (room := room - len(node.html or "")) < 0:
            return
        yield node


def _boilerplate(tree: LexborHTMLParser, size: int) -> Iterator[LexborNode]:
    """Headers, footers and menus, unless one holds most of the page, as when a tag was left unclosed."""
    inside = {node.mem_id for node in tree.css(f":is({_MAIN}, article) :is(header, footer)")}
    most = max(_NAMED_BANNER_WORDS, _words(tree.body) / 2) if tree.body and not tree.css_first(_MAIN) else inf
    for node in _affordable(tree.css(_BOILERPLATE), size):
        if node.mem_id not in inside and not node.css_first(_MAIN):
            words = _words(node)
            if words <= most or words - sum(map(_words, _affordable(node.css("a"), size))) <= most:
                yield node


def _banners(tree: LexborHTMLParser, size: int) -> list[LexborNode]:
    named = (
        node
        for node in tree.css("body [class], body [id]")
        if _BANNER_NAME.search(f"{node.attributes.get('class')} {node.attributes.get('id')}")
    )
    found = list(_boilerplate(tree, size))
    found += [
        node
        for node in _affordable(named, size)
        if not node.css_first(f"{_MAIN}, article, h1") and _words(node) <= _NAMED_BANNER_WORDS
    ]
    # A short line above the main part of a page is a banner, whatever its name.
    above = tree.css_first(_MAIN)
    while above is not None and above.tag not in ("body", "html"):
        if (before := above.prev) is None:
            above = above.parent
            continue
        above = before
        if above.tag in ("p", "div") and _words(above) <= _BANNER_WORDS and len(above.css("a, h1")) <= 1:
            found += [] if above.css_first("h1") else [above]
    return list({node.mem_id: node for node in found}.values())
