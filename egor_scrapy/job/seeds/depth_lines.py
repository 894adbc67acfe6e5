"""Reading an incoming file: lines of `URL` or `DEPTH URL`."""

from collections.abc import Callable, Iterator
from itertools import chain

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds import address
from egor_scrapy.job.seeds.decoding import MAX_LINE_LENGTH, Readable, lines_of, read_text
from egor_scrapy.rules.keys import route_key
from egor_scrapy.rules.urls import UrlForm

_MAX_REPORTS = 20
_DEPTH_DIGITS = 9  # so that it fits the list's column


def _parse(line: str, form: UrlForm, routes: bool) -> tuple[str, int | None] | None:
    *before, text = line.split()
    if len(before) > 1 or len(line) > MAX_LINE_LENGTH or not text.isprintable():
        return None
    if before and not (before[0].isascii() and before[0].isdigit() and len(before[0]) <= _DEPTH_DIGITS):
        return None
    if (url := form.url(text)) and routes:
        url = route_key(url, text.partition("#")[2])
    return (url, int(before[0]) if before else None) if url else None


def read_depth_lines(
    stream: Readable, name: str, form: UrlForm, warn: Callable[[str], None], *, routes: bool = False
) -> Iterator[tuple[str, int | None]]:
    """Each URL in normal form, with its depth if it has one. A file of only bad lines is refused."""
    skipped, found = 0, False
    for number, line in enumerate(chain.from_iterable(lines_of(read_text(stream, name))), 1):
        line = address.visible(line)
        if not line or line.startswith("#"):
            continue
        if parsed := _parse(line, form, routes):
            found = True
            yield parsed
        elif (skipped := skipped + 1) <= _MAX_REPORTS:
            warn(f"{name}, line {number}: {address.shown(line)} is not `URL` or `DEPTH URL`; skipped")
    if skipped > _MAX_REPORTS:
        warn(f"{name}: {skipped - _MAX_REPORTS:,} more skipped, {skipped:,} in all")
    if skipped and not found:
        raise BadInput(f"{name} has no usable line. Write https://example.org/ or 2 https://example.org/.")
