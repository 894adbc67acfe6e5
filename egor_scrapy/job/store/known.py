"""The known list: every URL that a job has met, in byte order, each with one entry.

It is a stack of list files, oldest first, under an overlay of recent changes in memory. The topmost
entry of a URL is the one that counts, and `tally` counts exactly those. The overlay is not durable by
itself: the journal can rebuild it.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import compress, groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from egor_scrapy import progress
from egor_scrapy.job.store.due import DueInFile, DueInOverlay
from egor_scrapy.job.store.entry import COLUMNS, NOT_DUE, Entry, Rows, Tally, is_due, to_entries, to_rows
from egor_scrapy.job.store.listfile import Block, ListFile, ListWriter
from egor_scrapy.job.store.listindex import BlockInfo
from egor_scrapy.job.store.merge import combine, merged
from egor_scrapy.rules.keys import is_request_key, request_key_range, url_of
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import origin_of


class KnownList:
    def __init__(self, files: Iterable[ListFile] = (), tally: Tally | None = None) -> None:
        self.tally = tally or Tally()
        self.overlay: dict[str, Entry] = {}
        self.least_new_due = NOT_DUE  # the least depth that has become due since `clear_new_due`
        self._stack = [DueInFile(file) for file in files]
        self._due_in_overlay = DueInOverlay()
        self._requests_in_overlay: dict[str, list[str]] = {}  # their keys, by URL

    @property
    def files(self) -> list[ListFile]:
        return [layer.file for layer in self._stack]

    def get(self, url: str) -> Entry | None:
        return self.overlay.get(url) or self.find([url]).get(url)

    def find(self, urls: Sequence[str], *, above: int = -1) -> dict[str, Entry]:
        """The entries of those of `urls`, which are sorted, that are known: in a file after `above`."""
        overlay = self.overlay
        found = {url: overlay[url] for url in urls if url in overlay} if overlay else {}
        for layer in reversed(self._stack[above + 1 :]):
            if found:
                urls = [url for url in urls if url not in found]
            found.update(layer.file.find(urls))
        return found

    def rows_of(self, urls: list[str]) -> tuple[NDArray[np.bool_], Rows]:
        """For many sorted URLs, with no object for each: whether it is known, and if so its row."""
        found = np.fromiter(map(self.overlay.__contains__, urls), bool, len(urls))
        rows = np.zeros(len(urls), COLUMNS)
        rows[found] = to_rows(map(self.overlay.__getitem__, compress(urls, found.tolist())))
        for layer in reversed(self._stack):
            left = (~found).nonzero()[0]
            for places, there in layer.file.search(list(compress(urls, (~found).tolist()))):
                found[left[places]] = True
                rows.put(left[places], there)
        return found, rows

    def requests_for(self, url: str) -> dict[str, Entry]:
        """The entry of a URL, and those of a spider's saved Requests for it."""
        keys = {url, *self._requests_in_overlay.get(url, ())}
        low, high = request_key_range(url)
        for file in self.files:
            for number in range(bisect_left(file.lasts, low), len(file.blocks)):
                if file.blocks[number].first >= high:
                    break
                here = file.cached(number).urls
                keys.update(here[bisect_left(here, low) : bisect_left(here, high)])
        return self.find(sorted(keys))

    def clear_new_due(self) -> None:
        self.least_new_due = NOT_DUE

    def look_again(self) -> None:
        """Have the order look for due URLs once more. Those that were drawn stay drawn."""
        self.least_new_due = 0

    def put(self, url: str, entry: Entry, old: Entry | None) -> None:
        """`old` is the entry that this one replaces. A due entry can be drawn afresh."""
        if old is not None:
            self.tally.count(old, -1)
        self.tally.count(entry, 1)
        if is_request_key(url) and url not in self.overlay:
            self._requests_in_overlay.setdefault(url_of(url), []).append(url)
        self.overlay[url] = entry
        if is_due(entry.state, entry.reason):
            self._due_in_overlay.add(url, entry)
            if entry.depth < self.least_new_due:
                self.least_new_due = entry.depth

    def blocks(self) -> Iterator[Block]:
        """Every URL in order."""
        urls = sorted(self.overlay)
        rows, at = to_rows(map(self.overlay.__getitem__, urls)), 0
        count = sum(len(file.blocks) for file in self.files)
        for block in progress.track(merged(self.files), "Reading the list", count):
            start, at = at, bisect_right(urls, block.urls[-1], at)
            yield combine([block, Block(urls[start:at], rows[start:at])]) if start < at else block
        if at < len(urls):
            yield Block(urls[at:], rows[at:])

    def refusals(
        self, reasons: Collection[int], where: Callable[[str], object] | None = None
    ) -> Iterator[dict[str, Entry]]:
        """Each URL refused for one of `reasons`, at least once, in groups. The list may change meanwhile.

        `where` chooses among origins.
        """
        if not any(state == State.REFUSED and reason in reasons for state, reason, _ in self.tally):
            return

        def may_hold(info: BlockInfo) -> bool:
            origin = origin_of(info.first)
            return bool(info.refused and (not where or not info.last.startswith(origin) or where(origin)))

        def current(urls: Iterable[str]) -> dict[str, Entry]:
            if where:
                urls = (url for origin, some in groupby(urls, origin_of) if where(origin) for url in some)
            found = self.find(list(urls)).items()
            return {url: e for url, e in found if e.state == State.REFUSED and e.reason in reasons}

        blocks = (file.read(n) for file in self.files for n, info in enumerate(file.blocks) if may_hold(info))
        yield current(sorted(url for url, entry in self.overlay.items() if entry.reason in reasons))
        for urls, rows in blocks:
            yield current(compress(urls, np.isin(rows["reason"], list(reasons)).tolist()))

    def due_origins(self, after: str, max_depth: int) -> Iterator[str]:
        """In order, the origins after `after` that may have URLs to draw."""
        sources = [source.origins(after, max_depth) for source in self._sources()]
        return (origin for origin, _ in groupby(heapq.merge(*sources)))

    def draw(
        self, origin: str, max_depth: int, most: int, wanted: Callable[[str, Entry], bool]
    ) -> dict[str, Entry]:
        """Up to `most` due URLs of an origin, shallowest first. Those not `wanted` are passed over.

        What is drawn or passed over comes up again only when it is put again, when its file is merged
        or spilled, and after `forget_draws`.
        """
        drawn: dict[str, Entry] = {}
        sources = self._sources()
        depths = [source.least_depth(origin, max_depth) for source in sources]
        while len(drawn) < most and (depth := min(depths)) <= max_depth:
            place = depths.index(depth)
            offered = sources[place].draw(origin, depth, most - len(drawn))
            depths[place] = sources[place].least_depth(origin, max_depth)
            if place < len(self._stack):
                stale = set(self.find(list(offered), above=place))
            else:
                stale = {url for url, entry in offered.items() if self.overlay[url] is not entry}
            drawn.update((url, e) for url, e in offered.items() if url not in stale and wanted(url, e))
        return drawn

    def forget_draws(self) -> None:
        self.least_new_due = 0
        self._stack = [DueInFile(file) for file in self.files]
        for url, entry in self.overlay.items():
            if is_due(entry.state, entry.reason):
                self._due_in_overlay.add(url, entry)

    def _sources(self) -> list[DueInFile | DueInOverlay]:
        return [*self._stack, self._due_in_overlay]

    def spill(self, path: Path) -> None:
        """Move the overlay to a new file."""
        urls = sorted(self.overlay)
        with ListWriter(path) as writer:
            writer.add(urls, to_rows(map(self.overlay.__getitem__, urls)))
        self._stack.append(DueInFile(ListFile(path)))
        self.overlay, self._due_in_overlay, self._requests_in_overlay = {}, DueInOverlay(), {}

    def take_in(self, blocks: Iterable[Block], path: Path) -> Iterator[dict[str, tuple[Entry, Entry]]]:
        """Merge sorted URLs in, in one pass, with the new ones going straight to a file at `path`.

        Those already known are left as they are and yielded, with their entry and the one offered.
        """
        with ListWriter(path) as writer:
            for urls, rows in blocks:
                if known := self.find(urls):
                    new = [at for at, url in enumerate(urls) if url not in known]
                    offered = dict(zip(urls, to_entries(rows), strict=True))
                    yield {url: (entry, offered[url]) for url, entry in known.items()}
                    urls, rows = [urls[at] for at in new], rows[new]
                writer.add(urls, rows)
                self.tally.count_rows(rows)
        if (file := ListFile(path)).count:
            self._stack.append(DueInFile(file))
            self.least_new_due = 0

    def add_new(self, blocks: Iterable[Block], path: Path) -> None:
        """Write sorted URLs, none of which is known, straight to a file at `path`."""
        with ListWriter(path) as writer:
            for urls, rows in blocks:
                writer.add(urls, rows)
                self.tally.count_rows(rows)
        self._stack.append(DueInFile(file := ListFile(path)))
        self.least_new_due = min([self.least_new_due, *(info.due_depth for info in file.blocks)])

    def replace_files(self, old: Sequence[ListFile], new: ListFile) -> None:
        start = self.files.index(old[0])
        self._stack[start : start + len(old)] = [DueInFile(new)]
