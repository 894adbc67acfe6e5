"""Whether an HTML tree can be built for a page in bounded time and memory.

The standard's tree builder is quadratic in three ways: each tag may search all open elements, each
attribute is compared with those before it, and each unclosed formatting element is copied, with its
attributes, into every later block. The estimates lean high. A wrong "no" costs little, since
links need no tree: the page goes without anchor text, a sketch, or the layout of its text.
"""

import re
from collections import Counter

_MAX_BYTES = 4 << 20
_MAX_TAGS = 200_000
_MAX_SEARCHED = 30_000_000  # open elements looked at, about 6 ns each
_MAX_COPIED = 500_000  # nodes and attributes copied, about 200 bytes each
_MAX_ATTRIBUTES = 200  # of one tag
_MAX_ALL_ATTRIBUTES = 500_000
_MAX_NAMES = 20_000  # lexbor keeps tag and attribute names in tables that never grow
# Below these, the worst nesting or run of attributes takes about a third of a second.
_FEW_TAGS = 10_000
_FEW_BYTES = 48 << 10
_FEW_BYTES_IN_SHORT_TAGS = 256 << 10

# WHATWG HTML 13.2.5.32 to 13.2.5.40. A quote that is never closed takes the rest of the page.
ATTRIBUTE = rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?+|'[^']*+'?+|[^\s>]*+))?+"""
COMMENT = rb"!--(?:-?>|.*?(?:--!?>|\Z))"
RAW_TEXT_NAMES = (b"script", b"style", b"title", b"textarea", b"xmp", b"iframe", b"noembed", b"noframes")

_FORMATTING = frozenset(b"a b big code em font i nobr s small strike strong tt u".split())
# These hold nothing, or nest only inside an element that is counted.
_UNCOUNTED = frozenset(
    b"area base br col embed frame hr img input link meta param source track wbr"
    b" p option tbody td tfoot th thead tr head".split()
)
_ITEMS = {b"li": (b"li",), b"dd": (b"dd", b"dt"), b"dt": (b"dd", b"dt")}
_BLOCKS = frozenset(
    b"article aside blockquote center dd div dl dt figure footer h1 h2 h3 h4 h5 h6 header li main nav ol"
    b" pre section table ul".split()
)
_SCOPES = frozenset(b"table caption object applet marquee template select svg math".split())
_INLINE = _FORMATTING | {b"span", b"label", b"sub", b"sup"}
_CLOSED_BY_BLOCK = _INLINE | _BLOCKS - {b"table", b"ol", b"ul"}

_ATTRIBUTES = rb"(?:%s){0,%d}+[\s/]*+" % (ATTRIBUTE, _MAX_ATTRIBUTES)
_RAW_TEXT = b"|".join(
    rb"%s(?=[\s>])%s>(?:[^<]++|<(?!/%s))*+" % (name, _ATTRIBUTES, name) for name in RAW_TEXT_NAMES
)
# The next two are for a page in lower case.
_TAG = re.compile(rb"<(?:%s|(%s)|(/?)([a-z][^\s/>]*+)(%s)(>|\Z|))" % (COMMENT, _RAW_TEXT, _ATTRIBUTES), re.S)
# Reaches the end unless a tag has too many attributes, or would add them to <html> or <body>.
_SHORT_TAGS = re.compile(
    rb"(?:[^<]*+<(?:%s|%s|(?!/?[a-z])|(?!body|html)/?[^\s/>]++%s(?:>|\Z)))*+[^<]*+"
    % (COMMENT, _RAW_TEXT, _ATTRIBUTES),
    re.S,
)
_LONG_TAG_OR_ROOT = re.compile(rb"<(?:[a-z]([^>]{2000})|body|html)")
_QUOTED_BRACKET = re.compile(rb"""=\s*+(?:"[^">]*+|'[^'>]*+)>""")
_ATTRIBUTE_NAME = re.compile(rb"(?=[\s/]*+([^\s/>][^\s/>=]*+))" + ATTRIBUTE)
_PLAIN_END = rb"""(?: [a-z-]++="[^"]*+")*+ ?/?>[^<]*+"""
_INLINE_TAG = rb"<(?!/?\1\b)/?(?:span|code|em|strong|b|i|a|img|br)" + _PLAIN_END
# A formatting element that is not closed within a few inline tags. Spelt out, as re.I is much slower.
_LOOSE_FORMATTING = re.compile(
    rb"<([aAiIuU]|[bB](?:[iI][gG]|)|[sS](?:[mMtT](?i:all|rike|rong)|)|[eE][mM]|[cC](?i:ode)|[fF](?i:ont)"
    rb"|[nN](?i:obr)|[tT][tT])(?=[\s/>])"
    rb"(?!%s(?:</\1>|(?:%s){1,12}+</\1>))((?:%s)*+)" % (_PLAIN_END, _INLINE_TAG, ATTRIBUTE)
)


