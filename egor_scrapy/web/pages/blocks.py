"""What a page says, less what a program varies endlessly: dates, tokens, counting and echoes of the URL.

It works on the markup as bytes, with no tree, and takes time in proportion to their length.
"""

import re
import string
from collections.abc import Iterator
from itertools import filterfalse, pairwise
from urllib.parse import quote, unquote_to_bytes

from egor_scrapy.web.pages.patterns import PagePattern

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
    年 月 日 년 월 일
"""
_DATE_WORDS = frozenset(
    form.encode() for word in _MONTHS_AND_DAYS.split() for form in (word, word[:3], word.title())
) | frozenset(b"am pm mo tu we th fr sa su".split())
_SECONDS = frozenset(b"s ms sec secs second seconds".split())  # as in "made in 0.02 s"

_CODE = re.compile(rb"<(script|style)\b(.*?)(?:</\1|\Z)|<!--.*?(?:-->|\Z)", re.S)
_PROSE_IN_CODE = re.compile(rb'[:,\[] ?"([^" <]*+ [^" <]*+ [^"<]*+)"')
_TAG = PagePattern(rb"<[^<>]*+>")
_SOURCE = PagePattern(rb"""(?:src|data|url)(?:=|\()["']?([^"'\s<>)]{1,400}+)""")
# A picture's file may also have spaces in its name, or stand in a lazy attribute or in a resizer's query.
_PICTURE = re.compile(rb"<(?:img|image|source|video)\s[^<>]*+")
_VALUE = re.compile(rb"""=\s*+["']?([^"'=&?]{1,400}+)""")
_PICTURE_FILE = re.compile(rb".*?\.(?:jpe?g|png|gif|webp|avif|tiff?|svg)\b")
# Cache busters, sessions, and the page's own address as a counter or a share button is given it.
_VARYING_PARAMETER = re.compile(
    rb"(?<=[?&;])(?:(?:_|t|ts|r|cb|rand|random|rnd|time|nocache|sid|\w*sess\w*|token|nonce)=[^&]*"
    rb"|\w+=[^&]*(?:https?(?::|%3a))[^&]*|(?:url|u|uri|path|page|ref)=(?:/|%2f)[^&]*|0\.[0-9]+$)"
)
_PUNCTUATION = string.punctuation.replace("<", "").encode()
_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_ROUGH = bytes.maketrans(_PUNCTUATION + b"123456789", b" " * len(_PUNCTUATION) + b"0" * 9)
_ZERO = ord("0")
_TOKEN_LENGTH = 20  # letters
# Each starts at its separator, since that makes the search quick.
_STAMP = PagePattern(
    rb"-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}|[-/:](?<=[0-9].)[0-9][-/:0-9t]*+|\.(?<=[0-9].)[0-9]{2}\.20\d\d"
)
_IN_A_NUMBER = PagePattern(rb"[.,](?<=[0-9].)(?=[0-9])")
_IN_A_LIST = re.compile(rb", (?=[^,<]{1,24}[,<])")  # as in a heading that names the filters
_DIGITS = re.compile(rb"[0-9]+")
_CONSONANTS = bytes.maketrans(b"bcdfghjklmnpqrstvwxz", b"-" * 20)

BREAK = b"<"  # the word that stands between two blocks


def plain_words(text: bytes, url: str) -> list[bytes]:
    """A quick way to the words of a short text that are no number, date, token or echo."""
    echoes = set(unquote_to_bytes(url).lower().translate(_ROUGH).split())
    return [
        word
        for word in text.lower().translate(_ROUGH).split()
        if not (
            word in echoes
            or word in _DATE_WORDS
            or _ZERO in word
            or (len(word) >= _TOKEN_LENGTH and word.isascii())
        )
    ]


def _words_of(text: bytes) -> list[bytes]:
    """`text` is in lower case. A date, a time or a range becomes a number and a word for a date."""
    text = text.replace(b"&nbsp;", b" ").replace(b"\xc2\xa0", b" ").replace(b"\xe2\x80\x93", b"-")
    words = _IN_A_NUMBER.sub(b"0", _STAMP.sub(b" may ", text)).translate(_SPACES, b"\0").split()
    if text.isascii():
        return words
    # A script with no spaces, as in 2026年5月.
    return [part for w in words for part in ((w,) if w.isascii() else _DIGITS.sub(rb" \g<0> ", w).split())]


def text_and_sources(markup: bytes) -> tuple[list[bytes], list[bytes]]:
    """The words, with a BREAK for each tag, and the addresses of what the page shows, as they are written."""
    prose: list[bytes] = []  # of a page that a script draws

    def keep_prose(code: re.Match[bytes]) -> bytes:
        if code[1] == b"script":
            prose.extend(_PROSE_IN_CODE.findall(code[2]))
        return b"<" if code[1] else b""

    markup = _CODE.sub(keep_prose, markup.lower())
    sources = [_VARYING_PARAMETER.sub(b"", source) for source in set(_SOURCE.findall(markup))]
    values = set(_VALUE.findall(b"'".join(_PICTURE.findall(markup))))
    sources += [found[0] for found in map(_PICTURE_FILE.match, values) if found]
    return _words_of(_IN_A_LIST.sub(b" < ", b" < ".join([_TAG.sub(b" < ", markup), *prose, b""]))), sources


def varying_words(words: list[bytes], url: str) -> tuple[set[bytes], set[bytes]]:
    """Those that echo the URL or name a date, and the others that are numbers or look like random tokens."""
    plain = unquote_to_bytes(url).lower().replace(BREAK, b" ")
    echoes = {*_words_of(plain), *_words_of(url.lower().encode()), *plain.translate(_SPACES).split()}
    for safe in ("/", ""):  # as a page may quote it
        echoes.update(_words_of(quote(plain, safe).lower().encode()))
    distinct = set(words)
    long = (word for word in distinct if len(word) > 7 and word.isalpha())
    numbers = {
        *filter(_DIGITS.search, filterfalse(bytes.isalpha, distinct)),
        *(word for word in long if len(word) >= _TOKEN_LENGTH or b"------" in word.translate(_CONSONANTS)),
    }
    return distinct & echoes | distinct & _DATE_WORDS, numbers - echoes


def runs_of_numbers(words: list[bytes], numbers: set[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
    """Numbers with no word between them, and the words before them. Dates and counting are left out."""
    words = [b"", b"", *filter(BREAK.__ne__, words), b"", b""]
    places = [at for at, word in enumerate(words) if word in numbers or word.isdigit()]
    start = 0
    for end in range(1, len(places) + 1):
        if end < len(places) and places[end] == places[end - 1] + 1:
            continue
        first, last, start = places[start], places[end - 1] + 1, end
        lead, run = words[first - 2 : first], words[first:last]
        if _is_counting(run):
            continue
        if lead[1] in _DATE_WORDS:  # "May 2026", "May 5, 2026"
            run = run[2 if len(run) > 1 and len(run[1]) == 4 else 1 :]
        if words[last] in _DATE_WORDS or words[last] in _SECONDS:
            run = run[:-1]
        if run := [word for word in run if word in numbers]:
            yield b" ".join(word for word in lead if word.isalpha()), run


def _is_counting(run: list[bytes]) -> bool:
    """Whether it is a grid of days, or a row of page numbers."""
    if len(run) < 3:
        return False
    values = [int(word) if word.isdigit() and len(word) < 10 else -9 for word in run]
    return 2 * sum(b - a == 1 for a, b in pairwise(values)) >= len(run)
