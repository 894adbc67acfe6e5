"""Chooses the main part of a page. It keeps or drops whole blocks, and never changes one.

The extractor is good at finding an article, but leaves holes in it, and on a manual these are the headings,
code and tables. So its choice only points to a box, and what is in that box stays unless it is furniture.
"""

from collections.abc import Collection, Iterable
from itertools import accumulate

from egor_scrapy.analysis.readers.page.blocks import PHRASE, Box, Layout, TextBlock
from egor_scrapy.analysis.readers.page.extractor import article_blocks
from egor_scrapy.analysis.readers.page.furniture import is_furniture, is_label
from egor_scrapy.analysis.readers.page.repeats import without_template

_SENTENCE, _ARTICLE = 80, 200  # the letters that each has at least
_MOSTLY_LINKS = 0.8
_STOPS = tuple(".!?。！？।؟")


def main_blocks(layout: Layout, template: Collection[int] = ()) -> list[TextBlock]:
    """`template` has the keys of the blocks that the site repeats."""
    blocks = [layout.blocks[place] for place in _MainPart(layout).places()] if layout.blocks else []
    return without_template(blocks, template) if template else blocks


class _Sums:
    """Adds up a value of each block over any box."""

    def __init__(self, values: Iterable[float]) -> None:
        self._before = [0, *accumulate(values)]
        self.total = self._before[-1]

    def __call__(self, box: Box) -> float:
        return self._before[box.end] - self._before[box.start]


class _MainPart:
    """Blocks are known by their places in the page."""

    def __init__(self, layout: Layout) -> None:
        self._blocks, self._boxes = layout
        self._all = range(len(self._blocks))
        self._article = article_blocks(layout)
        self._article_boxes = {self._blocks[place].box.parent for place in self._article}
        self._linked = [block.linked for block in self._blocks]
        self._sizes = [block.size for block in self._blocks]
        self._unlinked = [size * (1 - share) for size, share in zip(self._sizes, self._linked, strict=True)]
        self._furniture = self._find_furniture()

    def places(self) -> list[int]:
        worth = _Sums(map(self._worth, self._all))
        box = max(reversed(self._boxes), key=worth)
        if worth(box) < _ARTICLE:  # a list, a form or a short note
            return self._inside(self._marked_main(box) or self._boxes[0])
        code = _Sums(map(self._has_code, self._all))
        if code.total < 2:
            return self._as_article(self._widened(box, _Sums(map(self._chosen_size, self._all)), 0.8))
        # The sections of a manual are all its own, whichever of them has the most prose.
        box = self._widened(box, code, 1)
        return self._inside(self._marked_main(box) or self._with_title(box))

    def _find_furniture(self) -> list[bool]:
        """A name such as "sidebar-left" also stands on boxes around the article, so those do not count."""
        article = self._article or self._all
        chosen = _Sums(size * (place in article) for place, size in enumerate(self._unlinked))
        found: set[Box | None] = set()
        for box in self._boxes[1:]:
            may_be = chosen(box) <= chosen.total / 2 or box.tag == "nav"
            if box.parent in found or (
                may_be and is_furniture(box, self._blocks[box.start], self._blocks[box.end - 1])
            ):
                found.add(box)
        return [block.box in found or is_label(block) for block in self._blocks]

    def _worth(self, place: int) -> float:
        """What a box gains by holding this block."""
        size, unlinked = self._sizes[place], self._unlinked[place]
        if self._furniture[place]:
            return -size * 0.3
        if place in self._article:
            return unlinked
        if self._blocks[place].kind in ("code", "row"):
            return unlinked / 2
        if unlinked >= max(_SENTENCE, size / 2):
            return 0 if self._article else unlinked
        return -size * 0.7

    def _chosen_size(self, place: int) -> float:
        return self._unlinked[place] if place in self._article and not self._furniture[place] else 0

    def _has_code(self, place: int) -> bool:
        block = self._blocks[place]
        styles = (style for cell in block.cells for _, style in cell)
        return not self._furniture[place] and (block.kind == "code" or any(style.code for style in styles))

    def _widened(self, box: Box, amount: _Sums, share: float) -> Box:
        while box.parent and amount(box) < amount.total * share:
            box = box.parent
        return box

    def _marked_main(self, box: Box | None) -> Box | None:
        """The box around this one that the page calls its main part."""
        while box and box.tag != "main" and box.get("role") != "main":
            box = box.parent
        return box

    def _with_title(self, box: Box) -> Box:
        """Widened to hold the last of the highest headings that come before its end."""
        headings = [p for p in range(box.end) if self._blocks[p].kind == "heading" and not self._furniture[p]]
        title = min(reversed(headings), key=lambda place: self._blocks[place].box.tag, default=box.start)
        while box.parent and box.start > title:
            box = box.parent
        return box

    def _inside(self, box: Box) -> list[int]:
        return [place for place in range(box.start, box.end) if not self._furniture[place]]

    def _as_article(self, box: Box) -> list[int]:
        """Without links to other articles, and what stands before the first sentence and after the last."""
        kinds = [block.kind for block in self._blocks]
        places = [p for p in self._inside(box) if not self._is_link(p)]
        core = [p for p in places if self._is_core(p)]
        if not core:
            return places
        before = core[0] - 1
        while before > 0 and self._is_link(before) and not self._furniture[before]:  # a table of contents
            before -= 1
        title = [p for p in range(max(min(box.start, before - 1), 0), core[0]) if kinds[p] == "heading"]
        title = [p for p in title if not self._furniture[p] and self._linked[p] < _MOSTLY_LINKS]
        body = [p for p in places if core[0] <= p <= core[-1]]
        # A heading that is a link, with no text of its own below it, is another article's.
        body = [
            p
            for p, following in zip(body, [*body[1:], core[-1]], strict=True)
            if kinds[p] != "heading" or self._linked[p] < _MOSTLY_LINKS or self._is_core(following)
        ]
        return title + body

    def _is_link(self, place: int) -> bool:
        block = self._blocks[place]
        in_list = block.box.parent is not None and block.box.parent.tag == "li"
        may_be = block.kind == "paragraph" or (block.kind == "heading" and in_list)
        return may_be and self._linked[place] >= _MOSTLY_LINKS and self._unlinked[place] < PHRASE

    def _is_core(self, place: int) -> bool:
        """Whether an article may begin or end with this block."""
        block, size = self._blocks[place], self._unlinked[place]
        if block.kind != "paragraph":
            return block.kind != "heading"
        if self._article and place not in self._article:
            return size >= _SENTENCE and block.box.parent in self._article_boxes
        return size >= PHRASE or block.box.tag in ("li", "dt", "dd") or block.text.endswith(_STOPS)
