"""The tags of a page that hold URLs, found in one pass with no tree.

It follows the tokenizer of WHATWG HTML 13.2.5 and keeps no stack of open elements, so no markup makes it
slower than linear. One regular expression steps over all else, and takes the usual link in the same step.
"""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from html import unescape
from html.entities import html5
from itertools import compress, islice
from typing import NamedTuple

from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.pages.html_limits import ATTRIBUTE, COMMENT, RAW_TEXT_NAMES
from egor_scrapy.web.pages.patterns import PagePattern

_MAX_TAGS = 200_000  # of those that may hold a URL
_MAX_ATTRIBUTES, _MAX_ALL_ATTRIBUTES = 1000, 1_000_000
_MAX_REFERENCES = 4000  # such as &amp;, in one value
_SHORT_TAG = 400
_HREF, _NAME, _ATTRIBUTES, _TEXT = 1, 2, 6, 7  # groups of `_tokens`

_LINK_NAMES = b"a|area|base|frame|link|meta|noscript|template|plaintext"
_EMBED_NAMES = b"img|image|use|source|video|audio|track|embed|object|input"
_EMBED_ATTRIBUTES = b"style|background|src|poster|data-"  # how their names begin
_FRAME_SOURCES = ("src", "data-src", "data-lazy-src")
_COMMON_NAMES = b"code|td|p|li|tr|div|th|em|var|dd|dt|span|ul|h[1-6]|pre|dl|table|strong|br|b|i"
_RAW_NAMES = b"|".join(RAW_TEXT_NAMES)
# 13.2.5.15 to 13.2.5.31: after "<!--", a script may hold "<script>" and "</script>" in pairs.
_SCRIPT_TEXT = (
    rb"(?:[^<]++|<!(?=--)(?:[^<-]++|-(?!->)|<(?i:script)[\s/>](?:[^<-]++|-(?!->)|%(more)s|(?!))*+"
    rb"(?:</(?i:script)|)|%(more)s|(?!))*+|%(more)s|(?!))*+" % {b"more": rb"<(?!/(?i:script)[\s/>])"}
)
_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+))|)""", re.A)
_REFERENCE = re.compile(r"&(?:#(?:([0-9]{1,99}+)|[xX]([0-9a-fA-F]{1,99}+));?|([a-zA-Z0-9]++(?:;|(?!=))))")


class Tag(NamedTuple):
    name: str
    attributes: dict[str, str]  # shared between pages: not to be changed
    text: str  # of a script or style
    in_noscript: bool


@dataclass(slots=True)
class Markup:
    """References are as written, in the order of the page. Some have lost their fragment."""

    hrefs: list[str] = field(default_factory=list)  # of links and frames
    nofollow_hrefs: list[str] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)  # base, link, meta and, if asked for, what may embed
    cut: bool = False  # it is over a limit, and only its start was read


def _repeated(*choices: bytes) -> bytes:
    # Before Python 3.11.5, a possessive loop ends in the wrong place unless its last choice fails at once.
    return b"(?:%s|(?!))*+" % b"|".join(choices)


@cache
def _tokens(xhtml: bool, embeds: bool) -> PagePattern:
    """Each match gives the href of a plain link; or a tag's name, attributes, and the text that it holds."""
    names = b"|".join([_LINK_NAMES, _RAW_NAMES, *[_EMBED_NAMES] * embeds])
    harmless = b"(?!(?i:%s))" % _EMBED_ATTRIBUTES if embeds else b""
    plain = rb'%s[a-z-]++="[^"]*+"' % harmless
    attributes = _repeated(b" " + plain, rb"[\s/]*+" + harmless + ATTRIBUTE)
    other_tag = rb"(?!(?i:%s|/template|/noscript)[\s/>])/?[a-zA-Z][^\s/>]*+%s[\s/]*+>" % (names, attributes)
    no_tag = rb"(?![a-zA-Z]|/[a-zA-Z])(?:%s|[!?/][^>]*+|<+(?=<)|)" % COMMENT
    others = _repeated(rb'\s++(?!href=|rel="[^"]*?(?:&|(?i:nofollow)))' + plain)
    # Each choice begins just after a "<". The first three add nothing to the last, but take fewer steps.
    choices = (
        rb"/(?:span>|(?!template|noscript)[a-z0-9]++>)",
        rb'span class="[^"]*+">',
        rb'(?:%s)(?: class="[^"]*+"|)>' % _COMMON_NAMES,
        rb'a%s(?:\s++href="#[^"]*+"%s|)>' % (others, others),  # it leads to no other page
        rb"(?!a )(?:%s|%s)" % (no_tag, other_tag),
    )
    skipped = rb"[^<]*+<(?:(?:%s|(?!))[^<]*+<?+)*+" % b"|".join(choices)
    link = rb'a%s\s++href="([^"#]*+)(?<!&)[^"]*+"%s>' % (others, others)
    # In SVG and in XML, <title/> is closed. In HTML it would hide the rest of the page.
    is_open = rb"(?<!/>)" if xhtml else rb"(?!(?<=/>)(?(title)|(?!)))"
    name = rb"(?P<raw>(?i:(?P<script>script)|(?P<title>title|style)|%s))(?=[\s/>])" % _RAW_NAMES
    text = rb"(?(script)%s|%s)" % (_SCRIPT_TEXT, _repeated(rb"[^<]++", rb"<(?!/(?i:\2)[\s/>])"))
    tag = rb"((?>%s|/?[^\s/>]++))(%s)[\s/]*+>(?(raw)(?:%s(%s)|))" % (
        name,
        _repeated(ATTRIBUTE),
        is_open,
        text,
    )
    return PagePattern(rb"%s(?:%s|%s|.*+)|.++" % (skipped, link, tag))


