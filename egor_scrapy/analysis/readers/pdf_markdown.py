"""Markdown from a PDF's lines. It marks no structure, so that is told from their size and spacing."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from egor_scrapy.analysis.readers.content import one_line
from egor_scrapy.analysis.readers.markdown import escape

_BULLET = re.compile(r"[•◦▪‣●\uf0b7]\s*")
_HEADING_RATIO, _LONGEST_HEADING = 1.15, 150
_LINE_SPACING = 1.5  # times the size of the type; lines further apart are in different paragraphs


class PdfLine(NamedTuple):
    text: str
    size: int  # in points
    top: float  # the baselines of its first and last characters, which differ after a hyphen
    bottom: float


def lines_of(raw: Any, page: Any) -> Iterator[PdfLine]:
    """`page` is PDFium's text of one."""
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()

    def measure(place: int) -> tuple[int, float]:
        index = raw.FPDFText_GetCharIndexFromTextIndex(page, place)
        raw.FPDFText_GetMatrix(page, index, matrix)
        raw.FPDFText_GetCharOrigin(page, index, x, y)
        size = raw.FPDFText_GetFontSize(page, index) * math.hypot(matrix.c, matrix.d)
        return round(size) if math.isfinite(size) else 0, y.value

    for line in re.finditer(r"\S(?:[^\r\n]*\S)?", page.get_text_range()):
        (first, top), (last, bottom) = measure(line.start()), measure(line.end() - 1)
        if text := one_line(line[0]):
            yield PdfLine(text, min(first, last), top, bottom)


def as_markdown(lines: Sequence[PdfLine]) -> str:
    sizes: Counter[int] = Counter()
    blocks: list[list[PdfLine]] = []
    for line in lines:
        sizes[line.size] += len(line.text)
        last = blocks[-1][-1] if blocks else None
        follows = last and last.size == line.size and 0 <= last.bottom - line.top <= _LINE_SPACING * line.size
        if follows and not _BULLET.match(line.text):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    usual = max(sizes, key=sizes.__getitem__, default=0)
    larger = sorted((size for size in sizes if size >= usual * _HEADING_RATIO > 0), reverse=True)
    written = []
    for block in blocks:
        text = " ".join(line.text for line in block)
        if block[0].size in larger and len(text) <= _LONGEST_HEADING:
            written.append(f"{'#' * min(larger.index(block[0].size) + 1, 6)} {escape(text)}")
        elif bullet := _BULLET.match(text):
            written.append(f"- {escape(text[bullet.end() :])}")
        else:
            written.append(escape(text))
    return "\n\n".join(written)
