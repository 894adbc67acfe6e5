"""How fresh each policy keeps a made-up web, on the real planner and store with a virtual clock.

A page is fresh from a visit until its next change. Freshness is the share of pages that are, over time.
"""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.recrawl.rates import DAY, Floats, Recrawl, best_intervals, freshness_gain
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.web.warc.write import Capture

_START = 1e9
_STEPS = 8  # of the clock, in the time that the budget takes to go round all pages once
# The share of pages, and the least and most days between their changes.
_MIX = ((0.23, 0.1, 1), (0.15, 1, 7), (0.16, 7, 30), (0.16, 30, 120), (0.30, 120, 1000))


@dataclass(frozen=True)
class Result:
    freshness: float  # over all days, those of learning included
    second_half: float
    visits_a_day: float


class ChangingWeb:
    """Hosts tell nothing here: each has the same mix of rates."""

    def __init__(self, pages: int, days: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        bands = np.array(_MIX)[rng.choice(len(_MIX), pages, p=[share for share, *_ in _MIX])]
        self.rates: Floats = 1 / (DAY * np.exp(rng.uniform(np.log(bands[:, 1]), np.log(bands[:, 2]))))
        self.span = days * DAY
        self.changes = [np.sort(rng.uniform(0, self.span, rng.poisson(r * self.span))) for r in self.rates]
        self.urls = [f"http://192.0.2.{page % 5 + 1}/{page}" for page in range(pages)]

    def answer(self, task: Task, page: int, now: float) -> Report:
        version = np.searchsorted(self.changes[page], now)
        visit = Visit(task.url, _START + now, status=200, type="text/plain", depth=task.depth)
        records, visit.digest = Capture(task.url, visit.time, task.depth, "", b"").stored(
            b"HTTP/1.1 200 OK\r\n\r\n", b"%d %d" % (page, version), chunked=False, truncated=""
        )
        return Report(visit, records)

    def freshness(self, visits: list[list[float]], since: float) -> float:
        fresh = 0.0
        for changes, times in zip(self.changes, visits, strict=True):
            spoilt = np.append(changes, self.span)[np.searchsorted(changes, times)]
            ends = np.minimum(spoilt, [*times[1:], self.span])
            fresh += np.maximum(ends - np.maximum(times, since), 0).sum()
        return float(fresh / (len(visits) * (self.span - since)))


def simulate(web: ChangingWeb, policy: Callable[[list[int]], Recrawl]) -> Result:
    """`policy` is given the list, which fills as the crawl goes, of the pages in the order first fetched."""
    now, order = 0.0, list[int]()
    visits: list[list[float]] = [[] for _ in web.urls]
    recrawl = replace(policy(order), mode="due", continuous=True, clock=lambda: _START + now)
    with tempfile.TemporaryDirectory() as folder, patch("os.fsync"):
        inbox.post(path := Path(folder, "job"), ((url, False) for url in web.urls))
        with closing(JobWriter(path)) as job:
            planner = Planner(job, Options(scope="web"), Limits(delay=0, recrawl=recrawl), now)
            while now < web.span:
                while batch := planner.next_batch(now):
                    for task in batch:
                        if not visits[page := int(task.url.rpartition("/")[2])]:
                            order.append(page)
                        visits[page].append(now)
                        planner.report(web.answer(task, page, now), now)
                planner.maintain(now)
                now += DAY * min(len(web.urls) / recrawl.budget / _STEPS, 1)
            planner.close()
    revisits = sum(map(len, visits)) - len(visits)
    return Result(web.freshness(visits, 0), web.freshness(visits, web.span / 2), revisits * DAY / web.span)


def best_possible(rates: Floats, budget: float) -> float:
    """The expected freshness of the optimal allocation for the true rates, solved with no planner."""
    x = rates * best_intervals(partial(freshness_gain, rates), len(rates), budget, 1e15)
    return float((-np.expm1(-x) / x).mean())


def compare(web: ChangingWeb, budget: int) -> dict[str, Result]:
    policies: dict[str, Callable[[list[int]], Recrawl]] = {
        "uniform": lambda _: Recrawl(budget=budget, gain=lambda _, ages: ages),
        "proportional": lambda order: Recrawl(budget=budget, gain=lambda _, ages: web.rates[order] * ages),
        "egor": lambda _: Recrawl(budget=budget),
        "oracle": lambda order: Recrawl(
            budget=budget, gain=lambda _, ages: freshness_gain(web.rates[order], ages)
        ),
    }
    return {name: simulate(web, policy) for name, policy in policies.items()}


def main() -> None:
    pages = 300
    print(f"{pages} pages. The proportional policy and the oracle know the true rates.")
    for seed, (budget, days) in enumerate(((10, 360), (20, 360), (40, 180), (150, 60))):
        web = ChangingWeb(pages, days, seed)
        results = compare(web, budget)
        best = best_possible(web.rates, budget)
        print(f"\n{budget} revisits a day for {days} days; the optimum in theory is {best:.3f}")
        print(f"{'policy':14}{'freshness':>10}{'of oracle':>10}{'2nd half':>10}{'of oracle':>10}{'a day':>8}")
        for name, result in results.items():
            oracle = results["oracle"]
            print(
                f"{name:14}{result.freshness:10.3f}{result.freshness / oracle.freshness:10.1%}"
                f"{result.second_half:10.3f}{result.second_half / oracle.second_half:10.1%}"
                f"{result.visits_a_day:8.1f}"
            )


if __name__ == "__main__":
    main()
