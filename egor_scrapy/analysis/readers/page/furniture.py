"""Tells menus, sidebars, captions and the like by their tags, roles and names."""

import re
from functools import lru_cache

from egor_scrapy.analysis.readers.page.blocks import Box, TextBlock, names_in

_TAGS = names_in("nav aside footer button option textarea dialog menu noscript figcaption text")
_ROLES = names_in("navigation banner contentinfo complementary search dialog menu toolbar")
_NAMES = re.compile(
    r"\b(?:nav(?:bar|igation|header|footer)?|menu|breadcrumbs?|(?:sphinx)?sidebar|footer|comments?|disqus|respond"
    r"|shar(?:e|ing|edaddy)|social|related\w*|recommend\w*|newsletter|subscri\w+|signup|promo\w*|sponsor\w*"
    r"|ads?|advert\w*|cookies?|consent|popup|modal|byline|author|bio|caption|credits?|tags|pagination|pager"
    r"|outbrain|taboola|trending|popular|gallery|slideshow|meta|date|timestamp|sr only|visually ?hidden)\b"
)
_NAVIGATION = re.compile(r"\b(?:nav|menu|footer)")
_NOT_SHOWN = re.compile(r"display:\s*none|visibility:\s*hidden")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|[-_]+")
_TOPIC = re.compile(r"\b(?:tag|category|topic|has|with|no|language|highlight)-\S+")  # says nothing of the box
_NOTE = re.compile(r"footnote|admonition|callout|(?<!\S)(?:note|topic|tip|warning)(?!\S)")
_SECTION = re.compile(r"sect|refentry|chapter|table|example")
_PAGE_PARTS = ("comments", "respond", "sidebar", "footer")


def is_furniture(box: Box, first: TextBlock, last: TextBlock) -> bool:
    """`first` and `last` are blocks of the box."""
    role, classes = box.get("role"), box.get("class")
    if role == "note" or _NOTE.search(classes):
        return False
    if box.tag in _TAGS or role in _ROLES or _NOT_SHOWN.search(box.get("style")):
        return True
    if box.tag == "table":
        return bool(_NAVIGATION.search(classes))
    if first.kind == "code" or box.tag in ("tr", "dt") or _is_quoted(first):  # as an embedded post is
        return False
    if box.tag == "figure":  # what is left of a picture is its caption
        return first.kind == last.kind == "paragraph" and box.end - box.start < 3
    return _names_furniture(classes) or (_names_furniture(box.get("id")) and not _is_section(box, first))


def is_label(block: TextBlock) -> bool:
    """Whether all of a paragraph is in inline elements that are named as furniture."""
    styles = (style for text, style in block.cells[0] if text.strip())
    return block.kind == "paragraph" and all(not s.code and _names_furniture(s.names) for s in styles)


def _is_section(box: Box, first: TextBlock) -> bool:
    """A manual names its sections and entries for their subjects, which may be cookies or comments."""
    if box.tag not in ("div", "section", "ul", "ol", "form"):
        return True
    if box.get("id") in _PAGE_PARTS and (box.tag != "section" or box.get("class")):
        return box.get("class") == "section"
    return first.kind == "heading" or bool(_SECTION.search(box.get("class")))


def _is_quoted(block: TextBlock) -> bool:
    return any(box and box.tag == "blockquote" for box in (block.box, block.box.parent))


@lru_cache(maxsize=4096)
def _names_furniture(names: str) -> bool:
    return bool(names and _NAMES.search(_WORD_START.sub(" ", _TOPIC.sub("", names[:500])).lower()))
