"""A job, for reading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, cast

from egor_scrapy.analysis.changes import ChangeKind
from egor_scrapy.analysis.cursor import open_cursor
from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.selection import PageSelection
from egor_scrapy.analysis.sites import SiteFiles
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import BadInput, Damaged
from egor_scrapy.job.store.entry import Entry, to_entries
from egor_scrapy.job.url_row import as_row
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.wishes import PURPOSES, Purpose

StateName = Literal["pending", "fetched", "failed", "refused"]
_STATES = {state.label: int(state) for state in State}


class Row(NamedTuple):
    """What became of a URL, as `egor urls --json` shows it."""

    url: str
    state: StateName
    depth: int
    status: int | None
    reason: str | None


class Update(NamedTuple):
    """A page that is new, changed or gone. One that is gone has no document."""

    change: ChangeKind
    url: str
    document: Document | None


class Job:
    """A job as it was when this was made, even if a crawl is writing it. Make another to see more.

    A URL may be given in any spelling that the crawl would take for the same. With `shadow`, it is the
    job as its last completed run left it.
    """

    def __init__(self, path: str | os.PathLike[str], *, shadow: bool = False) -> None:
        self.path = Path(path)
        self._snapshot = Snapshot(self.path.absolute(), shadow=shadow)
        self._sites = SiteFiles(self._snapshot.files)

    def __repr__(self) -> str:
        return f"<Job {self.path} ({len(self):,} URLs)>"

    def __len__(self) -> int:
        """The count of known URLs, in any state."""
        return self._snapshot.known.tally.total()

    def __contains__(self, url: object) -> bool:
        return isinstance(url, str) and self._snapshot.find(url) is not None

    def __iter__(self) -> Iterator[str]:
        return (url_of(url) for block in self._snapshot.known.blocks() for url in block.urls)

    def get(self, url: str) -> Row | None:
        found = self._snapshot.find(url)
        return self._row(*found) if found else None

    def urls(self, state: StateName | None = None) -> Iterator[Row]:
        """In byte order."""
        if state is not None and state not in _STATES:
            raise BadInput(f"There is no state {state!r}. Choose from {', '.join(_STATES)}.")
        return (
            self._row(url, entry)
            for urls, rows in self._snapshot.known.blocks()
            for url, entry in zip(urls, to_entries(rows), strict=True)
            if state is None or entry.state == _STATES[state]
        )

    def document(self, url: str) -> Document | None:
        """The latest version of a page. None unless it was stored with a 2xx status; `get` says why."""
        snapshot = self._snapshot
        if (found := snapshot.find(url)) and (answer := snapshot.answer(*found)):
            stored = snapshot.stored(*answer, found[1])
            return self._load(stored) if stored else None
        return None

    def documents(self) -> Iterator[Document]:
        """The latest version of each page, in the order of the streams, one in memory at a time."""
        return map(self._load, self._snapshot.pages())

    @contextmanager
    def updates(
        self, cursor: str | os.PathLike[str], *, purpose: Purpose | None = None
    ) -> Iterator[Iterator[Update]]:
        """The pages that are new, changed or gone since the file `cursor` was last moved.

        It moves when the block ends without an exception, past the updates that were taken.
        """
        if purpose is not None and purpose not in PURPOSES:
            raise BadInput(f"There is no purpose {purpose!r}. Choose from {', '.join(PURPOSES)}.")

        def found(selection: PageSelection) -> Iterator[Update]:
            for stored in selection.pages():
                try:
                    document = stored.load()
                except Damaged:
                    selection.put_back(stored)  # the program may catch it inside the block
                    raise
                yield Update(cast(ChangeKind, stored.change), stored.url, document)
            yield from (Update("gone", url, None) for url in selection.gone())

        with open_cursor(Path(cursor), self._snapshot) as opened:
            selection = PageSelection(self._snapshot, [purpose] if purpose else [], opened)
            yield found(selection)
            if selection.damage:
                raise selection.damage

    def _load(self, stored: StoredPage) -> Document:
        return self._sites.with_head(stored).load(partial(self._sites.wishes, stored.url))

    def _row(self, url: str, entry: Entry) -> Row:
        return Row._make(as_row(url, entry, self._snapshot.options.deepest).values())
