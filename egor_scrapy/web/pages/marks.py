"""A page's marks: short hashes of what it says, by which the planner tells whether a site has said it before.

They are a byte for their kind, four bytes that stand for all the page's words or give the place of a glance,
and four for each mark. The low two bits of a mark are its weight.
A page says something new if its new marks weigh `ENOUGH`.
"""

import re
import struct
from itertools import filterfalse, pairwise
from zlib import crc32

from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.pages.blocks import BREAK, plain_words, runs_of_numbers, text_and_sources, varying_words

ENOUGH = 3  # a piece of text or a picture has it alone, and a number has 1: a page may show a counter or two
_WHOLE, _GLANCE = b"\x01", b"\x02"
_MAX_MARKS, _MAX_BYTES = 1024, 1 << 19
_SHORT_BLOCK, _JOINED_AT_ONCE = 8, 1000  # words
_SMALL_PAGE = 1500  # bytes
# Neither takes code, which may have anything in it.
_PASSAGE = re.compile(rb">([^<>{}=\\]{60,}+)<")
_LABEL = re.compile(rb">([^<>{}=\\]{4,200}+)</")
_REACH, _LABELS = 6000, 6  # bytes that a glance looks at, and short texts that it takes
_LEAST_PASSAGE, _MOST_PASSAGE = 9, 300  # words, and bytes
_NOWHERE = 2  # after the two places that are glanced at
_DOUBTFUL = 8
_REMEMBERED, _WHOLES_KEPT = 30_000, 2000


class PageMarker:
    """Most real pages have a passage that is new, and a glance at that is enough.

    Reading a page whole costs a hundred times as much, so that waits until a site often repeats itself.
    """

    def __init__(self) -> None:
        self._young: set[int] = set()
        self._old: set[int] = set()
        self._doubts: dict[str, int] = {}  # by site: up 2 for a glance that finds nothing, else down 1
        self._wholes: dict[tuple[int, int], bytes] = {}  # by the body's length and hash

    def marks(self, url: str, media_type: str, body: bytes) -> bytes:
        if media_type and not media_type.endswith(("html", "xml", "calendar")):
            mark = crc32(body) | ENOUGH
            return _packed(_WHOLE, mark, [mark])
        if len(body) > _SMALL_PAGE:
            site = registered_domain(host_of(url))
            (place, new), doubt = self._new_at_a_glance(hash(site), url, body), self._doubts.pop(site, 0)
            if doubt := max(doubt - 1, 0) if new else min(doubt + 2, 3 * _DOUBTFUL):
                if len(self._doubts) >= _WHOLES_KEPT:
                    del self._doubts[next(iter(self._doubts))]
                self._doubts[site] = doubt
            if new or doubt < _DOUBTFUL:
                return _packed(_GLANCE, place, new)
        if (key := (len(body), crc32(body))) not in self._wholes:
            if len(self._wholes) >= _WHOLES_KEPT:
                del self._wholes[next(iter(self._wholes))]
            self._wholes[key] = _whole(url, body)
        return self._wholes[key]

    def _new_at_a_glance(self, site: int, url: str, body: bytes) -> tuple[int, list[int]]:
        for place, start in enumerate((len(body) // 2, len(body) // 4)):
            if new := [mark for mark in _glance(url, body, start) if self._is_new(mark ^ site)]:
                return place, new
        return _NOWHERE, []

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


def place_of_news(marks: bytes) -> int:
    """Which glance found something new. A copy of a page can seem new only at a later one than the page."""
    return _NOWHERE if is_whole(marks) else marks[4]


def marks_in(marks: bytes) -> list[bytes]:
    return [marks[at : at + 4] for at in range(5, len(marks), 4)]


def weight_of(mark: bytes) -> int:
    return mark[3] & ENOUGH


def lone_numbers(marks: bytes) -> set[bytes]:
    """The marks of numbers that are too few to count by themselves."""
    return {mark for mark in marks_in(marks) if weight_of(mark) < ENOUGH}


def joined(marks: set[bytes]) -> bytes:
    """As for a page whose one piece of text is these together."""
    mark = crc32(b"".join(sorted(marks))) | ENOUGH
    return _packed(_WHOLE, mark, [mark])


def _packed(kind: bytes, words: int, marks: list[int]) -> bytes:
    return kind + struct.pack(f">{len(marks) + 1}I", words, *marks)


def _glance(url: str, body: bytes, start: int) -> list[int]:
    """The mark of the first passage of prose from `start` on. In an index or a table, of a few words."""
    at = start
    for _ in range(3):
        if not (found := _PASSAGE.search(body, at, start + _REACH)):
            break
        if len(words := plain_words(found[1][:_MOST_PASSAGE], url)) >= _LEAST_PASSAGE:
            return [crc32(b" ".join(words[: 2 * _LEAST_PASSAGE])) | ENOUGH]
        at = found.end()
    blocks = (plain_words(text, url) for text in _LABEL.findall(body, start, start + _REACH // 4)[:_LABELS])
    return [crc32(max(words, key=len)) | ENOUGH for words in blocks if words]


def _text_without(left_out: set[bytes], words: list[bytes]) -> bytes:
    """In parts, as `bytes.join` takes 80 bytes of fresh memory for each item."""
    parts = (words[at : at + _JOINED_AT_ONCE] for at in range(0, len(words), _JOINED_AT_ONCE))
    return b" ".join(b" ".join(filterfalse(left_out.__contains__, part)) for part in parts)


def _whole(url: str, body: bytes) -> bytes:
    if len(body) > _MAX_BYTES:
        body = body[: _MAX_BYTES // 2] + body[-_MAX_BYTES // 2 :]
    words, pieces = text_and_sources(body)
    ignored, numbers = varying_words(words, url)
    for block in set(_text_without(ignored | numbers, words).split(BREAK)):
        if len(kept := block.split()) > _SHORT_BLOCK or len(kept) == 1:
            pieces.append(b" ".join(kept))
        else:  # by pairs, as headings such as "large red cotton" come in endless combinations
            pieces += map(b" ".join, pairwise(kept))
    marks = {crc32(piece) | ENOUGH for piece in pieces}
    all_words = sum(marks) & 0xFFFFFFFF
    for lead, run in runs_of_numbers(words, numbers) if numbers else ():
        marks.add(crc32(b" ".join([lead, *run])) & ~ENOUGH | min(len(run), ENOUGH))
    return _packed(_WHOLE, all_words, sorted(marks)[:_MAX_MARKS])
