"""A page's marks: short hashes of what it says, by which the planner tells whether a site has said it before.

They are a byte for their kind, four bytes that stand for all the page's words, and four for each mark. The
low two bits of a mark are its weight. A page says something new if its new marks weigh `ENOUGH`.
"""

import re
import struct
from itertools import filterfalse, pairwise
from zlib import crc32

from egor_scrapy.web.pages.blocks import BREAK, runs_of_numbers, text_and_sources, varying_words, words_of

ENOUGH = 3  # a piece of text or a picture has it alone, and a number has 1: a page may show a counter or two
_WHOLE, _GLANCE = b"\x01", b"\x02"
_MAX_MARKS, _MAX_BYTES = 1024, 1 << 20
_SHORT_BLOCK = 8  # words
_SMALL_PAGE = 1500  # bytes
_PASSAGE = re.compile(rb">([^<>]{60,})")
_LEAST_PASSAGE, _MOST_PASSAGE = 9, 300  # words, and bytes
_REMEMBERED = 30_000


class PageMarker:
    """Most real pages have a passage that is new, and a glance at that is enough. The rest are read whole."""

    def __init__(self) -> None:
        self._young: set[int] = set()
        self._old: set[int] = set()

    def marks(self, url: str, media_type: str, body: bytes) -> bytes:
        if media_type and not media_type.endswith(("html", "xml", "calendar")):
            mark = crc32(body) | ENOUGH
            return _packed(_WHOLE, mark, [mark])
        if len(body) > _SMALL_PAGE:
            for start in (len(body) // 2, len(body) // 4):
                if (mark := _passage(url, body, start)) and self._is_new(mark):
                    return _packed(_GLANCE, 0, [mark])
        return _whole(url, body)

    def _is_new(self, mark: int) -> bool:
        if mark in self._young:
            return False
        self._young.add(mark)
        is_new = mark not in self._old
        if len(self._young) > _REMEMBERED:
            self._young, self._old = set(), self._young
        return is_new


def is_whole(marks: bytes) -> bool:
    """If not, they can show that a page says something new, but not that it says nothing new."""
    return marks[:1] == _WHOLE


def signature(marks: bytes) -> bytes:
    """The same for two pages with the same words and pictures. Empty if the page was not read whole."""
    return marks[1:5] if is_whole(marks) else b""


def marks_in(marks: bytes) -> list[bytes]:
    return [marks[at : at + 4] for at in range(5, len(marks), 4)]


def weight_of(mark: bytes) -> int:
    return mark[3] & ENOUGH


def _packed(kind: bytes, words: int, marks: list[int]) -> bytes:
    return kind + struct.pack(f">{len(marks) + 1}I", words, *marks)


def _passage(url: str, body: bytes, start: int) -> int:
    """The mark of the first long block of text from `start` on, or 0."""
    for _ in range(4):
        if not (found := _PASSAGE.search(body, start, start + 20_000)):
            break
        start = found.end()
        if len(found[1].split(None, _LEAST_PASSAGE)) < _LEAST_PASSAGE:
            continue
        opened = body.rfind(b"<script", max(start - 100_000, 0), start)
        if opened >= 0 and body.find(b"</script", opened, start) < 0:
            break
        words = words_of(found[1].strip()[:_MOST_PASSAGE].lower())
        ignored, numbers = varying_words(words, url)
        if len(kept := list(filterfalse((ignored | numbers).__contains__, words))) >= _LEAST_PASSAGE:
            return crc32(b" ".join(kept[: 2 * _LEAST_PASSAGE])) | ENOUGH
    return 0


def _whole(url: str, body: bytes) -> bytes:
    if len(body) > _MAX_BYTES:
        body = body[: _MAX_BYTES // 2] + body[-_MAX_BYTES // 2 :]
    words, pieces = text_and_sources(body)
    ignored, numbers = varying_words(words, url)
    for block in set(b" ".join(filterfalse((ignored | numbers).__contains__, words)).split(BREAK)):
        if len(kept := block.split()) > _SHORT_BLOCK or len(kept) == 1:
            pieces.append(b" ".join(kept))
        else:  # by pairs, as headings such as "red, blue, large" come in endless combinations
            pieces += map(b" ".join, pairwise(kept))
    marks = {crc32(piece) | ENOUGH for piece in pieces}
    all_words = sum(marks) & 0xFFFFFFFF
    for lead, run in runs_of_numbers(words, numbers) if numbers else ():
        marks.add(crc32(b" ".join([lead, *run])) & ~ENOUGH | min(len(run), ENOUGH))
    return _packed(_WHOLE, all_words, sorted(marks)[:_MAX_MARKS])
