"""Grouping texts that resemble each other: MinHash and LSH propose, and the shingles themselves decide.

Invariant: a text is compared with a bounded number of others, so the cost is linear whatever the texts.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash, RMinHashLSH

from egor_scrapy.analysis.duplicates.shingles import (
    Shingles,
    Texts,
    Words,
    distinct,
    resemblance,
    shingles_of,
)
from egor_scrapy.analysis.union_find import UnionFind

_HASHES, _SEED = 64, 1
_RECALL = 0.99  # of LSH, for a pair that is just at the threshold
_ESTIMATE_ERROR = 0.3  # three standard deviations, and some for templates that were cut differently
_ENOUGH = 8  # texts by which a group can be found
_CROWD = 64  # candidates; a text that has more goes into a stricter index
_COMPARISONS = 6


def _band_counts(threshold: float) -> list[int]:
    """The fewest bands that reach `_RECALL`, then ever fewer."""
    counts = [2**power for power in range(_HASHES.bit_length())]
    enough = (n for n in counts if 1 - (1 - threshold ** (_HASHES // n)) ** n >= _RECALL)
    most = next(enough, _HASHES)
    return sorted({most, max(most // 4, 1), 1}, reverse=True)


class NearCopies:
    """`texts` are without their templates, and `whole` gives any of them with it."""

    def __init__(self, texts: Texts, whole: Callable[[int], Words], threshold: float) -> None:
        self.groups: UnionFind[int] = UnionFind()
        self.weakest: dict[int, float] = {}  # for a text: the least resemblance that it was joined by
        self._texts, self._whole, self._threshold = texts, whole, threshold
        self._indexes = [RMinHashLSH(threshold, _HASHES, bands) for bands in _band_counts(threshold)]
        self._sketches: dict[int, RMinHash] = {}
        self._shingles = lru_cache(128)(self._read)

    def _read(self, number: int) -> Shingles:
        return distinct(shingles_of(self._texts[number]))

    def add(self, number: int) -> None:
        sketch = RMinHash(_HASHES, _SEED)
        sketch.update(self._shingles(number).view("V8").tolist())
        found = [index.query(sketch) for index in self._indexes]
        estimates = {other: sketch.jaccard(self._sketches[other]) for others in found for other in others}
        likely = [other for other in estimates if estimates[other] >= self._threshold - _ESTIMATE_ERROR]
        self._join(number, sorted(likely, key=lambda other: (-estimates[other], other)))
        if self.groups.find(number) != number and len(likely) >= _ENOUGH:
            return
        for index, others in zip(self._indexes, found, strict=True):
            if len(others) < _CROWD:
                index.insert(number, sketch)
                self._sketches[number] = sketch
                return

    def _join(self, number: int, others: list[int]) -> None:
        left, own_root = _COMPARISONS, self.groups.find(number)
        for other in others:
            if (root := self.groups.find(other)) == own_root:
                continue
            # The roots must be alike too, or a chain of small changes would join texts that share nothing.
            if (alike := self._resemblance(number, other)) >= self._threshold and (
                (root, own_root) == (other, number) or self._resemblance(root, own_root) >= self._threshold**2
            ):
                self.groups.join(root, own_root)
                self.weakest[number], own_root = min(alike, self.weakest.get(number, 1.0)), root
            if not (left := left - 1):
                return

    def _resemblance(self, first: int, second: int) -> float:
        ours, theirs = self._shingles(first), self._shingles(second)
        if (plain := resemblance(ours, theirs)) >= self._threshold:
            return plain
        # What only one host took for its template is no difference between the pages.
        our_page, their_page = (distinct(shingles_of(self._whole(number))) for number in (first, second))
        differing = np.count_nonzero(_among(ours, our_page) & ~_among(ours, their_page))
        differing += np.count_nonzero(_among(theirs, their_page) & ~_among(theirs, our_page))
        common = np.count_nonzero(_among(ours, theirs))
        return max(plain, int(common) / max(int(common + differing), 1))


def _among(shingles: Shingles, ordered: Shingles) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = ordered.take(ordered.searchsorted(shingles), mode="clip") == shingles
    return found