def tree_is_affordable(html: bytes) -> bool:
    if len(html) > _MAX_BYTES or (tags := html.count(b"<")) > _MAX_TAGS:
        return False
    if (
        tags <= _FEW_TAGS
        and len(html) <= _FEW_BYTES_IN_SHORT_TAGS
        and _loose_weight(html) * tags <= _MAX_COPIED
        and (len(html) <= _FEW_BYTES or _tags_are_short(html.lower()))
    ):
        return True
    tokens = _TAG.findall(html.lower())
    return _names_are_few(tokens) and _walk_is_cheap(tokens)


def _weight(attributes: bytes) -> int:
    """The cost of one copy of an element."""
    pieces = len(attributes.split(None, 1000)) + attributes.count(b"=") + attributes.count(b"/") // 2
    return 2 + pieces + len(attributes) // 100


def _loose_weight(html: bytes) -> int:
    link = others = 0
    for name, attributes in _LOOSE_FORMATTING.findall(html):
        if name in b"aA":
            link = max(link, _weight(attributes))  # a new link closes the last
        else:
            others += _weight(attributes)
    return link + others


def _tags_are_short(html: bytes) -> bool:
    # Where no value holds a ">", each tag ends at the first one, and its length bounds its attributes.
    long_tags = _LONG_TAG_OR_ROOT.findall(html)
    if len(long_tags) <= 4 and not any(long_tags) and not _QUOTED_BRACKET.search(html):
        return True
    at = 0
    for _ in range(4):  # room for <html> and <body>, and a stray pair
        at = found.end() if (found := _SHORT_TAGS.match(html, at)) else at
        if at == len(html):
            return True
        tag = _TAG.match(html, at)
        if not tag or not tag[5]:
            return False
        at = tag.end()
    return False


def _names_are_few(tokens: list[tuple[bytes, ...]]) -> bool:
    if any(name and not end and len(attributes) > 400 for _, _, name, attributes, end in tokens):
        return False  # a tag with too many attributes
    names, total = {token[2] for token in tokens}, 0
    for attributes, count in Counter(token[3] for token in tokens).items():
        found = _ATTRIBUTE_NAME.findall(attributes)
        names.update(found)
        total += len(found) * count
        if total > _MAX_ALL_ATTRIBUTES:
            return False
    return len(names) <= _MAX_NAMES


def _walk_is_cheap(tokens: list[tuple[bytes, ...]]) -> bool:
    """Follow the open elements roughly, taking one as closed only where the standard surely does."""
    stack: list[bytes] = []
    unclosed: dict[bytes, list[int]] = {name: [] for name in _FORMATTING}
    searched = copied = weight = roots = 0
    in_svg = False
    for raw_text, closing, name, attributes, _ in tokens:
        searched += len(stack)
        if raw_text.count(b"<") > 50 and (b"svg" in stack or b"math" in stack):
            return False  # there, a style or script holds markup
        if searched > _MAX_SEARCHED or copied > _MAX_COPIED:
            return False
        if not name:
            continue
        if (weights := unclosed.get(name)) is not None:
            if weights and (_in_scope(stack, name) if closing else name == b"a"):
                weight -= weights.pop()
            if not closing:
                weights.append(_weight(attributes))
                weight += weights[-1]
        elif not closing:
            copied += weight
        if name in _UNCOUNTED:
            copied += weight if closing else 0
        elif closing:
            in_svg = in_svg and name != b"svg"
            if stack and stack[-1] == name:
                stack.pop()
            else:
                copied += weight
                _close(stack, name)
        elif name in (b"html", b"body"):
            roots += len(attributes)
            searched += roots * len(attributes) // 16
        elif not (in_svg and attributes.endswith(b"/")) or name in _CLOSED_BY_BLOCK:
            in_svg = name == b"svg" or (in_svg and name not in _CLOSED_BY_BLOCK)
            if not stack or stack[-1] not in _ITEMS.get(name, ()):
                stack.append(name)
    return True


def _in_scope(stack: list[bytes], name: bytes) -> bool:
    nearest = (other for other in stack[:-33:-1] if other == name or other in _SCOPES)
    return next(nearest, name) == name


def _close(stack: list[bytes], name: bytes) -> None:
    passed = _CLOSED_BY_BLOCK if name in _BLOCKS else _INLINE
    for index in range(len(stack) - 1, max(len(stack) - 9, -1), -1):
        if stack[index] == name:
            del stack[index:]
            return
        if stack[index] not in passed:
            return