def scan(html: bytes, *, xhtml: bool = False, embeds: bool = False) -> Markup:
    """`html` is in UTF-8. What a template holds is left out, unless it is shown as a shadow root."""
    groups = (_HREF, _NAME, _ATTRIBUTES, _TEXT) if embeds else (_HREF, _NAME, _ATTRIBUTES)
    plain, names, all_attributes, *texts = _tokens(xhtml, embeds).columns(html, groups, _MAX_TAGS + 2)
    is_cut = any(plain[_MAX_TAGS:]) or any(names[_MAX_TAGS:])
    if "&" in "".join(plain):
        plain = [_unescaped(target) if "&" in target else target for target in plain]
    markup = Markup()
    hrefs, templates, in_noscript, work, taken = markup.hrefs, 0, False, 0, 0
    for at in compress(range(_MAX_TAGS), names):
        name = names[at].lower() if names[at].isascii() else names[at]  # a Kelvin sign would become a "k"
        if name in ("script", "style", "title") and not embeds:
            continue
        if taken < at and not templates:
            hrefs += filter(None, plain[taken:at])
        taken, raw, text = at + 1, all_attributes[at], texts[0][at] if texts else ""
        attributes = (_remembered if len(raw) < _SHORT_TAG else _attributes)(raw)
        if (work := work + len(attributes)) > _MAX_ALL_ATTRIBUTES:
            markup.cut = True
            return markup
        if name == "plaintext":
            return markup
        if name == "template":
            templates += bool(templates) or "shadowrootmode" not in attributes
        elif templates:
            templates -= name == "/template"
        elif name in ("link", "meta", "base"):
            markup.tags.append(Tag(name, attributes, text, in_noscript))
        elif name in ("noscript", "/noscript"):
            in_noscript = name == "noscript"
        else:
            if name in ("a", "area"):
                if target := attributes.get("href", attributes.get("xlink:href", "")):
                    (markup.nofollow_hrefs if "nofollow" in rel_of(attributes) else hrefs).append(target)
            elif name in ("iframe", "frame"):
                hrefs += filter(None, map(attributes.get, _FRAME_SOURCES))
            if embeds and name[0] != "/":
                markup.tags.append(Tag(name, attributes, text, in_noscript))
    if not templates:
        hrefs += filter(None, plain[taken:_MAX_TAGS])
    markup.cut = is_cut
    return markup


def base_of(markup: Markup, url: str) -> str:
    """WHATWG HTML 4.2.3: the first base element that has an href counts, even if that is invalid."""
    for name, attributes, _, _ in markup.tags:
        if name == "base" and "href" in attributes:
            return normalize(attributes["href"], url) or url
    return url


def rel_of(attributes: dict[str, str]) -> list[str]:
    return attributes["rel"].lower().replace(",", " ").split() if "rel" in attributes else []


def _attributes(text: str) -> dict[str, str]:
    """Of two with one name, the first counts."""
    if len(text) <= 2 * _MAX_ATTRIBUTES:
        found = _ATTRIBUTE.findall(text)
    else:
        found = [each.groups("") for each in islice(_ATTRIBUTE.finditer(text), _MAX_ATTRIBUTES)]
    attributes = {name.lower(): double or single or bare for name, double, single, bare in reversed(found)}
    return {name: _unescaped(value) for name, value in attributes.items()} if "&" in text else attributes


_remembered = lru_cache(maxsize=1024)(_attributes)  # a site's pages share most of their heads


def _unescaped(value: str) -> str:
    return _REFERENCE.sub(_character, value, _MAX_REFERENCES)


def _character(found: re.Match[str]) -> str:
    """13.2.5.73: in an attribute, "&copy=1" and "&copyright" stay as they are."""
    if found[3]:
        return html5.get(found[3], found[0])
    code = int(found[2], 16) if found[2] else int(found[1])
    return unescape(f"&#{code};") or chr(code)
