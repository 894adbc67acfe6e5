"""Whether a seed file is a table, and which of its columns has the URLs."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds.address import address, has_scheme, is_comment, shown, unwrapped, visible

_SEPARATORS = "\t;,|"
_HEADINGS = (
    {"url", "urls", "uri", "link", "links", "href", "address", "website", "websites", "seed", "seeds"},
    {"site", "sites", "domain", "domains", "host", "hostname", "homepage", "web", "webpage", "page"},
)
_EXCEL_HINT = re.compile(r"\"?sep=(.)\"?[,;\t]*", re.IGNORECASE)
_MAX_ROWS = 200


@dataclass(frozen=True, slots=True)
class Table:
    separator: str
    column: int
    header_line: int  # lines up to this one are titles; 0 with no header
    width: int  # of the header; 0 with none


@dataclass(frozen=True, slots=True)
class _SampleRow:
    line: int
    cells: list[str]
    urls: list[int]  # the columns that hold an address


def is_heading(text: str) -> bool:
    return _heading_rank(text) in (0, 1) or _EXCEL_HINT.fullmatch(text) is not None


def rows_of(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and cells. Raises csv.Error on a quote that is never closed."""
    # A comment may hold a lone quote, which would swallow the rows after it.
    kept = ("\n" if line.startswith("#") and line[1:2] != separator else line + "\n" for line in lines)
    reader = csv.reader(kept, delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        if any(cells):
            yield number, cells
        number = reader.line_num + 1


def url_in(cells: list[str], table: Table) -> str | None:
    """The text of a row's URL; None where unquoted separators leave its end in doubt."""
    if table.column >= len(cells):
        return unwrapped(table.separator.join(cells))
    url = unwrapped(cells[table.column])
    if table.width and any(cells[table.width :]) and table.separator != "\t":
        if table.width == table.column + 1 and _has_path(url) and not url.endswith("/"):
            return unwrapped(table.separator.join(cells[table.column :]))
        if "?" in url:
            return None
    return url


def hides_rows(cells: list[str], table: Table) -> bool:
    """Whether a quoted cell holds lines that look like rows of the table itself."""
    inner = (line.split(table.separator) for cell in cells if "\n" in cell for line in cell.split("\n")[1:])
    return any(len(row) > max(1, table.column) and address(unwrapped(row[table.column])) for row in inner)


def find_table(lines: list[str], name: str) -> Table | None:
    """The table that these first lines of a file begin, or None for a plain list."""
    hint = _EXCEL_HINT.fullmatch(lines[0].strip(" ")) if lines else None
    declared = hint[1] if hint and hint[1] not in '" ' else None
    named = name.lower().removesuffix(".gz").endswith(".csv")
    best: tuple[tuple[bool, int], str, _SampleRow | None, list[_SampleRow]] | None = None
    for separator in declared or _SEPARATORS:
        if not any(separator in line for line in lines):
            continue
        header, data = _split_header(_sample(lines, separator))
        if header and f"{separator} " in lines[header.line - 1] and _are_whole_urls(data, separator):
            header = None  # a title such as "Seeds, May 2024"
        if data and (declared or _is_table(header, data, separator, named=named)):
            score = (header is not None, sum(len(row.cells) > 1 for row in data))
            if best is None or score > best[0]:
                best = score, separator, header, data
    if best is None:
        return None
    _, separator, header, data = best
    column = _url_column(header, data, name)
    if header:
        return Table(separator, column, header.line, len(header.cells))
    return Table(separator, column, 1 if hint else 0, 0)


def _heading_rank(text: str) -> int | None:
    """0 is the surest heading of a URL column: "URL", then "Domain", then "Page URL"."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zR])", " ", text).lower())
    for rank, headings in enumerate(_HEADINGS):
        if "".join(words) in headings:
            return rank
    return 2 if len(words) <= 3 and _HEADINGS[0].intersection(words) else None


def _sample(lines: list[str], separator: str) -> list[_SampleRow]:
    rows: list[_SampleRow] = []
    try:
        for number, cells in rows_of(lines, separator):
            cells = [visible(cell) for cell in cells]
            if (is_comment(cells[0]) and cells[0] != "#") or _EXCEL_HINT.fullmatch(lines[number - 1]):
                continue
            rows.append(
                _SampleRow(number, cells, [n for n, cell in enumerate(cells) if address(unwrapped(cell))])
            )
            if len(rows) == _MAX_ROWS:
                break
    except csv.Error:
        pass  # the rows so far decide; reading the table will name the fault
    return rows


def _split_header(rows: list[_SampleRow]) -> tuple[_SampleRow | None, list[_SampleRow]]:
    """The header, if there is one, and the rows below it that hold an address."""
    header = None
    for index, row in enumerate(rows[:30]):
        if len(row.cells) > 1 and not row.urls and any(_heading_rank(c) is not None for c in row.cells):
            header = row
        elif row.urls and (header or sum(bool(above.urls) for above in rows[:index]) >= 1):
            break  # one row with an address may be a title, as in "Exported from, example.org"
    if header is None:
        above = next((rows[n - 1] for n, row in enumerate(rows) if row.urls and n), None)
        if (
            above
            and not rows[0].urls
            and len(above.cells) > 1
            and not re.search(r"[./]", "".join(above.cells))
        ):
            header = above
    return header, [row for row in rows if row.urls and (not header or row.line > header.line)]


def _is_table(header: _SampleRow | None, data: list[_SampleRow], separator: str, *, named: bool) -> bool:
    split = [row for row in data if len(row.cells) > 1]
    if header and split and "url" in map(str.lower, header.cells):
        return True
    if separator == "\t" and not header and all(sum(map(bool, row.cells)) == 1 for row in data):
        return False  # an indented list
    if len(split) * 2 <= len(data):
        return False
    if separator == "\t" or sum(row.urls[0] > 0 for row in split) * 2 > len(data):
        return True
    if header and any(_heading_rank(cell) is not None for cell in header.cells):
        return sum(len(row.cells) == len(header.cells) for row in split) * 2 >= len(split)
    # The URL comes first, so the separators may be its own. They are not where no URL would have one.
    if sum(_is_cut_outside_url(row, separator) for row in split) * 2 >= len(data):
        return True
    is_even = len({len(row.cells) for row in data}) == 1
    return is_even and (named or header is not None) and not any(map(_may_be_one_url, data))


def _are_whole_urls(data: list[_SampleRow], separator: str) -> bool:
    split = [row for row in data if len(row.cells) > 1]
    return all(
        row.urls[0] == 0 and _may_be_one_url(row) and not _is_cut_outside_url(row, separator) for row in split
    )


def _is_cut_outside_url(row: _SampleRow, separator: str) -> bool:
    first, rest = unwrapped(row.cells[0]), separator.join(row.cells[1:]).split(" #")[0].strip(separator)
    if not rest:
        return False
    return (
        not _has_path(first) or first.endswith("/") or " " in rest or (has_scheme(rest) and "?" not in first)
    )


def _has_path(url: str) -> bool:
    return re.search(r"[/?]", url.split("//", 1)[-1]) is not None


def _may_be_one_url(row: _SampleRow) -> bool:
    return bool(re.search(r"[?@]|\d$", row.cells[0]) or re.search(r"[/=]|\.[a-z]", "".join(row.cells[1:])))


def _url_column(header: _SampleRow | None, data: list[_SampleRow], name: str) -> int:
    counts = Counter(column for row in data for column in row.urls)
    titles = dict(enumerate(header.cells)) if header else {}
    for rank in range(3):
        headed = [column for column in sorted(counts) if _heading_rank(titles.get(column, "")) == rank]
        if len(headed) > 1:
            headed = [column for column in headed if titles[column].lower() == "url"] or headed
        if len(headed) == 1:
            return headed[0]
        if headed:
            break
    # Names such as "Booking.com" in one column do not compete with full URLs in another.
    full = Counter(n for row in data for n in row.urls if has_scheme(unwrapped(row.cells[n])))
    if full and max(full.values()) * 2 >= len(data):
        counts = full
    columns = sorted(column for column, count in counts.items() if count * 2 >= max(counts.values()))
    if len(columns) == 1:
        return columns[0]
    names = ", ".join(shown(titles[n]) if titles.get(n) else f"column {n + 1}" for n in columns[:10])
    raise BadInput(
        f'{name} has URLs in several columns ({names}). Head the one to crawl "url", '
        "or put one URL on each line."
    )
