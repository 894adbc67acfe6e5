"""Make one job of the folders of agents, or of any other jobs.

  egor merge north/news south/news --job crawls/news

Each page is there once, at its least depth, and its latest answer stands. The new job has the options of
the first. The jobs that are merged are not changed.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import formatting
from egor_scrapy.cli.main import say, unwind_on_sigterm
from egor_scrapy.errors import printable
from egor_scrapy.rules.outcomes import State

if TYPE_CHECKING:
    from egor_scrapy.planner.merging.merge import Merged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="+", type=Path, metavar="JOB", help="the folder of a job to merge")
    add("--job", type=Path, required=True, metavar="DIR", help="the folder of the new job")
    add("--json", action="store_true", help="print the counts as one line of JSON")


def _shown(value: object) -> str:
    import msgspec

    return msgspec.json.encode(value).decode()


def _lines(jobs: list[Path], out: Path, done: "Merged") -> Iterator[str]:
    yield f"Merged {formatting.counted(len(jobs), 'job')} into {out}: {done.summary}."
    if done.shared_pages:
        yield f"Held by several, and counted once with the latest answer: {done.shared_pages:,}."
    for job, differences in done.differences.items():
        kept = "; ".join(f"{name} {_shown(a)}, not {_shown(b)}" for name, (a, b) in differences.items())
        yield f"{job} has other options. Those of {jobs[0]} are kept: {kept}."
    if done.left_behind:
        yield f"Not merged: {', '.join(map(str, done.left_behind))}."
    if done.missing_agents:
        yield f"An agent's folder seems to be missing: {', '.join(done.missing_agents)}."
    if done.pending_again:
        yield f"URLs that were left to an agent, and are pending again: {done.pending_again:,}."
    if done.summary.to_fetch:
        yield f"To go on: {formatting.command('crawl', '--job', out)}"


def _row(done: "Merged") -> dict[str, object]:
    return {
        **{state.label: done.summary.count(state) for state in State},
        "shared_pages": done.shared_pages,
        "pending_again": done.pending_again,
        "missing_agents": done.missing_agents,
        "other_options": {str(job): list(names) for job, names in done.differences.items()},
        "not_merged": list(map(str, done.left_behind)),
    }


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.planner.merging.merge import merge_jobs

    unwind_on_sigterm()
    done = merge_jobs(arguments.jobs, arguments.job)
    if arguments.json:
        print(json.dumps(_row(done)))
    else:
        say("\n".join(map(printable, _lines(arguments.jobs, arguments.job, done))))
