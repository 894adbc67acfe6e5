"""Duplicates and mirrors. A large job's exact copies are found by digest, the rest in its first pages."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from egor_scrapy import progress
from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.duplicates.groups import find_duplicates
from egor_scrapy.analysis.mirrors.groups import mirrors_among
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.analysis.report.traffic import current_pages
from egor_scrapy.analysis.report.url_counts import UrlCounts
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.rules.keys import url_of

_NAMED = 4  # URLs of a group


class CopyGroup(NamedTuple):
    kind: str
    urls: list[str]  # the first few
    size: int
    measure: float  # the similarity of copies, or the pages that mirrors share


class Copies:
    def __init__(
        self, job: Snapshot, url_counts: UrlCounts, threshold: float, *, most_pages: float, most_bytes: float
    ) -> None:
        self._job, self._url_counts = job, url_counts
        self._read: list[StoredPage] = []
        self.is_partial = False
        self.unread: TopRows[str] = TopRows()  # messages about documents whose text could not be read
        documents = self._documents(most_pages, most_bytes)
        groups = find_duplicates(documents, threshold, self.unread.add)
        self.pages = len(self._read)
        self.groups: TopRows[CopyGroup] = TopRows(lambda group: -group.size)
        for kind, urls, similarity in groups:
            if kind == "near" or not self.is_partial:
                self.groups.add(CopyGroup(kind, urls[:_NAMED], len(urls), similarity))
        self.repeats = sum(len(group.urls) - 1 for group in groups)  # pages that repeat another
        if self.is_partial:
            self.repeats = self._add_exact_groups()
        self.mirrors: TopRows[CopyGroup] = TopRows()
        for each in mirrors_among(job, self._read, groups):
            shared = max(pair.shared for pair in each.evidence)
            self.mirrors.add(CopyGroup(each.kind, each.hosts[:_NAMED], len(each.hosts), shared))

    def _documents(self, most_pages: float, most_bytes: float) -> Iterator[Document]:
        job, size = self._job, 0
        pages = job.pages()
        if self._url_counts.pages > most_pages:
            current = current_pages(job, self._url_counts)
            pages = filter(None, (job.stored(n, visit, Entry(depth=visit.depth)) for n, visit in current))
        for stored in progress.track(pages, "Comparing pages", int(min(self._url_counts.pages, most_pages))):
            if len(self._read) >= most_pages or size >= most_bytes:
                self.is_partial = True
                return
            self._read.append(stored)
            yield (document := stored.load())
            size += len(document.body) + len(stored.url)

    def _add_exact_groups(self) -> int:
        """Returns the count of pages that repeat another."""
        job, repeats = self._job, 0
        pages = current_pages(job, self._url_counts)
        lines = (
            f"{visit.content_digest} {serial:012d}\n".encode() for serial, visit in pages if visit.digest
        )
        found: TopRows[tuple[int, list[int]]] = TopRows(lambda group: -group[0])
        for _, same in groupby(map(bytes.split, sorted_lines(lines)), key=lambda words: words[0]):
            serials = [int(serial) for _, serial in islice(same, _NAMED)]
            if (size := len(serials) + sum(1 for _ in same)) > 1:
                found.add((size, serials))
                repeats += size - 1
        for size, serials in (kept := found.rows):
            self.groups.add(CopyGroup("exact", [url_of(job.journal.get(n).url) for n in serials], size, 1.0))
        self.groups.count_unlisted(found.total - len(kept))
        return repeats
