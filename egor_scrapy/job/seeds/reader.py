"""Reading seeds from every kind of source, in flat memory."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from ada_url import URL

from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds import address, markup, tables
from egor_scrapy.job.seeds.decoding import MAX_LINE_LENGTH, lines_of, read_text
from egor_scrapy.job.seeds.sources import STDIN, file_of
from egor_scrapy.rules.keys import route_key
from egor_scrapy.rules.urls import UrlForm, origin_of

Seed = tuple[str, bool]  # the URL in normal form, and whether its scheme was guessed

_MAX_REPORTS = 20
_SAMPLE_LINES = 1000
_NOT_A_URL = "is not an http or https URL"
# A line that needs no tidying. Nearly every line of a long list is one.
_CLEAN = re.compile(r"https?://[a-zA-Z0-9.-]++(?::\d++)?(?:/[!-+\--:<=>@-{}~]*+(?:\?[!-~]*+(?<![,;|]))?)?")
_NO_PAGE = re.compile(r"#|(?!https?:)[a-z][a-z0-9+.-]*:(?!//)|$", re.IGNORECASE)


class SeedReader:
    """Turns URLs, files and stdin into seeds. What it skips, it reports through `warn`."""

    def __init__(self, form: UrlForm, warn: Callable[[str], None], *, routes: bool = False) -> None:
        """With `routes`, which only a browser can follow, `URL#/route` is a seed beside its URL."""
        self.credentials: dict[str, tuple[str, str]] = {}
        self._form = form
        self._warn = warn
        self._routes = routes
        self._has_dropped_route = False
        self._skipped = 0

    def read(self, sources: Iterable[str]) -> Iterator[Seed]:
        """Each seed in the order given, repeats included. Raises BadInput if there is none."""
        # A mistyped name is refused before any seed is handed out.
        files = [(text, None if text == STDIN else file_of(text)) for text in sources if text.strip()]
        self._skipped = 0
        found = False
        empty: list[str] = []
        for source, path in files:
            name = "stdin" if source == STDIN else address.escaped(source)
            is_file = path is not None or source == STDIN
            seeds = self._from_file(path, name) if is_file else self._from_text(address.unwrapped(source), "")
            if first := next(seeds, None):
                found = True
                yield first
                yield from seeds
            elif is_file:
                empty.append(name)
        if self._skipped > _MAX_REPORTS:
            self._warn(f"{self._skipped - _MAX_REPORTS:,} more skipped, {self._skipped:,} in all")
        if not found:
            raise BadInput(
                f"No usable seed{' in ' if empty else ''}{', '.join(empty)}. "
                "Give a URL such as https://example.org/, or a file with one on each line."
            )
        for name in empty:
            self._warn(f"{name} has no usable seed")

    def _from_file(self, path: Path | None, name: str) -> Iterator[Seed]:
        if path is None and sys.stdin is None:
            raise BadInput("stdin is closed. Pipe a list into it, or name a file.")
        try:
            with path.open("rb") if path else nullcontext(sys.stdin.buffer) as stream:
                pieces = read_text(stream, name)
                head = next(pieces)
                pieces = chain([head], pieces)
                if markup.is_markup(head):
                    yield from self._from_markup(pieces, name)
                    return
                lines = chain.from_iterable(lines_of(pieces))
                sample = head.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
                if table := tables.find_table(sample, name):
                    yield from self._from_table(lines, table, name)
                else:
                    yield from self._from_list(lines, name)
        except OSError as error:
            raise BadInput(
                f"{name} cannot be read: {error.strerror or error}. Check the file and its permissions."
            ) from error

    def _from_list(self, lines: Iterable[str], name: str) -> Iterator[Seed]:
        is_clean, normal_form = _CLEAN.fullmatch, self._form.url
        for number, line in enumerate(lines, 1):
            if "#" not in line and is_clean(line) and (url := normal_form(line)):
                yield url, False
            else:
                yield from self._from_line(line, f"{name}, line {number}: ")

    def _from_line(self, line: str, where: str) -> Iterator[Seed]:
        if len(line) > MAX_LINE_LENGTH:
            self._skip(where, line[:20], "begins a line that is too long for a URL")
            return
        line = address.visible(line)
        if not line.strip(',;|\t" ') or address.is_comment(line):
            return
        texts = address.addresses_on(line)
        if seeds := [seed for text in texts for seed in self._seeds(text)]:
            yield from seeds
        elif not texts and "://" in line:
            self._skip(where, line, "has more than a URL (write a space in one as %20, and # before a note)")
        elif not tables.is_heading(line):
            self._skip(where, line, _NOT_A_URL)

    def _from_table(self, lines: Iterator[str], table: tables.Table, name: str) -> Iterator[Seed]:
        number = 0
        try:
            for number, cells in tables.rows_of(lines, table.separator):
                if number <= table.header_line or (address.is_comment(cells[0].strip()) and cells[0] != "#"):
                    continue
                where = f"{name}, line {number}: "
                if tables.hides_rows(cells, table):
                    self._skip(where, "", "a quote that is not closed hides the rows below it")
                if text := tables.url_in(cells, table):
                    if not tables.is_heading(text):
                        yield from self._from_text(text, where)
                elif text is None:
                    self._skip(where, "", "the row has more cells than the header (put its URL in quotes)")
                elif any(map(address.visible, cells)):
                    self._skip(where, "", f"column {table.column + 1} has no URL")
        except csv.Error as error:
            raise BadInput(f"{name}, after line {number}: a quote is never closed. Close it.") from error

    def _from_markup(self, pieces: Iterable[str], name: str) -> Iterator[Seed]:
        for number, href, base in markup.links_of(pieces, name):
            if _NO_PAGE.match(href):
                continue  # mailto:, javascript: and the like are normal in a page
            where = f"{name}, line {number}: "
            base = self._form.url(base) if base else None
            if "://" in href.partition("?")[0] or (href.startswith("//") and not base):
                yield from self._from_text(address.visible(re.sub(r"[\t\n]", "", href)), where)
            elif base and (url := self._form.url(href, base)):
                yield url, False
            else:
                self._skip(
                    where, href, _NOT_A_URL if base else "is relative, and the page has no <base href>"
                )

    def _from_text(self, text: str, where: str) -> Iterator[Seed]:
        if seeds := self._seeds(text):
            yield from seeds
        else:
            self._skip(where, text, _NOT_A_URL)

    def _seeds(self, text: str) -> list[Seed]:
        if not (meant := address.address(text)) or not (url := self._form.url(meant[0])):
            return []
        if "@" in text:
            parts = URL(meant[0])
            if parts.username or parts.password:
                self.credentials[origin_of(url)] = unquote(parts.username), unquote(parts.password)
        if (key := route_key(url, meant[0].partition("#")[2])) != url:
            if self._routes:
                return [(url, meant[1]), (key, meant[1])]
            if not self._has_dropped_route:
                self._has_dropped_route = True
                self._warn(
                    f"{address.shown(key)} is taken without its #route, as is any seed like it. "
                    "Only a browser can go there: add --render auto."
                )
        return [(url, meant[1])]

    def _skip(self, where: str, text: str, fault: str) -> None:
        self._skipped += 1
        if address.is_garbled(text):
            fault = "is garbled, as when a file mixes UTF-8 with Windows-1252 (save it all as UTF-8)"
        if self._skipped <= _MAX_REPORTS:
            self._warn(f"{where}{address.shown(text) + ' ' if text else ''}{fault}; skipped")
