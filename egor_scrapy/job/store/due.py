"""Finds the URLs that are due, origin by origin and shallowest first, in a list file or in the overlay.

A URL is drawn once. The marks are in memory only, and a source does not know whether a newer one has
overtaken its entry: the known list checks that.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import numpy as np

from egor_scrapy.job.store.entry import NOT_DUE, Depths, Entry, due_depths, to_entries
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.rules.urls import origin_of

_FEW = 4


def _end_of(origin: str) -> str:
    """The least string after every URL of an origin, which ends in "/"."""
    return origin and origin[:-1] + "0"


class DueInFile:
    def __init__(self, file: ListFile) -> None:
        self.file = file
        # For each block: the least depth that is due and not drawn, and a bit for each drawn URL.
        self._floors = np.array([info.due_depth for info in file.blocks], np.uint32)
        self._drawn: dict[int, bytes] = {}
        # Where one large origin ends and the next begins. Each sweep would decode these blocks again.
        self._few_origins: dict[int, dict[str, int]] = {}
        self._latest: tuple[int, Depths] | None = None  # small origins are drawn from one block in a row

    def origins(self, after: str, max_depth: int) -> Iterator[str]:
        numbers, lasts = np.flatnonzero(self._floors <= max_depth).tolist(), self.file.lasts
        at = 0
        while (at := bisect_left(numbers, bisect_left(lasts, _end_of(after)), at)) < len(numbers):
            for origin, depth in self._least_depths(numbers[at]).items():
                if origin > after and depth <= max_depth:
                    yield (after := origin)
            at += 1

    def least_depth(self, origin: str, max_depth: int) -> int:
        """The origin's least due depth, or any greater number if that is over `max_depth`."""
        numbers = self._blocks_of(origin, max_depth)
        ends = [self._least_depth_in(number, origin) for number in {*numbers[:1], *numbers[-1:]}]
        between = self._floors[numbers[1:-1]].tolist() if len(numbers) > 2 else ()
        return min([*ends, *between], default=NOT_DUE)

    def _least_depth_in(self, number: int, origin: str) -> int:
        if number in self._few_origins:
            return self._few_origins[number].get(origin, NOT_DUE)
        return int(self._depths(number)[self._span(number, origin)].min(initial=NOT_DUE))

    def _least_depths(self, number: int) -> dict[str, int]:
        """A block's origins in order, each with its least due depth."""
        info = self.file.blocks[number]
        if info.last.startswith(origin := origin_of(info.first)):
            return {origin: int(self._floors[number])}
        if number in self._few_origins:
            return self._few_origins[number]
        urls, starts = self.file.cached(number).urls, {}
        at = 0
        while at < len(urls):
            starts[origin := origin_of(urls[at])] = at
            at = bisect_left(urls, _end_of(origin), at)
        depths = np.minimum.reduceat(self._depths(number), list(starts.values()))
        least = dict(zip(starts, depths.tolist(), strict=True))
        if len(least) <= _FEW:
            self._few_origins[number] = least
        return least

    def draw(self, origin: str, depth: int, most: int) -> dict[str, Entry]:
        drawn: dict[str, Entry] = {}
        for number in self._blocks_of(origin, depth):
            depths, span = self._depths(number), self._span(number, origin)
            places = np.flatnonzero(depths[span] == depth)[: most - len(drawn)] + span.start
            urls, rows = self.file.cached(number)
            drawn.update(zip(map(urls.__getitem__, places.tolist()), to_entries(rows[places]), strict=True))
            depths[places] = NOT_DUE
            self._floors[number] = depths.min()
            if origin in self._few_origins.get(number, ()):
                self._few_origins[number][origin] = int(depths[span].min())
            self._drawn[number] = np.packbits(depths == NOT_DUE).tobytes()
            if len(drawn) == most:
                break
        return drawn

    def _blocks_of(self, origin: str, max_depth: int) -> list[int]:
        first = bisect_left(self.file.lasts, origin)
        last = bisect_left(self.file.lasts, end := _end_of(origin), first)
        if last < len(self.file.blocks) and self.file.blocks[last].first < end:
            last += 1
        if last == first + 1:  # as for most origins
            return [first] if self._floors.item(first) <= max_depth else []
        numbers: list[int] = ((self._floors[first:last] <= max_depth).nonzero()[0] + first).tolist()
        return numbers

    def _span(self, number: int, origin: str) -> slice:
        urls = self.file.cached(number).urls
        return slice(bisect_left(urls, origin), bisect_left(urls, _end_of(origin)))

    def _depths(self, number: int) -> Depths:
        if self._latest is not None and self._latest[0] == number:
            return self._latest[1]
        depths = due_depths(self.file.cached(number).rows)
        if marks := self._drawn.get(number):
            depths[np.unpackbits(np.frombuffer(marks, np.uint8), count=len(depths)).view(bool)] = NOT_DUE
        self._latest = number, depths
        return depths


class DueInOverlay:
    def __init__(self) -> None:
        self._waiting: dict[str, dict[int, dict[str, Entry]]] = {}  # by origin, depth and URL

    def add(self, url: str, entry: Entry) -> None:
        self._waiting.setdefault(origin_of(url), {}).setdefault(entry.depth, {})[url] = entry

    def origins(self, after: str, max_depth: int) -> Iterator[str]:
        waiting = self._waiting.items()
        return iter(
            sorted(origin for origin, depths in waiting if origin > after and min(depths) <= max_depth)
        )

    def least_depth(self, origin: str, max_depth: int) -> int:
        return min(self._waiting.get(origin, ()), default=NOT_DUE)

    def draw(self, origin: str, depth: int, most: int) -> dict[str, Entry]:
        depths = self._waiting[origin]
        if len(depths[depth]) > most:
            return {url: depths[depth].pop(url) for url in list(islice(depths[depth], most))}
        if len(depths) == 1:
            del self._waiting[origin]
        return depths.pop(depth)
