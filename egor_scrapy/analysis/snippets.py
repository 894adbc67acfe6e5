"""The part of a page's text that best shows why it was found, as it was written."""

import re
from collections.abc import Sequence
from itertools import islice

from egor_scrapy.analysis.folding import UNSPACED, plain
from egor_scrapy.analysis.words import stems_of

_TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+")
_PASSAGE = re.compile(r".{1,2000}(?:\n|\Z)|.{1,2000}\s|.{1,2000}", re.S)
_SENTENCE_END = re.compile(r"[.!?]\s+|[。\n]")
_WIDTH, _MOST_PASSAGES = 160, 50

_Match = tuple[int, int, int]  # start, end, and which term


def _matches(passage: str, terms: Sequence[tuple[list[str], bool]]) -> list[_Match]:
    tokens = list(_TOKEN.finditer(passage))
    words = [plain(token[0]) for token in tokens]
    stems, found = stems_of(words), []
    for number, (wanted, is_prefix) in enumerate(terms):
        among, wanted = (words, wanted) if is_prefix else (stems, stems_of(wanted))
        for first in range(len(tokens) - len(wanted) + 1):
            word = among[last := first + len(wanted) - 1]
            ends = word.startswith(wanted[-1]) if is_prefix else word == wanted[-1]
            if ends and among[first:last] == wanted[:-1]:
                found.append((tokens[first].start(), tokens[last].end(), number))
    return sorted(found)


def _best_matches(text: str, terms: Sequence[str], width: int) -> list[_Match]:
    """The first group of nearby matches that has the most terms."""
    split = [(words, term.endswith("*")) for term in terms if (words := _TOKEN.findall(plain(term)))]
    clues = [stem[: max(len(stem) - 2, 2)] for stem in stems_of([words[0] for words, _ in split])]
    clues += ["".join(words) for words, _ in split]
    clues = [clue for clue in clues if len(clue) > 1] or clues
    likely = (each for each in _PASSAGE.finditer(text) if any(map(plain(each[0]).__contains__, clues)))
    best: list[_Match] = []
    most = 0
    for passage in islice(likely, _MOST_PASSAGES):
        found, at = _matches(passage[0], split), passage.start()
        for place, first in enumerate(found):
            near = [first, *(m for m in found[place + 1 : place + width] if m[1] <= first[0] + width * 0.7)]
            if (count := len({match[2] for match in near})) > most:
                most, best = count, [(at + start, at + end, term) for start, end, term in near]
        if most == len(split):
            break
    return best


def snippet(text: str, terms: Sequence[str], marks: tuple[str, str]) -> str:
    width = _WIDTH // 2 if re.search(f"[{UNSPACED}]", "".join(terms)) else _WIDTH
    matches = _best_matches(text, terms, width)
    first, last = (matches[0][0], max(match[1] for match in matches)) if matches else (0, 0)
    start, opening = (max(first - width // 3, 0) if len(text) > width else 0), ""
    if start and (sentence := _SENTENCE_END.search(text, start, first)):
        start = sentence.end()
    elif start:
        start, opening = max(text.find(" ", start, first), start), "…"
    if (end := max(start + width, last)) < len(text) and (
        space := text.rfind(" ", max(last, end - 20), end)
    ) > 0:
        end = space
    pieces = []
    for left, right, _ in matches:
        if left >= start:
            pieces += [text[start:left], marks[0], text[left:right], marks[1]]
            start = right
    return opening + " ".join("".join([*pieces, text[start:end]]).split()) + "…" * (end < len(text))
