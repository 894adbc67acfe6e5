"""How good a crawl is after K pages, by the three models of Cho, Garcia-Molina and Page (1998).

Crawl & Stop                   the share of the best K pages that it has fetched
Crawl & Stop with Threshold    the share of the hot pages, those of at least a given importance
Limited Buffer                 the share of the best B pages in a store of B, which drops the pages that
                               look worst from what the crawl has seen so far
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from egor_scrapy.analysis.graph.simulate import RecordedCrawl, SimulatedCrawl
from egor_scrapy.errors import BadInput
from egor_scrapy.planner.orders.graph import Ids, Scores
from egor_scrapy.planner.orders.order import OrderOptions
from egor_scrapy.planner.orders.pagerank import pagerank
from egor_scrapy.planner.orders.query import Similarity
from egor_scrapy.planner.orders.registry import make_order

IDEAL, CHANCE = "ideal", "chance"
MODELS = {"stop": "Crawl & Stop", "threshold": "Crawl & Stop with Threshold", "buffer": "Limited Buffer"}
_POINTS = 50
_HOT_SHARE = 0.1


@dataclass(slots=True)
class Curves:
    """A share for each of the oracle's `steps`, in each model."""

    stop: list[float] = field(default_factory=list)
    threshold: list[float] = field(default_factory=list)
    buffer: list[float] = field(default_factory=list)


def importance_of(recording: RecordedCrawl, measure: str, query: str) -> Scores:
    """By page number. Links to URLs that were not fetched count, as in `egor rank`."""
    if measure == "query":
        similarity = Similarity(query)
        return np.array([similarity(recording.stored.text(visit)) for visit in recording.visits])
    ids = recording.graph.ids(list(recording.numbers))
    values = pagerank(recording.graph) if measure == "pagerank" else recording.graph.backlinks()
    # Rounded, so that pages which are linked alike are equal.
    return values[ids].astype(np.float32).astype(float)


class Oracle:
    """Knows each page's true importance. A page with none is never among the best."""

    def __init__(
        self, importance: Scores, *, threshold: float | None, buffer: int | None, at: list[int]
    ) -> None:
        self.importance, self.pages = importance, len(importance)
        self._descending = np.sort(importance[importance > 0])[::-1]
        if not len(self._descending):
            raise BadInput("No page of this job has any importance by that measure. Choose another.")
        tenth = ceil(_HOT_SHARE * self.pages)
        self.threshold = float(self._descending[:tenth][-1]) if threshold is None else threshold
        self.hot = importance >= self.threshold
        if not self.hot.any():
            raise BadInput(f"No page reaches {threshold:g}. Give a --hot below {importance.max():g}.")
        self.buffer = min(buffer or tenth, self.pages)
        self.steps = sorted({*at, *(ceil(self.pages * n / _POINTS) for n in range(1, _POINTS + 1))})

    def share_of_best(self, size: int, have: Scores) -> float:
        """`have` is by page: 1 or 0, or a probability. Among equals at the edge, any will do."""
        size = min(size, len(self._descending))
        above, tied = (
            compare(self.importance, self._descending[size - 1]) for compare in (np.greater, np.equal)
        )
        return float(have[above].sum() + min(have[tied].sum(), size - above.sum())) / size

    def _note(self, curves: Curves, step: int, fetched: Scores, held: Scores) -> None:
        curves.stop.append(self.share_of_best(step, fetched))
        curves.threshold.append(float(fetched[self.hot].mean()))
        curves.buffer.append(self.share_of_best(self.buffer, held))

    def _curves(self, sequence: Ids | SimulatedCrawl, looks: Callable[[Ids], Scores]) -> Curves:
        curves, fetched, steps = Curves(), np.zeros(self.pages), set(self.steps)
        store: list[int] = []
        for step, page in enumerate(sequence, 1):
            fetched[page] = 1
            store.append(int(page))
            if step in steps:
                if len(store) > self.buffer:
                    pages = np.array(store)
                    store = pages[np.argsort(-looks(pages), kind="stable")[: self.buffer]].tolist()
                self._note(curves, step, fetched, np.bincount(store, minlength=self.pages).astype(float))
        return curves

    def ideal(self) -> Curves:
        return self._curves(np.argsort(-self.importance), self.importance.__getitem__)

    def chance(self) -> Curves:
        """The expected curves if pages were fetched and evicted at random, linked to or not."""
        curves, each = Curves(), np.full(self.pages, 1 / self.pages)
        for step in self.steps:
            self._note(curves, step, step * each, min(step, self.buffer) * each)
        return curves

    def judge(self, recording: RecordedCrawl, replay: SimulatedCrawl, measure: str) -> Curves:
        if measure == "query":  # a page's text is known once it is fetched
            return self._curves(replay, self.importance.__getitem__)
        estimate = make_order(measure, OrderOptions())

        def looks(pages: Ids) -> Scores:
            ids = replay.graph.ids([recording.visits[page].url for page in pages.tolist()])
            return np.asarray(estimate.scores(replay.graph, ids), float)

        return self._curves(replay, looks)
