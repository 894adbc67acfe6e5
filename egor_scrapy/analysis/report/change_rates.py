"""How often pages change, and how long they live."""

from math import ceil
from typing import NamedTuple

import numpy as np

from egor_scrapy.analysis.freshness import change_stats
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.analysis.report.url_counts import UrlCounts
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.planner.recrawl.rates import DAY, Floats
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import State

_PAGE_BYTES = 800  # of a page's history, beside its URL
_POINTS = 120
_SLACK = 1.05  # one recrawl sees pages at nearly the same age, so survivors count beside those that went
_PACES = {"under an hour": 1 / 24, "under a day": 1, "under a week": 7, "under a month": 30, "longer": np.inf}


class Changed(NamedTuple):
    url: str
    changes: int
    revisits: int
    seconds: float  # between changes, as estimated


class ChangeRates:
    """Of all pages, or of a sample whose history takes about `memory` bytes."""

    def __init__(self, job: Snapshot, url_counts: UrlCounts, memory: float) -> None:
        fetched = sum(count for (_, state), count in url_counts.depths.items() if state == State.FETCHED)
        self.one_in = max(ceil((2 * url_counts.url_bytes + _PAGE_BYTES * fetched) / memory), 1)
        found = change_stats(job.files, one_in=self.one_in)
        changes, revisits = (found.spans > 0).sum(axis=1), (found.spans != 0).sum(axis=1)
        changed = np.flatnonzero(changes)
        days = 1 / found.changes_a_day
        paces = np.bincount(np.searchsorted(list(_PACES.values()), days[changed]), minlength=len(_PACES))
        self.paces = dict(zip(_PACES, paces.tolist(), strict=True))
        self.unchanged = len(changes) - len(changed)
        rows = (
            Changed(url_of(found.urls[at]), int(changes[at]), int(revisits[at]), float(days[at]) * DAY)
            for at in changed.tolist()
        )
        self.fastest = TopRows(lambda row: row.seconds, rows)
        self.gone = len(found.lifetimes)
        # The curve ends where a tenth of the pages are still followed, as the last few would make it wild.
        followed = np.append(found.lifetimes, found.ages[found.ages > 0])
        self.watched = DAY * float(np.quantile(followed, 0.9, method="higher")) if len(followed) else 0.0
        self.survival = survival(
            found.lifetimes, found.ages * _SLACK, np.linspace(0, self.watched / DAY, _POINTS)
        )
        halved = np.flatnonzero(self.survival <= 0.5)
        self.half_life = self.watched * int(halved[0]) / (_POINTS - 1) if len(halved) else None


def survival(lifetimes: Floats, ages: Floats, times: Floats) -> Floats:
    """Kaplan and Meier's share of pages that outlive each time. Those with `ages` have not gone yet."""
    ends, gone = np.unique(lifetimes, return_counts=True)
    everyone = np.sort(np.append(lifetimes, ages))
    shares = np.cumprod(1 - gone / (len(everyone) - np.searchsorted(everyone, ends)))
    return np.append(1.0, shares)[np.searchsorted(ends, times * (1 + 1e-9), side="right")]
