"""A user's file of scores: an address and a number on each line, as programs and spreadsheets save them."""

import csv
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds.address import address, composed, is_comment, shown, visible
from egor_scrapy.job.seeds.decoding import lines_of, read_text
from egor_scrapy.job.seeds.tables import rows_of
from egor_scrapy.rules.urls import UrlForm

logger = logging.getLogger(__name__)

_SEPARATORS, _SAMPLE_LINES = "\t;,| ", 200
_HEADINGS = re.compile(r"(visit|visitor|view|click|hit|count|session|weight|priority|pagerank)s?\b")
_EXAMPLE = 'such as "https://example.org/news 120"'


def _number(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}}|\d{{1,200}}"
    return re.compile(
        rf"[-+]?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d\d?)?(?: ?%)?", re.ASCII
    )


_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark


class _Score(NamedTuple):
    line: int
    key: str
    number: str


def _ascii(number: str) -> str:
    return unicodedata.normalize("NFKC", number).replace("\u2212", "-").replace("\u2019", "'")


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_ascii(cell)) for pattern in _NUMBERS.values())


def _key(cell: str, form: UrlForm) -> str | None:
    """A URL; or "//host/path" if no scheme is given; or "/path" if no host is."""
    if cell.startswith("/") and not cell.startswith("//"):
        return (url := form.url("http://any.invalid" + cell)) and url.removeprefix("http://any.invalid")
    if _is_number(cell) or not (meant := address(cell)) or not (url := form.url(meant[0])):
        return None
    return url.partition(":")[2] if meant[1] else url


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    kept = ("" if is_comment(line) else line for line in lines)
    for line, cells in rows_of(kept, separator):
        if any(cells := [composed(visible(cell)) for cell in cells]):
            yield line, cells


def _separator(lines: list[str], form: UrlForm) -> str:
    """One for the whole file, as a URL or a number may hold any of the others."""

    def pairs(separator: str) -> int:
        rows = (next(csv.reader([line[:4096]], delimiter=separator), []) for line in sample)
        tidy = ([visible(cell) for cell in row] for row in rows)
        return sum(any(map(_is_number, row)) and any(_key(cell, form) for cell in row) for row in tidy)

    sample = list(filter(None, lines))[:_SAMPLE_LINES]
    return max(_SEPARATORS, key=pairs)


def _score_column(heading: list[str]) -> int | None:
    titles = [title.lower() for title in heading]
    if "score" in titles:
        return titles.index("score")
    return next((column for column, title in enumerate(titles) if _HEADINGS.search(title)), None)


def _scores(path: Path, lines: list[str], separator: str, form: UrlForm) -> list[_Score]:
    scores: list[_Score] = []
    column: int | None = None
    skipped: list[int] = []
    for line, cells in _rows(lines, separator):
        keys = list(filter(None, (_key(cell, form) for cell in cells)))
        numbers = [cell for cell in cells if _is_number(cell)]
        if column is not None and column < len(cells) > 2:
            numbers = [cells[column]] if cells[column] in numbers else []
        if keys and len(numbers) == 1:
            # A column of titles may hold a name such as "Booking.com".
            key = next((key for key in keys if not key.startswith("//")), keys[0])
            scores.append(_Score(line, key, _ascii(numbers[0])))
        elif keys and numbers:
            raise BadInput(
                f"{path}, line {line} has several numbers. "
                'Head the column to use "score", or keep only that one and the URLs.'
            )
        elif not (scores or keys):
            if sum(map(bool, cells)) > 1 and (headed := _score_column(cells)) is not None:
                column = headed
        else:
            skipped.append(line)
    if not scores:
        raise BadInput(f"{path} holds no scores. Give a URL and a number on each line, {_EXAMPLE}.")
    if skipped:
        first = f"{path}, line {skipped[0]}: {shown(lines[skipped[0] - 1])} is not a URL and a score"
        if len(skipped) > len(scores):
            raise BadInput(f"{first}, and nor are most lines. Give lines {_EXAMPLE}.")
        logger.warning("%s. Lines skipped: %d", first, len(skipped))
    return scores


def _decimal_mark(path: Path, scores: list[_Score], separator: str) -> str:
    """What 1.234 or 1,234 means follows from the file's other numbers, or else from its separator."""
    against = {
        mark: next((score for score in scores if not pattern.fullmatch(score.number)), None)
        for mark, pattern in _NUMBERS.items()
    }
    if against["."] and against[","]:
        one, other = sorted([against["."], against[","]])
        raise BadInput(
            f"{path} has {one.number} on line {one.line} and {other.number} on line {other.line}. "
            "Use the same decimal mark throughout."
        )
    if against["."]:
        return ","
    marked = [score for score in scores if re.search("[.,]", score.number)]
    # If all have the same mark, either reading puts them in the same order.
    alike = any(all(mark in score.number for score in scores) for mark in _NUMBERS)
    if marked and not (against[","] or alike) and separator in "\t;":
        raise BadInput(
            f"{path}, line {marked[0].line}: {marked[0].number} may be in thousands or have decimals. "
            "Save the scores with no thousands separator, and with other than three decimals."
        )
    return "."


def read_scores(path: Path) -> dict[str, float]:
    """By key. Scores of the same one add up."""
    form = UrlForm()
    try:
        with path.open("rb") as file:
            lines = [line.strip(" ") for line in chain.from_iterable(lines_of(read_text(file, str(path))))]
        found = _scores(path, lines, separator := _separator(lines, form), form)
    except OSError as error:
        raise BadInput(f"Cannot read the scores in {path}: {error.strerror}. Check --scores.") from None
    except csv.Error:
        raise BadInput(f"{path} has a quote that is never closed. Close it, or take it out.") from None
    mark = _decimal_mark(path, found, separator)
    plain = str.maketrans(dict.fromkeys(".,' %") | {mark: "."})
    scores: defaultdict[str, float] = defaultdict(float)
    for _, key, number in found:
        scores[key] += float(number.translate(plain)) / (100 if number.endswith("%") else 1)
    return scores
