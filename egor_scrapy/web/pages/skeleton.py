"""What is left of a page without the parts that a program varies endlessly."""

import re
import string
from dataclasses import dataclass
from itertools import compress, count, filterfalse
from urllib.parse import unquote
from zlib import crc32

from selectolax.lexbor import LexborHTMLParser

_MAX_TEXT = 128 << 10
_SLOTS = 128
_STRAY_NUMBERS = 6  # a clock, a counter, the years before and after
_LARGEST_IN_A_CALENDAR = 60

_MONTHS_AND_DAYS = """
    january february march april may june july august september sept october november december
    monday tuesday tues wednesday thursday thur thurs friday saturday sunday
    januar februar märz mai juni juli oktober dezember
    montag dienstag mittwoch donnerstag freitag samstag sonntag
    janvier février mars avril juin juillet août septembre octobre novembre décembre
    lundi mardi mercredi jeudi vendredi samedi dimanche
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    lunes martes miércoles jueves viernes sábado domingo
    gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre
    janeiro fevereiro março maio junho julho setembro outubro novembro dezembro
    januari februari maart mei augustus
    январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь
"""
_DATE_WORDS = frozenset(form.encode() for word in _MONTHS_AND_DAYS.split() for form in (word, word[:3])) | {
    b"am",
    b"pm",
    b"mo",
    b"tu",
    b"we",
    b"th",
    b"fr",
    b"sa",
    b"su",
}

_SEPARATORS = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_DIGITS = re.compile(rb"[0-9]+")
_CONSONANTS = bytes.maketrans(b"bcdfghjklmnpqrstvwxz", b"-" * 20)
# UUIDs, dates and hours, each from its first separator on, since that makes the search quick.
_STAMP = re.compile(
    rb"[-/:](?<=[0-9a-f].)(?:(?:[0-9a-f]{4}-){3}[0-9a-f]{12}|(?<=[0-9].)(?:[0-3]?[0-9][-/][0-9]{1,4}"
    rb"|(?<=:)[0-5][0-9](?::[0-5][0-9])?)(?![0-9]))"
)
_CACHE_BUSTER = re.compile(r"(?<=[?&])(?:(?:_|t|ts|r|cb|rand|random|rnd|time|nocache)=[^&]*|0\.[0-9]+$)")


@dataclass(frozen=True, slots=True)
class Skeleton:
    """Pages are alike when their words are equal and few of their numbers differ."""

    words: int  # a hash of the other text and the image sources
    numbers: bytes  # each number is hashed into the slot that its place among the words selects
    slack: int  # how many slots may differ

    def is_like(self, other: "Skeleton") -> bool:
        differing = sum(a != b for a, b in zip(self.numbers, other.numbers, strict=True))
        return self.words == other.words and differing <= max(self.slack, other.slack)


def skeleton_of(url: str, tree: LexborHTMLParser) -> Skeleton:
    body = tree.body or tree.root
    text = body.text(separator=" ") if body else ""
    if len(text) > 2 * _MAX_TEXT:
        text = text[:_MAX_TEXT] + text[-_MAX_TEXT:]
    words = _words(text)
    url_words = {*_words(url), *_words(unquote(url))}
    distinct = set(words)
    varying = _number_like(distinct)
    varying |= distinct & (url_words | _DATE_WORDS)

    # Each number, with its index among all words and the count of constant words before it.
    numbers: list[tuple[int, int, bytes]] = []
    dates: set[int] = set()
    for removed, index in enumerate(list(compress(count(), map(varying.__contains__, words)))):
        word, words[index] = words[index], b""
        if word in _DATE_WORDS:
            dates.add(index)
        elif not word.isascii() and word not in url_words:  # a script with no spaces, as in 2026年5月
            words[index] = _DIGITS.sub(b"", word)
            numbers += [(index, index - removed, digits) for digits in _DIGITS.findall(word)]
        elif word.isdigit() or word not in url_words:
            numbers.append((index, index - removed, word))

    in_runs = _in_runs(numbers)
    slots = bytearray(_SLOTS)
    last_place = offset = 0
    for position, (index, place, word) in enumerate(numbers):
        if position in in_runs or word in url_words or _is_in_date(index, word, dates):
            continue
        offset, last_place = offset + 1 if place == last_place else 0, place
        slot = (place * 37 + offset) % _SLOTS
        slots[slot] = crc32(word, slots[slot] + 1) & 0xFF
    # A grid of days also has week numbers, and odd days of the months beside it.
    slack = _STRAY_NUMBERS + min(len(in_runs) // 4, 10)
    return Skeleton(hash((b"".join(words), *_sources(tree))), bytes(slots), slack)


def _words(text: str) -> list[bytes]:
    data = text.lower().encode(errors="replace").replace(b"\xc2\xa0", b" ")
    if b"-" in data or b"/" in data or b":" in data:
        data = _STAMP.sub(b" may ", data)  # any date word: the number before it is then ignored too
    return data.translate(_SEPARATORS).split()


def _number_like(words: set[bytes]) -> set[bytes]:
    """Those with a digit, and those that look like random tokens."""
    long = [word for word in words if len(word) > 7 and word.isalpha()]
    return {
        *filter(_DIGITS.search, filterfalse(bytes.isalpha, words)),
        *(word for word in long if len(word) >= 16 or b"-----" in word.translate(_CONSONANTS)),
    }


def _is_in_date(index: int, word: bytes, dates: set[int]) -> bool:
    if len(word) > 4:
        return False
    return index - 1 in dates or index + 1 in dates or (len(word) == 4 and index - 2 in dates)


def _in_runs(numbers: list[tuple[int, int, bytes]]) -> set[int]:
    """The positions of three or more consecutive integers: days, or a row of page numbers.

    Large numbers with words between them ("Item 101", "Item 102") are a listing's content.
    """
    values = [int(word) if word.isdigit() and len(word) < 10 else -9 for _, _, word in numbers]
    found: set[int] = set()
    for at in range(len(values) - 2):
        first, second, third = values[at : at + 3]
        counting = second - first == third - second == 1
        if counting and (third <= _LARGEST_IN_A_CALENDAR or numbers[at][1] == numbers[at + 2][1]):
            found.update((at, at + 1, at + 2))
    return found


def _sources(tree: LexborHTMLParser) -> list[str]:
    nodes = [node for tag in ("img", "source", "video", "audio", "embed") for node in tree.tags(tag)]
    return [
        _CACHE_BUSTER.sub("", node.attrs.get("data-src") or node.attrs.get("src") or "") for node in nodes
    ]
