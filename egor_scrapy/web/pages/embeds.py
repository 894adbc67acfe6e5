"""What a page needs in order to be replayed: images, scripts, style sheets and media."""

import re
from collections.abc import Iterator

from egor_scrapy.web.pages.scan import Tag, rel_of

_URL_ATTRIBUTES = {
    "img": ("src",),
    "script": ("src",),
    "source": ("src",),
    "audio": ("src",),
    "video": ("src", "poster"),
    "track": ("src",),
    "embed": ("src",),
    "input": ("src",),
    "object": ("data",),
    "image": ("src", "href", "xlink:href"),
    "use": ("href", "xlink:href"),
}
_NEEDED_RELS = frozenset(
    ["stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon", "manifest"]
) | {"preload", "modulepreload"}

# WHATWG HTML 4.8.4.3.10: a URL may hold commas; one that does not end in a comma has descriptors.
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)", re.A)
_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_CSS_TOKEN = re.compile(
    rf"(?=[/\"'u@i])(?:/\*.*?(?:\*/|\Z)|{_STRING}|(?:@import|image-set\()\s*+({_STRING})"
    rf"|(?<![\w-])url\(\s*+({_STRING}|(?:[^)\\]++|\\.)*+))",
    re.I | re.S,
)
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.S)
_MAX_CSS = 4 << 20


def embeds_in_tags(tags: list[Tag]) -> Iterator[str]:
    """References as written, in document order."""
    for tag, attributes, text, _ in tags:
        for name in (*_URL_ATTRIBUTES.get(tag, ()), "background"):
            if value := attributes.get(name):
                yield value
        if tag == "link" and _NEEDED_RELS.intersection(rel_of(attributes)):
            yield attributes.get("href") or ""
        if srcset := attributes.get("srcset") or attributes.get("imagesrcset"):
            yield from (found[1].rstrip(",") for found in _CANDIDATE.finditer(srcset))
        if style := attributes.get("style"):
            yield from embeds_in_css(style)
        if tag == "style":
            yield from embeds_in_css(text.decode(errors="replace"))


def embeds_in_css(css: str) -> Iterator[str]:
    """The url() and @import references outside comments and strings (CSS Syntax 4.3)."""
    for found in _CSS_TOKEN.finditer(css, 0, _MAX_CSS):
        if value := found[1] or found[2]:
            if value[0] in "\"'":
                value = value[1:].removesuffix(value[0])
            yield _CSS_ESCAPE.sub(_unescaped, value)


def _unescaped(found: re.Match[str]) -> str:
    if not found[1]:
        return found[2] or ""
    code = int(found[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF else "\ufffd"
