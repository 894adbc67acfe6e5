"""What a run is told about revisits, checked as a whole."""

from collections.abc import Mapping
from typing import Any

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.freshness import DAY, Recrawl


def read_recrawl(mode: str, settings: Mapping[str, Any]) -> Recrawl:
    interval, budget = settings["EGOR_RECRAWL_INTERVAL"], settings["EGOR_RECRAWL_BUDGET"]
    by_rank, continuous = settings["EGOR_RECRAWL_BY_RANK"], settings["EGOR_CONTINUOUS"]
    if interval is not None and budget:
        raise BadInput(
            "An interval (--every, EGOR_RECRAWL_INTERVAL) and a budget (--budget, EGOR_RECRAWL_BUDGET) "
            "are two policies. Give one."
        )
    if by_rank and not budget:
        raise BadInput("Ranks share out a budget. Give one too: --budget N, or EGOR_RECRAWL_BUDGET.")
    if mode == "all" and not continuous and (interval is not None or budget):
        raise BadInput("recrawl=all revisits every page, whatever the interval or budget. Give recrawl=due.")
    mode = mode or ("due" if continuous else "")
    keeps_policy = interval is None and not budget
    return Recrawl(mode, DAY if interval is None else interval, budget, by_rank, continuous, keeps_policy)
