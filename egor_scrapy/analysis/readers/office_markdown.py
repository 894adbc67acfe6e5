"""The headings, lists and tables of an office file's XML, as Markdown. Elements go by their local names."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from io import BytesIO
from xml.etree.ElementTree import Element, iterparse

from egor_scrapy.analysis.readers.content import one_line
from egor_scrapy.analysis.readers.markdown import escape, escape_inline, table

_MOST_COLUMNS, _MOST_REPEATS = 1000, 100
_HEADING = re.compile(r"heading ?([1-9])|title$", re.I)
_DATE_FORMATS = frozenset(map(str, [14, 15, 16, 17, 22]))  # ECMA-376 18.8.30


def local(name: str) -> str:
    return name.rpartition(":")[2]


def _number(text: str | None, most: int) -> int:
    return min(int(text), most) if text and text.isdecimal() else 0


def as_table(rows: Sequence[Sequence[str]]) -> str:
    return table([[escape_inline(cell) for cell in row] for row in rows]) if any(map(any, rows)) else ""


class Outline:
    """Is told of each element and piece of text of a document or slide. `styles` maps ids to names."""

    def __init__(self, styles: Mapping[str, str]) -> None:
        self._styles = styles
        self.blocks: list[str] = []
        self._pieces: list[str] = []
        self._rows: list[list[str]] = []
        self._mark = self._shape_mark = ""
        self._tables = self._lists = self._repeats = 0

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def start(self, name: str, attributes: Mapping[str, str]) -> None:
        values = {local(key): value for key, value in attributes.items()} if attributes else {}
        match name:
            case "tbl" | "table":
                self._tables += 1
            case "tr" | "table-row" if self._tables == 1:
                self._rows.append([])
            case "tc" | "table-cell" | "covered-table-cell" if self._tables == 1:
                self._repeats = _number(values.get("number-columns-repeated"), _MOST_REPEATS) or 1
            case "list":
                self._lists += 1
            case "h":
                self._mark = "#" * (_number(values.get("outline-level"), 6) or 1) + " "
            case "pStyle":
                style = self._styles.get(key := values.get("val", ""), key)
                if heading := _HEADING.match(style):
                    self._mark = "#" * (_number(heading[1], 6) or 1) + " "
                elif style.lower().startswith(("list bullet", "list number")):
                    self._mark = "1. " if "number" in style.lower() else "- "
            case "numId" if values.get("val") != "0":
                self._mark = self._mark or "- "
            case "buChar" | "buAutoNum" | "buNone" if not self._shape_mark.startswith("#"):
                self._mark = {"buChar": "- ", "buAutoNum": "1. ", "buNone": " "}[name]
            case "ph":  # a slide's placeholder; one of no type holds its bullets
                self._shape_mark = {"title": "## ", "ctrTitle": "# ", None: "- "}.get(values.get("type"), "")

    def end(self, name: str) -> None:
        match name:
            case "p" | "h" if not self._tables:
                mark = self._mark or self._shape_mark or "- " * bool(self._lists)
                if text := self._take():
                    self.blocks.append(mark.lstrip() + escape(text))
            case "tc" | "table-cell" | "covered-table-cell" if self._tables == 1 and self._rows:
                self._rows[-1] += [self._take()] * self._repeats
            case "tbl" | "table":
                self._tables -= 1
                if not self._tables:
                    self.blocks.append(as_table([row for row in map(_trimmed, self._rows) if row]))
                    self._rows = []
            case "list":
                self._lists -= 1
            case "sp":
                self._shape_mark = ""
            case "lstStyle":
                self._mark = ""

    def _take(self) -> str:
        text, self._pieces, self._mark = one_line("".join(self._pieces)), [], ""
        return text


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row.pop()
    return row


def shown_text(string: Element) -> str:
    """Of a string in a workbook, without its aids to pronunciation."""
    return one_line("".join(t.text or "" for t in [*string.iterfind("{*}t"), *string.iterfind("{*}r/{*}t")]))


def date_styles(styles: Element) -> set[str]:
    """The numbers of a workbook's cell styles that show a date."""
    dates = _DATE_FORMATS | {
        each.get("numFmtId")
        for each in styles.iterfind("{*}numFmts/*")
        if re.search("[dy]", re.sub(r'".*?"|\[.*?\]|\\.', "", each.get("formatCode", "")), re.I)
    }
    return {str(n) for n, each in enumerate(styles.iterfind("{*}cellXfs/*")) if each.get("numFmtId") in dates}


def sheet_rows(xml: bytes, strings: Sequence[str], dates: set[str], epoch: datetime) -> list[list[str]]:
    """Those that hold something."""
    rows = []
    for _, element in iterparse(BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row: list[str] = []
        for cell in element:
            column = 0
            for letter in cell.get("r", "").rstrip("0123456789"):
                column = column * 26 + ord(letter) - 64
            row += [""] * (min(column, _MOST_COLUMNS) - 1 - len(row))
            kind, value = cell.get("t", "n"), cell.findtext("{*}v", "")
            if (inline := cell.find("{*}is")) is not None:
                value = shown_text(inline)
            elif value and kind == "s":
                value = strings[int(value)]
            elif value and kind == "b":
                value = "TRUE" if value == "1" else "FALSE"
            elif value and kind == "n" and cell.get("s") in dates and 0 < float(value) < 2_900_000:
                moment = epoch + timedelta(seconds=round(float(value) * 86400))
                value = str(moment).removesuffix(" 00:00:00")
            row.append(one_line(value))
        if _trimmed(row):
            rows.append(row)
        element.clear()
    return rows
