"""The geometry of the charts, in hundredths of their size, so that they stretch while their text does not."""

from collections import Counter
from collections.abc import Callable, Mapping
from http.client import responses
from itertools import accumulate
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from egor_scrapy.analysis.report.traffic import SERIES, RequestsOverTime
from egor_scrapy.planner.recrawl.rates import Floats
from egor_scrapy.rules.outcomes import State

STATES = (State.FETCHED, State.PENDING, State.FAILED, State.REFUSED)
_TONES = dict(zip(SERIES, ("fetched", "revisit", "failed", "refused"), strict=True))
_MOST_BARS = 12
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))

Ticks = list[tuple[float, str]]
Parts = dict[str, int]  # counts by tone, which is a class in the style sheet


class ChartBar(NamedTuple):
    label: str
    total: int
    parts: list[tuple[str, int, float, float]]  # tone, count, start and width


class Plot(NamedTuple):
    shapes: list[tuple[str, str, str]]  # name, tone and path
    x: Ticks
    y: Ticks


def bars(rows: Mapping[str, Parts]) -> list[ChartBar]:
    longest = max((sum(parts.values()) for parts in rows.values()), default=0) or 1
    found = []
    for label, parts in rows.items():
        spans = zip(parts.items(), accumulate(parts.values()), strict=True)
        placed = [(tone, n, 100 * (end - n) / longest, 100 * n / longest) for (tone, n), end in spans if n]
        found.append(ChartBar(label, sum(parts.values()), placed))
    return found


def largest(counts: Mapping[str, int], tone: str | Callable[[str], str]) -> list[ChartBar]:
    """With one bar for all that are too many to show."""
    ranked = Counter(counts).most_common()
    shown = ranked if len(ranked) <= _MOST_BARS else ranked[: _MOST_BARS - 1]
    rows = {label: {tone if isinstance(tone, str) else tone(label): count} for label, count in shown}
    if rest := ranked[len(shown) :]:
        rows[f"{len(rest):,} others"] = {"refused": sum(count for _, count in rest)}
    return bars(rows)


def by_status(counts: Mapping[int, int]) -> list[ChartBar]:
    named = {f"{status} {responses.get(status, '')}": count for status, count in counts.items()}
    return largest(named, lambda label: {"2": "fetched", "3": "revisit"}.get(label[0], "failed"))


def by_depth(counts: Mapping[tuple[int, int], int]) -> list[ChartBar]:
    deepest = max((depth for depth, _ in counts), default=0)
    width, rows = ceil((deepest + 1) / _MOST_BARS), dict[str, Parts]()
    for (depth, state), count in sorted(counts.items()):
        first = depth - depth % width
        last = min(first + width - 1, deepest)
        label = f"{first:,} to {last:,}" if last > first else f"{first:,}" if first else "0 (seeds)"
        rows.setdefault(label, dict.fromkeys((each.label for each in STATES), 0))[State(state).label] += count
    return bars(rows)


def _step(least: float) -> float:
    """The first round number from `least` on."""
    power = 10.0 ** floor(log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _short(number: float) -> str:
    size, mark = next((unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if number >= unit[0]), (1, ""))
    return f"{number / size:g}{mark}"


def _time_ticks(seconds: float) -> Ticks:
    least = seconds / 5
    step = _step(least) if least < 1 else next((each for each in _TIME_STEPS if each >= least), 0)
    step = step or 86_400 * _step(max(least / 86_400, 1))
    size, unit = next((each for each in _UNITS if step >= each[0]), _UNITS[-1])
    times = (step * n for n in range(int(seconds / step) + 1))
    return [(100 * time / seconds, f"{time / size:g} {unit}" if time else "0") for time in times]


def _stacked(xs: Floats, values: Floats, seconds: float, least_step: float) -> Plot:
    tops = values.cumsum(axis=1)
    step = _step(max(float(tops.max()) / 4, least_step))
    steps = max(ceil(tops.max() / step), 1)
    ys, shapes = 100 - 100 * np.column_stack([np.zeros(len(xs)), tops]) / (steps * step), []
    for at, name in enumerate(SERIES):
        if values[:, at].any():
            outline = np.append(xs, xs[::-1]), np.append(ys[:, at + 1], ys[::-1, at])
            shapes.append((name, _TONES[name], _path(*outline) + "Z"))
    y_ticks = [(100 - 100 * n / steps, _short(n * step)) for n in range(steps + 1)]
    return Plot(shapes, _time_ticks(seconds), y_ticks)


def _path(xs: Floats, ys: Floats) -> str:
    return "M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))


def so_far(progress: RequestsOverTime) -> Plot:
    totals = np.vstack([np.zeros(len(SERIES)), progress.counts.cumsum(axis=0)])
    return _stacked(np.linspace(0, 100, len(totals)), totals, progress.seconds, 1)


def pace(progress: RequestsOverTime) -> Plot:
    """Requests a second."""
    counts = progress.counts
    edges = np.linspace(0, 100, len(counts) + 1).repeat(2)[1:-1]
    return _stacked(edges, counts.repeat(2, axis=0) * len(counts) / progress.seconds, progress.seconds, 1e-6)


def still_there(shares: Floats, seconds: float) -> Plot:
    xs, ys = np.linspace(0, 100, len(shares)).repeat(2)[1:], (100 - 100 * shares).repeat(2)[:-1]
    area = _path(np.append(xs, [100, 0]), np.append(ys, [100, 100])) + "Z"
    shapes = [("", "wash", area), ("", "curve", _path(xs, ys))]
    return Plot(shapes, _time_ticks(seconds), [(100 - share, f"{share}%") for share in range(0, 101, 25)])
