"""Cuts a page's tree into blocks, as a reader sees them."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from egor_scrapy.analysis.readers.content import clean
from egor_scrapy.analysis.readers.page.blocks import (
    BREAK,
    Box,
    Kind,
    Layout,
    Run,
    Style,
    TextBlock,
    lines_of,
    names_in,
    text_of,
)
from egor_scrapy.analysis.readers.page.composition import Composition

_Nodes = Iterator[LexborNode]
_Attributes = dict[str, str | None]

_UNSEEN = names_in(
    "-comment script style title desc noembed noframes iframe datalist rp rt rtc annotation annotation-xml"
    " img path link meta input source"
)
_HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
_PREFORMATTED = frozenset(("pre", "textarea", "xmp", "listing"))
_BOXES = (
    _HEADINGS
    | _PREFORMATTED
    | names_in(
        "address article aside blockquote body button caption center dd details dialog div dl dt fieldset"
        " figcaption figure footer form header hgroup hr legend li main menu nav noscript ol option p section"
        " summary table td text th tr ul"
    )
)
_CODE = frozenset(("code", "kbd", "samp", "tt"))
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "strike": "~~"}
# Raised, but no exponent: the "st" of 1st, a mark such as ®, a note such as [1].
_NO_EXPONENT = re.compile(r"(?i:st|nd|rd|th|e?re?|ème|[mn]e|lle|tm|sm)|[ºª]|\W*|\[.*")
_ONE_TERM = re.compile(r"[-+\u2212]?[\w.,]+|\(.*\)")
_MATH_SIGNS = {"msup": "^", "msub": "_", "msubsup": "_^", "mfrac": "/"}
_PERMALINKS = ("¶", "#", "§", "🔗")  # a link to a fragment with only this text shows as a handle, if at all
_MAX_SPAN = 30  # columns; the empty cells that stand for them must not outgrow the page
_LONG_ROW = 1500  # characters
_MAX_LINK_RUNS = 1000
_PLAIN = Style()


class LayoutReader:
    """Each element is a generator of its children, so no depth of nesting overflows the stack."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self.layout = Layout([], [])
        self.anchors: list[tuple[LexborNode, str]] = []  # with their text
        self._seen: list[str] = []  # all text so far
        self._composition = Composition(tree)
        self._box = Box("html", {}, None, 0)
        self._kind: Kind = "paragraph"
        self._style = _PLAIN
        self._runs: list[Run] = []
        self._cells: list[list[Run]] = []
        self._spanned: dict[int, int] = {}  # for a column of the table, the rows that a cell above covers
        self._has_header = False  # of the table
        self._numbers: dict[Box, int] = {}  # the next of each ordered list
        if tree.body:
            self._read(tree.body)

    def _read(self, body: LexborNode) -> None:
        stack = [self._boxed("body", body.attributes, self._composition.children(body, "body"))]
        replaced = self._composition.replaced
        while stack:
            for node in stack[-1]:
                if (tag := node.tag or "-comment") in _UNSEEN or (replaced and node.mem_id in replaced):
                    continue
                if tag == "-text":
                    self._seen.append(text := node.text_content or "")
                    self._runs.append((text, self._style))
                elif children := self._enter(node, tag):
                    stack.append(children)
                    break
            else:
                stack.pop()

    def _enter(self, node: LexborNode, tag: str) -> _Nodes | None:
        attributes = node.attributes
        if (
            attributes.get("hidden", "until-found") != "until-found"
            or attributes.get("class") == "katex-html"
        ):
            return None  # KaTeX writes each formula twice
        if tag == "br":
            self._break()
            return None
        children = self._composition.children(node, tag)
        if tag in _BOXES:
            if self._kind == "row" and tag in ("td", "th"):
                return self._cell(attributes, children)
            if tag == "button" and text_of(self._runs[-3:]):  # in a sentence
                return self._styled(self._style._replace(href=""), self._between(" ", children))
            if self._kind != "paragraph":
                return self._on_own_line(children)
            if tag == "table":
                children = self._table(node, children)
            row = tag == "tr" and _holds_data(node, has_header=self._has_header)
            return self._boxed(tag, attributes, children, row=row)
        if tag in ("sup", "sub"):
            return self._raised(tag, children)
        if tag in _MATH_SIGNS:
            return self._formula(_MATH_SIGNS[tag], node)
        href, code, emphasis, names = self._style
        if tag in ("a", "area") and "href" in attributes:
            children = self._anchor(node, href := attributes["href"] or "", children)
        if name := attributes.get("class"):
            names = f"{names[-200:]} {name}"
        return self._styled(
            Style(href, code or tag in _CODE, emphasis or _EMPHASIS.get(tag, ""), names), children
        )

    def _anchor(self, node: LexborNode, href: str, children: Iterable[LexborNode]) -> _Nodes:
        start, runs, first = len(self._seen), self._runs, len(self._runs)
        yield from children
        is_short = runs is self._runs and len(runs) - first < 10
        if "#" in href and is_short and self._kind != "code" and text_of(runs[first:]) in _PERMALINKS:
            del runs[first:]
        self.anchors.append((node, "".join(self._seen[start : start + _MAX_LINK_RUNS])))

    def _styled(self, style: Style, children: Iterable[LexborNode]) -> _Nodes:
        outer, self._style = self._style, style
        yield from children
        self._style = outer

    def _between(self, space: str, children: Iterable[LexborNode]) -> _Nodes:
        self._runs.append((space, _PLAIN))
        yield from children
        self._runs.append((space, _PLAIN))

    def _on_own_line(self, children: Iterable[LexborNode]) -> _Nodes:
        """A box inside a heading, a row or code does not end that block."""
        self._end_line()
        yield from children
        self._end_line()

    def _end_line(self) -> None:
        self._seen.append(" ")
        if self._runs and not (self._kind == "code" and self._runs[-1][0].endswith("\n")):
            self._runs.append(BREAK)

    def _break(self) -> None:
        self._seen.append(" ")
        last = next((run for run in self._runs[:-4:-1] if run is BREAK or run[0].strip()), None)
        if last is BREAK and self._kind == "paragraph":  # an empty line parts paragraphs
            self._end_block()
        else:
            self._runs.append(BREAK)

    def _raised(self, tag: str, children: Iterable[LexborNode]) -> _Nodes:
        runs, start = self._runs, len(self._runs)
        yield from children
        if runs is not self._runs or len(runs) - start > 50 or not (text := text_of(runs[start:])):
            return
        if tag == "sup" and not _NO_EXPONENT.fullmatch(text):
            self._mark("^", start)
        elif tag == "sub" and text[0].isdigit() and start and runs[start - 1][0][-1:].isdigit():
            self._mark("_", start)

    def _formula(self, signs: str, node: LexborNode) -> _Nodes:
        for sign, child in zip(["", *signs], node.iter(), strict=False):
            start = len(self._runs)
            yield child
            if (sign or signs == "/") and len(self._runs) - start < 200:
                self._mark(sign, start)

    def _mark(self, sign: str, start: int) -> None:
        """Puts the sign before the runs from `start` on, and brackets around them if they need some."""
        if not _ONE_TERM.fullmatch(text_of(self._runs[start:])):
            sign += "("
            self._runs.append((")", self._style))
        self._runs.insert(start, (sign, self._style))

    def _boxed(
        self, tag: str, attributes: _Attributes, children: Iterable[LexborNode], *, row: bool = False
    ) -> _Nodes:
        self._end_block()
        blocks, boxes = self.layout
        outer, style = self._box, self._style
        if style.names:
            self._style = style._replace(names="")
        self._box = box = Box(tag, attributes, outer if boxes else None, len(blocks))
        boxes.append(box)
        if tag == "li" and outer.tag == "ol":
            box.number = _number(box.get("value"), self._numbers.get(outer, _number(outer.get("start"), 1)))
            self._numbers[outer] = box.number + 1
        self._kind = (
            "row"
            if row
            else "heading"
            if tag in _HEADINGS
            else "code"
            if tag in _PREFORMATTED
            else "paragraph"
        )
        yield from children
        self._end_block()
        box.end = len(blocks)
        if box.end == box.start:
            boxes.pop()
        self._box, self._kind, self._style = outer, "paragraph", style

    def _table(self, node: LexborNode, children: Iterable[LexborNode]) -> _Nodes:
        outer = self._spanned, self._has_header
        self._spanned, self._has_header = {}, node.css_first("th") is not None
        yield from children
        self._spanned, self._has_header = outer

    def _cell(self, attributes: _Attributes, children: Iterable[LexborNode]) -> _Nodes:
        cells, spanned = self._cells, self._spanned
        while spanned.get(len(cells)):
            cells.append([])
        self._runs = []
        yield from children
        columns = max(min(_number(attributes.get("colspan"), 1), _MAX_SPAN - len(cells)), 1)
        if (rows := _number(attributes.get("rowspan"), 1)) > 1:
            spanned.update(dict.fromkeys(range(len(cells), min(len(cells) + columns, _MAX_SPAN)), rows))
        cells += [self._runs, *[[]] * (columns - 1)]
        self._runs = []

    def _end_block(self) -> None:
        self._seen.append(" ")
        runs, cells = self._runs, self._cells
        if not cells and (not runs or (len(runs) == 1 and runs[0][0].isspace())):
            if runs:
                self._runs = []
            return
        self._runs, self._cells = [], []
        if cells:
            text = "\t".join(map(text_of, cells))
            self._spanned = {column: rows - 1 for column, rows in self._spanned.items() if rows > 1}
        elif self._kind == "code":
            text = "".join([text for text, _ in runs])
        elif (text := text_of(runs)) and self._kind == "paragraph" and BREAK in runs:
            text = "\n".join(filter(None, map(text_of, lines_of(runs))))
        if text and (text := clean(text)):
            self.layout.blocks.append(TextBlock(self._kind, text, self._box, cells or [runs]))


def _number(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 9 else default


def _holds_data(row: LexborNode, *, has_header: bool) -> bool:
    """Whether a row reads as one line. Other rows only place the parts of a page side by side."""
    if row.css_first("table"):
        return False
    parts = row.css("p,div,br,li,pre,h1,h2,h3")
    if not parts:
        return True
    if any(part.tag == "h1" or (part.tag == "pre" and "\n" in part.text().strip()) for part in parts):
        return False
    if has_header and not any(part.tag in _HEADINGS for part in parts):
        return True
    if len(row.css("td,th")) == 1:
        return len(parts) == 1 and len(row.text()) < _LONG_ROW
    headed = any(part.tag in _HEADINGS for part in parts)
    return len(parts) < 3 or len(text_of([(row.text(), _PLAIN)])) < (_LONG_ROW // 5 if headed else _LONG_ROW)
