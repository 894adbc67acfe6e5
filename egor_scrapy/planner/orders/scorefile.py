"""An order by scores that the user brings, such as counts of visits."""

import csv
import re
from collections import defaultdict
from pathlib import Path

from egor_scrapy.errors import BadInput, printable
from egor_scrapy.planner.orders.order import Order, OrderOptions
from egor_scrapy.rules.urls import UrlForm

_is_number = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.ASCII | re.IGNORECASE).fullmatch
_is_address = re.compile(r"https?://|/", re.IGNORECASE).match
_ANY_ORIGIN = "http://any.invalid"
_EXAMPLE = 'such as "https://example.org/news 120"'


def _pair(line: str, form: UrlForm) -> tuple[str, float] | None:
    """The first URL or path on a line, and the first number."""
    for delimiter in "\t ,;":
        if delimiter not in line:
            continue
        fields = [field.strip() for field in next(csv.reader([line], delimiter=delimiter))]
        address, number = next(filter(_is_address, fields), ""), next(filter(_is_number, fields), "")
        if address and number and (url := form.url(_ANY_ORIGIN + address if address[0] == "/" else address)):
            return url.removeprefix(_ANY_ORIGIN), float(number)
    return None


def read_scores(path: Path) -> dict[str, float]:
    """By URL or by path. Scores of the same one add up, and the first line may be a heading."""
    scores: defaultdict[str, float] = defaultdict(float)
    form, first = UrlForm(), True
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(map(str.strip, file), 1):
                if not line or line.startswith("#"):
                    continue
                if pair := _pair(line, form):
                    scores[pair[0]] += pair[1]
                elif not first:
                    shown = printable(line[:80])
                    raise BadInput(f'{path}, line {number}: "{shown}" is not a URL and a score, {_EXAMPLE}.')
                first = False
    except OSError as error:
        raise BadInput(f"Cannot read the scores in {path}: {error.strerror}. Check --scores.") from None
    except (UnicodeDecodeError, csv.Error):
        raise BadInput(f"{path} is not text in UTF-8. Save it as that, with lines {_EXAMPLE}.") from None
    if not scores:
        raise BadInput(f"{path} holds no scores. Give a URL and a number on each line, {_EXAMPLE}.")
    return scores


class ScoreFile(Order):
    def __init__(self, options: OrderOptions) -> None:
        super().__init__(options)
        if options.file is None:
            raise BadInput("The order file needs scores. Name their file with --scores (EGOR_ORDER_FILE).")
        self._scores = read_scores(options.file)

    def score(self, url: str) -> float:
        return self._scores.get(url, self._scores.get(url[url.find("/", 8) :], 0.0))
