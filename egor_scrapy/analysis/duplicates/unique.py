"""A job with one page of each group of copies."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from egor_scrapy import progress
from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.duplicates.groups import Say, find_duplicates
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import Damaged
from egor_scrapy.rules.keys import url_of


class UniqueSnapshot(Snapshot):
    def __init__(self, path: Path, threshold: float, say: Say, *, shadow: bool = False) -> None:
        super().__init__(path, shadow=shadow)
        groups = find_duplicates(progress.count_aloud(self._documents(), say), threshold, say)
        self._left_out = {url for group in groups for url in group.urls[1:]}
        say(f"Copies left out: {len(self._left_out):,}")

    def _named(self) -> Iterator[StoredPage]:
        """A form's replies are pages that share a URL, so all but the first are told apart by a fragment."""
        seen: set[str] = set()
        for stored in super().pages():
            yield stored._replace(url=f"{stored.url}#{stored.serial}") if stored.url in seen else stored
            seen.add(stored.url)

    def _documents(self) -> Iterator[Document]:
        for stored in self._named():
            with suppress(Damaged):  # it stays among the pages, so the export reports it
                yield stored.load()

    def pages(self) -> Iterator[StoredPage]:
        kept = (stored for stored in self._named() if stored.url not in self._left_out)
        return (stored._replace(url=url_of(stored.url)) for stored in kept)
