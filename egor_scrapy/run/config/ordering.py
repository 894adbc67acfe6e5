"""The settings of the order. Breadth first imports none of what the others need."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from egor_scrapy.planner.orders import Order
    from egor_scrapy.planner.tasks import Limits, Selection, Tasks

logger = logging.getLogger(__name__)

_USED_BY = {
    "EGOR_ORDER_QUERY": ("query",),
    "EGOR_ORDER_FILE": ("file",),
    "EGOR_ORDER_DOMAINS": ("location", "sites"),
    "EGOR_ORDER_SEED": ("random",),
}
_IMPORT_PATH = re.compile(r"\w[.:][^\W\d]")


def _warn_of_unused(values: Mapping[str, Any]) -> None:
    text = values["EGOR_ORDER"].lower() or "breadth"
    if not _IMPORT_PATH.search(text):  # a user's order may read any of them
        for name, orders in _USED_BY.items():
            if values[name] and not any(order in text for order in orders):
                logger.warning("%s does nothing in the order %s. Add --order %s.", name, text, orders[0])


def read_order(values: Mapping[str, Any]) -> Order | None:
    """None stands for breadth first."""
    if values["EGOR_ORDER"].lower() in ("", "breadth"):
        _warn_of_unused(values)
        return None
    from egor_scrapy.planner.orders import OrderOptions
    from egor_scrapy.planner.orders.registry import make_order

    file = Path(values["EGOR_ORDER_FILE"]).expanduser() if values["EGOR_ORDER_FILE"] else None
    options = OrderOptions(
        values["EGOR_ORDER_QUERY"], values["EGOR_ORDER_DOMAINS"], values["EGOR_ORDER_SEED"], file
    )
    order = make_order(values["EGOR_ORDER"], options)
    _warn_of_unused(values)
    return order


def selection_by(order: Order) -> Callable[[Tasks, Limits], Selection]:
    from egor_scrapy.planner.best_first import BestFirst
    from egor_scrapy.planner.orders.page_text import PageTextReader

    return partial(BestFirst, order=order, link_text_of=lambda job: PageTextReader(job).link_text)
