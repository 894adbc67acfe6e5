"""The link graph, in memory: four bytes for a link, and each URL once.

Invariant: ids count up from 0 in the order in which URLs are first named, and never change. Each fetched
page has one row of distinct targets, none of which is the page itself.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from egor_scrapy.rules.urls import host_of

Ids = NDArray[np.integer[Any]]
Scores = NDArray[np.float64]

_BLOCK_LINKS = 2**22  # bounds the temporary arrays of a pass over the links


class Column:
    """A value for each id, which is 0 until it is set."""

    def __init__(self, dtype: DTypeLike = np.float64) -> None:
        self._values = np.zeros(64, dtype)

    def first(self, size: int) -> NDArray[Any]:
        """The values of the ids below `size`, to read and to write until the next call."""
        if size > len(self._values):
            grown = np.zeros(max(size, 2 * len(self._values)), self._values.dtype)
            grown[: len(self._values)] = self._values
            self._values = grown
        return self._values[:size]


def turns(groups: Ids) -> Ids:
    """For each element, how many earlier elements have the same value."""
    together = np.argsort(groups, kind="stable")
    earlier = np.empty(len(groups), np.int64)
    earlier[together] = np.arange(len(groups)) - np.searchsorted(groups[together], groups[together])
    return earlier


class Rows(NamedTuple):
    """Page `pages[n]` links to `targets[starts[n]:starts[n + 1]]`."""

    pages: Ids
    starts: Ids
    targets: Ids

    @property
    def sources(self) -> Ids:
        """The linking page for each of `targets`."""
        return np.repeat(self.pages, np.diff(self.starts))


class LinkGraph:
    def __init__(self) -> None:
        self._ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._urls: list[str] = []
        self._host_ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._hosts, self._with_host = Column(np.int32), 0
        self._depths = Column(np.int64)
        self._row_of = Column(np.int32)  # from 1, as 0 stands for a URL that is not fetched
        self._pages, self._starts, self._targets = Column(np.int32), Column(np.int64), Column(np.int32)
        self._rows = self._links = 0
        self._old_rows = 0  # that a later row of the same page has replaced

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def link_count(self) -> int:
        """With those of rows that have been replaced and are still in memory."""
        return self._links

    @property
    def urls(self) -> list[str]:
        """By id."""
        if new := len(self._ids) - len(self._urls):
            self._urls += reversed(list(islice(reversed(self._ids), new)))
        return self._urls

    @property
    def depths(self) -> Ids:
        """By id. Only a waiting URL's is sure to be set."""
        return self._depths.first(len(self))

    @property
    def fetched(self) -> NDArray[np.bool_]:
        """By id."""
        return self._row_of.first(len(self)) > 0

    @property
    def hosts(self) -> Ids:
        """By id: a place in `host_names`."""
        hosts = self._hosts.first(len(self))
        hosts[self._with_host :] = [self._host_ids[host_of(url)] for url in self.urls[self._with_host :]]
        self._with_host = len(self)
        return hosts

    @property
    def host_names(self) -> list[str]:
        return list(self._host_ids) if len(self.hosts) else []

    def ids(self, urls: Sequence[str]) -> Ids:
        """A URL that is new joins the graph."""
        return np.fromiter(map(self._ids.__getitem__, urls), np.int32, len(urls))

    def add_page(self, url: str, links: Sequence[str]) -> tuple[int, Ids]:
        """`links` are distinct and without `url`, and replace any it had. Returns the ids of both."""
        page, targets = self._ids[url], self.ids(links)
        self.add_row(page, targets)
        return page, targets

    def add_row(self, page: int, targets: Ids) -> None:
        """The same, by ids."""
        self._rows += 1
        self._links += len(targets)
        self._targets.first(self._links)[self._links - len(targets) :] = targets
        self._starts.first(self._rows + 1)[-1] = self._links
        self._pages.first(self._rows)[-1] = page
        row_of = self._row_of.first(page + 1)
        self._old_rows += bool(row_of[page])
        row_of[page] = self._rows
        if 2 * self._old_rows > self._rows:
            self._drop_old_rows()

    def _whole(self) -> Rows:
        return Rows(
            self._pages.first(self._rows),
            self._starts.first(self._rows + 1),
            self._targets.first(self._links),
        )

    def _drop_old_rows(self) -> None:
        pages, starts, targets = self._whole()
        row_of, sizes = self._row_of.first(len(self)), np.diff(starts)
        kept = row_of[pages] == np.arange(1, self._rows + 1)
        self._rows, self._links = int(kept.sum()), int(sizes[kept].sum())
        targets[: self._links] = targets[np.repeat(kept, sizes)]
        starts[1 : self._rows + 1] = sizes[kept].cumsum()
        pages[: self._rows] = pages[kept]
        row_of[pages[: self._rows]] = np.arange(1, self._rows + 1)
        self._old_rows = 0

    def rows(self, block_links: int = _BLOCK_LINKS) -> Iterator[Rows]:
        """Every link, in blocks of about `block_links`."""
        if self._old_rows:
            self._drop_old_rows()
        pages, starts, targets = self._whole()
        first, step = 0, min(block_links, _BLOCK_LINKS)
        while first < len(pages):
            end = min(int(np.searchsorted(starts, starts[first] + step)), len(pages))
            within = (starts[first : end + 1] - starts[first]).astype(np.int32)
            yield Rows(pages[first:end], within, targets[starts[first] : starts[end]])
            first = end

    def forward_links(self) -> Ids:
        """By id: how many URLs it links to."""
        counts = np.zeros(len(self), np.int64)
        for rows in self.rows():
            counts[rows.pages] = np.diff(rows.starts)
        return counts

    def backlinks(self, *, same_host: bool | None = None) -> Ids:
        """By id: how many pages link to it, from anywhere, from its own host, or from others."""
        counts = np.zeros(len(self), np.int64)
        for rows in self.rows():
            targets = rows.targets
            if same_host is not None:
                targets = targets[(self.hosts[rows.sources] == self.hosts[targets]) == same_host]
            counts += np.bincount(targets, minlength=len(self))
        return counts
