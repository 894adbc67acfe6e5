"""The current stored reply of each page of a job, as of when the job was opened.

A page is what its latest answer says. A later attempt that failed or was put off changes nothing, while
a later 404, redirect or noindex takes the page away.

A spider's saved Requests may give one URL several keys in the known list. Its GETs are all the same page,
and the latest is used. Each Request of another method, such as a form's, is a page of its own.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from egor_scrapy import progress
from egor_scrapy.analysis.stored import StoredPage, stored_page
from egor_scrapy.job.state import read_job
from egor_scrapy.job.store.entry import FOR_SCRIPT, Entry
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import is_request_key, is_route_key, route_key, url_of
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import UrlForm

_LOOKUPS = 2000  # URLs that are looked up together


class Snapshot:
    def __init__(self, path: Path, *, shadow: bool = False) -> None:
        state = read_job(path, shadow=shadow)
        self.runs = state.job.manifest.runs
        self.path, self.known, self.journal = path, state.known, state.job.journal
        self.files, self.scope, self.waits = state.job, state.scope, state.waits
        self.options, self.parts_left_out = state.scope.options, state.left_out
        self.form = UrlForm(self.options.drop_params)

    def find(self, url: str) -> tuple[str, Entry] | None:
        """The key that represents a URL in the known list, with its entry."""
        key = self.key_of(url)
        return (
            self._best(self.known.find([key]) if is_route_key(key) else self.known.requests_for(key))
            if key
            else None
        )

    def key_of(self, url: str) -> str:
        """The normal form of a URL, or "". Only a job that renders keeps an app's `#/route`."""
        normal = self.form.url(url) or ""
        key = route_key(normal, url.strip().partition("#")[2])
        return key if normal and (self.options.renders or self.known.get(key)) else normal

    def _best(self, entries: dict[str, Entry]) -> tuple[str, Entry] | None:
        def rank(item: tuple[str, Entry]) -> tuple[bool, bool, int]:
            return item[1].state == State.FETCHED, len(entries) > 1 and self._is_get(*item), item[1].visit

        return max(entries.items(), key=rank, default=None)

    def _is_get(self, key: str, entry: Entry) -> bool:
        if entry.flags & FOR_SCRIPT:
            return not is_request_key(key)
        saved = (
            is_request_key(key) and entry.parent and (self.journal.get(entry.parent).requests or {}).get(key)
        )
        return not saved or json.loads(saved)["method"] == "GET"

    def answer(self, url: str, entry: Entry) -> tuple[int, Visit] | None:
        """A page's latest answer, and its serial."""
        if not entry.visit:
            return None
        serial = entry.visit if self.journal.get(entry.visit).is_answer else self._earlier_answers.get(url)
        return (serial, self.journal.get(serial)) if serial else None

    def stored(self, serial: int, visit: Visit, entry: Entry) -> StoredPage | None:
        return stored_page(self.files, serial, visit, entry.depth)

    def pages(self) -> Iterator[StoredPage]:
        """In the order of the streams."""
        for serial, visit, entry in self._answers():
            current = entry.visit == serial or self._earlier_answers.get(visit.url) == serial
            stored = self.stored(serial, visit, entry) if current else None
            if stored and visit.url not in self._repeats:
                yield stored

    def redirects(self) -> Iterator[tuple[str, str]]:
        for serial, visit, entry in self._answers():
            if visit.redirect and entry.visit == serial:
                yield url_of(visit.url), url_of(visit.redirect)

    def _answers(self) -> Iterator[tuple[int, Visit, Entry]]:
        return progress.track(self._read_answers(), "Reading pages", self.journal.next_serial, itemgetter(0))

    def _read_answers(self) -> Iterator[tuple[int, Visit, Entry]]:
        visits = self.journal.visits()
        answers = (
            (serial, visit)
            for serial, visit in visits
            if visit.is_answer and not (visit.is_sitemap or visit.for_script)
        )
        while group := list(islice(answers, _LOOKUPS)):
            entries = self.known.find(sorted({visit.url for _, visit in group}))
            yield from (
                (serial, visit, entries[visit.url]) for serial, visit in group if visit.url in entries
            )

    @cached_property
    def _repeats(self) -> set[str]:
        """The keys of GETs that repeat another key's URL. It takes a pass over the list."""
        repeats: set[str] = set()
        urls = (url_of(key) for block in self.known.blocks() for key in block.urls if is_request_key(key))
        for url, _ in groupby(urls):
            if len(entries := self.known.requests_for(url)) > 1:
                gets = {key: entry for key, entry in entries.items() if self._is_get(key, entry)}
                if best := self._best(gets):
                    repeats.update(gets.keys() - {best[0]})
        return repeats

    @cached_property
    def _earlier_answers(self) -> dict[str, int]:
        """The latest answers of the pages whose latest visit got none. It takes a pass over the journal."""
        found: dict[str, int] = {}
        for serial, visit, entry in self._answers():
            if entry.visit == serial:
                found.pop(visit.url, None)
            elif entry.visit and (
                entry.state != State.FETCHED or not self.journal.get(entry.visit).is_answer
            ):
                found[visit.url] = serial
        return found
