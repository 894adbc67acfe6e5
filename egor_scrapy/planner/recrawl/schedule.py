"""Which pages are due: by a fixed interval, or for a budget of revisits a day."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.recrawl.history import History
from egor_scrapy.planner.recrawl.importance import ranks_of
from egor_scrapy.planner.recrawl.rates import DAY, FACTORS, Floats, Recrawl, best_intervals

_SITEMAP_SECONDS = 3600.0
# No page waits longer than this many times its even share, or a wrong estimate could never be corrected.
_LONGEST_WAIT = 12
_WEIGHTS_SECONDS = DAY
_FORECAST_SAMPLE = 2000  # pages

Places = NDArray[np.intp]


class Schedule:
    """The budget is a bucket that fills evenly and holds a day's worth, so it binds across runs too."""

    def __init__(self, recrawl: Recrawl, ranks: Callable[[Sequence[str]], Floats]) -> None:
        self.history = History()
        self._recrawl, self._ranks = recrawl, ranks
        self._allowance, self._filled_at = 0.0, inf
        self._weights: Floats = np.zeros(0)
        self._weighed_at = -inf

    def replay(self, serial: int, visit: Visit) -> None:
        """For the Visits of earlier runs."""
        self.history.note(serial, visit)
        if visit.kind is Kind.PAGE:
            self._fill(visit.time)
            if visit.previous and visit.requested and not visit.is_sitemap:
                self._allowance = max(self._allowance - 1, -self._recrawl.budget)

    def _fill(self, now: float) -> None:
        budget = self._recrawl.budget
        if now > self._filled_at:
            self._allowance = min(self._allowance + budget * (now - self._filled_at) / DAY, budget)
        self._filled_at = now

    def choose(
        self,
        now: float,
        mark: Callable[[list[str]], list[str]],
        *,
        before: float,
        only_announced: bool = False,
    ) -> int:
        """Mark what is due among the pages last visited before a serial. Returns how many."""
        self._fill(now)
        pages, count = self.history.pages, 0
        while True:
            free = pages["held"] & ~pages["waiting"] & (pages["serial"] < before)
            ages = np.maximum(now - pages["tried"], 0)
            places = self._pages_due(now, free & ~pages["sitemap"], ages, only_announced)
            if not only_announced:
                sitemaps = free & pages["sitemap"] & (pages["announced"] | (ages >= self._sitemap_seconds))
            else:
                sitemaps = np.zeros_like(free)
            places = np.append(places, np.flatnonzero(sitemaps))
            urls = [self.history.urls[at] for at in places.tolist()]
            marked = set(mark(urls)) if urls else set()
            taken = np.array([url in marked for url in urls], bool)
            pages["waiting"][places[taken]], pages["held"][places[~taken]] = True, False
            self._allowance -= int((~pages["sitemap"][places[taken]]).sum()) if self._recrawl.budget else 0
            count += len(marked)
            if taken.all():  # or some have left the job's scope, and others may have their share
                return count

    @property
    def _sitemap_seconds(self) -> float:
        return min(self._recrawl.interval, _SITEMAP_SECONDS) if self._recrawl.continuous else 0.0

    def _pages_due(self, now: float, free: NDArray[np.bool_], ages: Floats, only_announced: bool) -> Places:
        recrawl, announced = self._recrawl, free & self.history.pages["announced"]
        if not recrawl.budget:
            return np.flatnonzero(
                announced if only_announced else announced | (free & (ages >= recrawl.interval))
            )
        # A change that a site has announced is certain, and may be paid for from tomorrow's budget.
        urgent = _best(ages, announced, self._allowance + recrawl.budget)
        if only_announced or (left := self._allowance - len(urgent)) < 1:
            return urgent
        gains = self._gain_of(slice(None), now)(ages)
        gains = np.where(ages > self._longest_wait, gains.max(initial=0) + ages, gains)
        return np.append(urgent, _best(gains, free & ~announced, left))

    def _gain_of(self, places: Places | slice, now: float) -> Callable[[Floats], Floats]:
        """What a visit to each page is expected to gain, by the time since its last."""
        rates, odds = self.history.rates()[places], self.history.pages["odds"][places]
        weights, gain = self._weighed(now)[places], self._recrawl.gain
        return lambda ages: weights * sum(odds[:, n] * gain(rates * f, ages) for n, f in enumerate(FACTORS))

    @property
    def _longest_wait(self) -> float:
        return _LONGEST_WAIT * DAY * int(self.history.pages["held"].sum()) / self._recrawl.budget

    def _weighed(self, now: float) -> Floats:
        urls = self.history.urls
        if not (self._recrawl.by_rank and urls):
            return np.ones(len(urls))
        if now - self._weighed_at >= _WEIGHTS_SECONDS or len(urls) > 1.2 * len(self._weights):
            self._weights, self._weighed_at = self._ranks(urls), now
        return np.pad(self._weights, (0, len(urls) - len(self._weights)), "median")

    def next_due(self, now: float) -> float:
        """When to choose again, unless a Visit comes first."""
        pages, recrawl = self.history.pages, self._recrawl
        free = pages["held"] & ~pages["waiting"]
        sitemaps = float(pages["tried"][free & pages["sitemap"]].min(initial=inf)) + self._sitemap_seconds
        if recrawl.budget:
            return min(sitemaps, now + max(1 - self._allowance, 0) * DAY / recrawl.budget)
        return min(sitemaps, float(pages["tried"][free].min(initial=now)) + recrawl.interval)

    def due_time(self, place: int, now: float) -> float:
        """With a budget it is a forecast, as pages compete and their estimates move."""
        pages, recrawl = self.history.pages, self._recrawl
        page, wait = pages[place], recrawl.interval
        if page["announced"] or page["sitemap"]:
            wait = 0.0
        elif recrawl.budget:
            candidates = np.flatnonzero(pages["held"] & ~pages["sitemap"])
            sample = np.union1d(candidates[:: len(candidates) // _FORECAST_SAMPLE + 1], [place])
            gain, budget = self._gain_of(sample, now), recrawl.budget * len(sample) / len(candidates)
            wait = best_intervals(gain, len(sample), budget, self._longest_wait)[sample.searchsorted(place)]
        return float(page["tried"] + wait)


def empty_schedule(job: JobFiles, recrawl: Recrawl) -> Schedule:
    """With the interval or budget that the job remembers."""
    return Schedule(replace(recrawl, **asdict(job.manifest.revisits)), partial(ranks_of, job.journal))


def schedule_of(job: JobFiles, recrawl: Recrawl) -> Schedule:
    """For a reader: with all that the job's Visits tell."""
    schedule = empty_schedule(job, recrawl)
    for serial, visit in job.journal.visits():
        schedule.replay(serial, visit)
    return schedule


def _best(scores: Floats, among: NDArray[np.bool_], most: float) -> Places:
    places = np.flatnonzero(among)
    if (count := max(int(most + 1e-9), 0)) < len(places):
        places = places[np.argpartition(-scores[places], count)[:count]]
    return places
