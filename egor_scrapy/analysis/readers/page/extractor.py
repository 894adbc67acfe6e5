"""Asks trafilatura which blocks are the article. It sees an outline, and writes none of the text."""

import logging
import re
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from egor_scrapy.analysis.readers.page.blocks import Box, Layout, TextBlock

_NUMBER = re.compile(r"⟦(\d+)⟧")
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff⟦]")
_ATTRIBUTES = ("id", "class", "role", "itemprop", "style", "aria-hidden")
_MAX_DEPTH = 60  # deeper boxes are joined to the one above
_MAX_BLOCKS = 3000  # more make a manual or a listing, and would take seconds
_MAX_TEXT = 600  # characters of a block, which are enough to judge it by


def article_blocks(layout: Layout) -> set[int]:
    """The places of the blocks. Empty if it finds no article."""
    if len(layout.blocks) > _MAX_BLOCKS:
        return set()
    found = _extractor()(_outline(layout))
    return set(map(int, _NUMBER.findall("".join(found.body.itertext())))) if found else set()


@cache
def _extractor() -> Callable[[Any], Any]:
    with warnings.catch_warnings(action="ignore"):  # of SOCKS, for a downloader that is not used
        from trafilatura import bare_extraction
        from trafilatura.settings import Extractor

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)  # it warns of each page with no article
    return partial(bare_extraction, options=Extractor(output_format="python", fast=True, comments=False))


def _outline(layout: Layout) -> Any:
    """The boxes as a tree, with the text of each block and its number."""
    from lxml.html import Element

    root = Element("html")
    elements: dict[Box | None, tuple[Any, int]] = {None: (root, 0)}
    boxes, left_out = layout.boxes[::-1], 0  # up to this place
    for place, block in enumerate(layout.blocks):
        while boxes and boxes[-1].start == place:
            box = boxes.pop()
            if place < left_out or _is_menu(box, layout):
                left_out = max(left_out, box.end)
                continue
            element, depth = elements[box.parent]
            if depth < _MAX_DEPTH:
                given = box.attributes.items()
                names = {k: _NOT_XML.sub(" ", value) for k, value in given if value and k in _ATTRIBUTES}
                element.append(element := root.makeelement(box.tag, names))
            elements[box] = element, depth + 1
        if place < left_out:
            continue
        element = elements[block.box][0]
        if block.kind == "row":
            element.append(element := root.makeelement("td"))
        elif block.box.end - block.box.start > 1:
            element.append(element := root.makeelement("p"))
        _fill(element, block, place)
    return root


def _is_menu(box: Box, layout: Layout) -> bool:
    """Menus are most of a page's blocks, and the extractor would only spend time on removing them."""
    if box.tag == "ul":
        places = range(box.start, box.end)
        return len(places) > 4 and all(layout.blocks[place].linked == 1 for place in places)
    return box.tag in ("nav", "option")


def _fill(element: Any, block: TextBlock, place: int) -> None:
    text = _NOT_XML.sub(" ", block.text[:_MAX_TEXT])
    cut = round(len(text) * (1 - block.linked))
    if cut == len(text):
        element.text = f"{text}⟦{place}⟧"
        return
    element.append(link := element.makeelement("a", {"href": "/"}))
    element.text, link.text = text[:cut], f"{text[cut:]}⟦{place}⟧"
