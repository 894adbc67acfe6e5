"""From the text of EGOR_ORDER to an order: a name, an import path, or a weighted mix of those."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

import numpy as np
from numpy.typing import ArrayLike

from egor_scrapy.errors import BadInput, EgorError, did_you_mean, printable
from egor_scrapy.planner.orders.graph import Ids, LinkGraph, Scores
from egor_scrapy.planner.orders.order import Order, OrderOptions, SeenPage

logger = logging.getLogger(__name__)

# By path, so that an order imports only what it needs.
ORDERS = {
    "breadth": "builtin:Breadth",
    "depth": "builtin:Depth",
    "random": "builtin:Random",
    "sites": "builtin:Sites",
    "backlinks": "linked:Backlinks",
    "backlinks-internal": "linked:InternalBacklinks",
    "backlinks-external": "linked:ExternalBacklinks",
    "pagerank": "pagerank:PageRank",
    "opic": "linked:Opic",
    "query": "query:ByQuery",
    "location": "builtin:Location",
    "forward": "linked:Forward",
    "file": "score_file:ScoreFile",
}
_PART = re.compile(r"([\w.-]+(?::[^\W\d][\w.]*)?)(?:\s*[:=]\s*(\d{1,9}\.?\d*|\.\d+))?")


class _UserOrder(Order):
    """A user's order. Its faults are reported as its own, and not as Egor's."""

    def __init__(self, path: str, options: OrderOptions) -> None:
        self._path = path
        try:
            found = resolve_name(path)
        except Exception as error:  # noqa: BLE001 - importing runs the user's code
            raise BadInput(
                f"Cannot import the order {path}: {error}. Check its name, and PYTHONPATH."
            ) from None
        if not (isinstance(found, type) and issubclass(found, Order)):
            raise BadInput(f"{path} is not an order. Name a subclass of egor_scrapy.Order.")
        if found.score is Order.score and found.scores is Order.scores:
            raise BadInput(f"The order {path} gives no scores. Give it a method score or scores.")
        with self._user_errors():
            self._order = found(options)
        self.needs_text, self.spreads = self._order.needs_text, self._order.spreads

    @contextmanager
    def _user_errors(self) -> Iterator[None]:
        try:
            yield
        except EgorError:
            raise
        except Exception as error:
            logger.debug("A fault in the order %s", self._path, exc_info=True)
            raise EgorError(f"The order {self._path} failed: {error!r}. Fix it, then run again.") from error

    def see(self, graph: LinkGraph, page: SeenPage) -> None:
        with self._user_errors():
            self._order.see(graph, page)

    def scores(self, graph: LinkGraph, waiting: Ids) -> Scores:
        with self._user_errors():
            scores = np.asarray(self._order.scores(graph, waiting), float)
            if scores.shape != waiting.shape:
                raise ValueError(f"{scores.size} scores for {len(waiting)} waiting URLs")
        return np.where(np.isnan(scores), -np.inf, scores)


class _Mix(Order):
    """Scores have no common scale, so each counts as the share of the waiting URLs that it beats."""

    def __init__(self, parts: list[tuple[Order, float]]) -> None:
        self._parts = parts
        self.needs_text = any(order.needs_text for order, _ in parts)
        self.spreads = all(order.spreads for order, _ in parts)

    def see(self, graph: LinkGraph, page: SeenPage) -> None:
        for order, _ in self._parts:
            order.see(graph, page)

    def scores(self, graph: LinkGraph, waiting: Ids) -> ArrayLike:
        total = np.zeros(len(waiting))
        for order, weight in self._parts:
            scores = np.asarray(order.scores(graph, waiting))
            total += weight * np.searchsorted(np.sort(scores), scores) / len(waiting)
        return total


def _named(name: str, options: OrderOptions) -> Order:
    if "." in name or ":" in name:
        return _UserOrder(name, options)
    if name.lower() not in ORDERS:
        raise BadInput(
            f'There is no order "{name}".{did_you_mean(name, ORDERS)} The orders are {", ".join(ORDERS)}.'
        )
    order: Order = resolve_name(f"{__package__}.{ORDERS[name.lower()]}")(options)
    return order


def make_order(text: str, options: OrderOptions) -> Order:
    """`text` is such as "pagerank", "pagerank:2,query:1" or "myproject.orders.Newest"."""
    parts = []
    for part in re.split("[,+]", text):
        found = _PART.fullmatch(part.strip())
        name, colon, _ = found[1].partition(":") if found else ("", "", "")
        if not found or (colon and name.lower() in ORDERS) or re.fullmatch(r"[\d.]+", name):
            raise BadInput(
                f'"{printable(text)}" is not an order. Give a name such as pagerank, '
                "a mix such as pagerank:2,query:0.5, or the import path of a class."
            )
        parts.append((_named(found[1], options), float(found[2] or 1)))
    if not (parts := [(order, weight) for order, weight in parts if weight]):
        raise BadInput(f'The mix "{text}" has no weight. Give one of its orders a weight above 0.')
    return parts[0][0] if len(parts) == 1 else _Mix(parts)
