"""Serial numbers move when a repair drops or adds visits, and `Visit.parent` must move with them."""

from bisect import bisect_right

from egor_scrapy.job.store.visit import Visit


class Renumbering:
    def __init__(self) -> None:
        self._on_the_way: dict[tuple[str, float], int] = {}  # old serials of visits read but not yet written
        self._stretches: list[range] = []  # of old serials that moved together
        self._shifts: list[int] = []

    def note_old(self, serial: int, visit: Visit) -> None:
        self._on_the_way[visit.url, visit.time] = serial

    def renumber(self, serial: int, visit: Visit) -> None:
        """`serial` is its new one. A parent that was lost becomes none."""
        at = bisect_right(self._stretches, visit.parent, key=lambda stretch: stretch.start) - 1
        is_kept = at >= 0 and visit.parent in self._stretches[at]
        visit.parent = visit.parent + self._shifts[at] if is_kept else 0
        if not (old := self._on_the_way.pop((visit.url, visit.time), 0)):
            return
        if self._stretches and (self._stretches[-1].stop, self._shifts[-1]) == (old, serial - old):
            self._stretches[-1] = range(self._stretches[-1].start, old + 1)
        else:
            self._stretches.append(range(old, old + 1))
            self._shifts.append(serial - old)
