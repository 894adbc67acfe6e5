"""Requests counted over time, in bounded memory, with the long pauses between runs taken out."""

from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from egor_scrapy.rules.freshness import Floats
from egor_scrapy.rules.outcomes import State
from egor_scrapy.store.visit import Kind, Visit

SERIES = ("first fetch", "revisit", "failed", "robots.txt and others")

_MOST_SLOTS = 20_000
_BARS = 60
# A pause is taken out if it is this long: in seconds, in usual steps, and as a share of the rest.
_LEAST_PAUSE, _LEAST_STEPS, _LEAST_SHARE = 10.0, 20, 0.1


class Progress(NamedTuple):
    began: float
    ended: float
    seconds: float  # less the pauses
    pauses: list[float]  # where they were, as shares of `seconds`
    counts: Floats  # for each equal part of `seconds`, its requests of each of SERIES


def _series(visit: Visit) -> int:
    if visit.state is State.FAILED and visit.kind is Kind.PAGE:
        return 2
    return int(visit.previous > 0) if visit.kind is Kind.PAGE and visit.state is State.FETCHED else 3


class Timeline:
    """Only slots that have a request are kept. When there are too many, each two become one."""

    def __init__(self) -> None:
        self._width = 0.002
        self._slots: dict[int, list[int]] = {}

    def note(self, visit: Visit) -> None:
        if (slot := int(visit.time / self._width)) not in self._slots:
            self._slots[slot] = [0] * len(SERIES)
        self._slots[slot][_series(visit)] += 1
        while len(self._slots) > _MOST_SLOTS:
            wider: dict[int, list[int]] = {}
            for slot, counts in self._slots.items():
                other = wider.get(slot // 2)
                wider[slot // 2] = [a + b for a, b in zip(counts, other, strict=True)] if other else counts
            self._slots, self._width = wider, 2 * self._width

    def progress(self) -> Progress | None:
        if not (slots := sorted(self._slots)):
            return None
        steps = np.diff(slots, prepend=slots[0]).astype(float)
        usual = median_low(after - before for before, after in pairwise(slots)) if slots[1:] else 1
        long = steps > max(_LEAST_PAUSE / self._width, _LEAST_STEPS * usual)
        long &= steps > _LEAST_SHARE * steps[~long].sum()
        steps[long] = usual
        places = steps.cumsum()
        whole = float(places[-1]) + 1
        bars = min(_BARS, len(slots))
        counts = np.zeros((bars, len(SERIES)))
        np.add.at(counts, (places * bars / whole).astype(int), [self._slots[slot] for slot in slots])
        began, ended = slots[0] * self._width, (slots[-1] + 1) * self._width
        return Progress(began, ended, whole * self._width, (places[long] / whole).tolist(), counts)
