"""Replay a job under each order, to see which finds the best first.

  egor compare crawls/docs
  egor compare crawls/docs --importance query --query "regular expressions" -o curves.svg
  egor compare crawls/docs --order breadth --order pagerank:2,location:1 --at 500

It prints a table, and draws the curves. With --json, each row has order, pages, stop, threshold and
buffer, for every point of the curves.
"""

from __future__ import annotations

import argparse
import json
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import progress
from egor_scrapy.errors import BadInput, printable

if TYPE_CHECKING:
    from egor_scrapy.analysis.graph.quality import Curves, Oracle
    from egor_scrapy.job.store.folder import JobFiles
    from egor_scrapy.planner.orders import Order

_MEASURES = {"pagerank": "PageRank", "backlinks": "backlinks", "query": "similarity to the query"}


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", type=Path, metavar="JOB")
    add("--order", action="append", metavar="ORDER", help="as for a crawl; repeatable (default: each)")
    add("--importance", choices=list(_MEASURES), default="pagerank", help="what makes a page good")
    add("--query", default="", metavar="WORDS", help="for the order query, and for --importance query")
    add("--order-domains", default="", metavar="LIST", help="for the orders location and sites")
    add("--order-seed", type=int, default=0, metavar="N", help="for the order random")
    add("--scores", type=Path, metavar="FILE", help="for the order file")
    add("--at", type=_count, action="append", metavar="K", help="a budget for the table; repeatable")
    add("--hot", type=float, metavar="G", help="least importance of a hot page (default: best tenth)")
    add("--buffer", type=_count, metavar="B", help="pages in the store (default: a tenth of all)")
    add("--round-size", type=_count, default=50_000, metavar="N", help="most pages between two rankings")
    add("-o", "--output", type=Path, metavar="FILE", help="for the curves (default: JOB/compare.svg)")
    add("--json", action="store_true", help="print JSON Lines")


def _orders(arguments: argparse.Namespace) -> dict[str, Order]:
    from egor_scrapy.analysis.graph.simulate import BreadthFirstOrder
    from egor_scrapy.planner.orders import OrderOptions
    from egor_scrapy.planner.orders.registry import ORDERS, make_order
    from egor_scrapy.run.config import values

    try:
        domains = values.domains(arguments.order_domains)
    except ValueError as error:
        raise BadInput(f"--order-domains takes {error}.") from None
    options = OrderOptions(arguments.query, domains, arguments.order_seed, arguments.scores)
    usable = {"query": bool(options.query), "file": bool(options.file)}
    names = arguments.order or [name for name in ORDERS if usable.get(name, True)]
    return {
        name: BreadthFirstOrder(options) if name == "breadth" else make_order(name, options) for name in names
    }


def _is_unfinished(job: JobFiles) -> bool:
    from egor_scrapy.job.summary import Summary

    summary = Summary.of(job.known.tally, job.manifest.options.deepest)
    return job.manifest.quiet_since is None or summary.to_fetch > 0


def _print_table(curves: dict[str, Curves], oracle: Oracle, at: list[int]) -> None:
    from egor_scrapy.analysis.graph.quality import MODELS

    width, cell = max(map(len, ["after pages", *curves])), max(7, len(str(oracle.pages)) + 1)
    group, places = max(cell * len(at), 16), [oracle.steps.index(step) for step in at]

    def show(name: str, groups: list[str]) -> None:
        print(name.ljust(width), *(text.rjust(group) for text in groups), sep="  ")

    show("", ["Crawl & Stop", "with Threshold", "Limited Buffer"])
    show("after pages", ["".join(f"{step:{cell}d}" for step in at)] * len(MODELS))
    for name, each in curves.items():
        show(name, ["".join(f"{getattr(each, model)[n]:{cell}.2f}" for n in places) for model in MODELS])


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.graph import chart
    from egor_scrapy.analysis.graph.quality import CHANCE, IDEAL, MODELS, Oracle, importance_of
    from egor_scrapy.analysis.graph.simulate import RecordedCrawl, SimulatedCrawl
    from egor_scrapy.cli.main import say
    from egor_scrapy.job.store.folder import JobFiles

    job, orders, measure = JobFiles(arguments.job), _orders(arguments), arguments.importance
    picture: Path = arguments.output or arguments.job / "compare.svg"
    if picture.suffix.lower() != ".svg" or not picture.parent.is_dir():
        raise BadInput(f"Cannot draw in {picture}. Name an .svg file in a folder that exists.")
    recording = RecordedCrawl(job)
    if (pages := len(recording.visits)) < 2:
        raise BadInput(f"{job.path} has too few pages to compare orders on. Crawl more of it first.")
    if _is_unfinished(job):
        say(f"{job.path} is not finished, which favours the order that it was crawled in.")
    given = arguments.at or [ceil(pages * share) for share in (0.1, 0.2, 0.5)]
    at = sorted({min(step, pages) for step in given})
    importance = importance_of(recording, measure, arguments.query)
    oracle = Oracle(importance, threshold=arguments.hot, buffer=arguments.buffer, at=at)
    what = f'similarity to "{printable(arguments.query)}"' if measure == "query" else _MEASURES[measure]
    say(
        f"{pages:,} pages, judged by {what}. {oracle.hot.sum():,} are hot, with {oracle.threshold:.3g} "
        f"or more. The buffer holds {oracle.buffer:,}."
    )
    judged = {}
    for name in progress.track(list(orders), "Replaying each order", len(orders)):
        replay = SimulatedCrawl(recording, orders.pop(name), largest_round=arguments.round_size)
        judged[name] = oracle.judge(recording, replay, measure)
    curves = {IDEAL: oracle.ideal(), **judged, CHANCE: oracle.chance()}
    title = f"{printable(job.path.resolve().name)}: share of the best pages found, by {what}"
    if arguments.json:
        for name, each in curves.items():
            for n, step in enumerate(oracle.steps):
                shares = {model: round(getattr(each, model)[n], 4) for model in MODELS}
                print(json.dumps({"order": name, "pages": step, **shares}))
    else:
        _print_table(curves, oracle, at)
    try:
        picture.write_text(chart.draw(title, oracle.steps, curves), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot draw in {picture}: {error.strerror}. Name another file with -o.") from None
    say(f"The curves are in {picture}")
