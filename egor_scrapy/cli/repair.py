"""Rebuild a damaged job from what is sound, and say what was lost.

  egor repair crawls/news

Nothing is destroyed: the files that it replaces go to JOB/damaged/. Pages whose records are lost are
fetched again by the next crawl. If it is stopped, run it again.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy.cli.verify import in_words

if TYPE_CHECKING:
    from egor_scrapy.job.repair.rebuild import Repair


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("--json", action="store_true", help="print one line of JSON")


def _lines(job: Path, done: "Repair") -> Iterator[str]:
    if done.aside is None:
        yield f"{job} is sound. Nothing was changed."
        return
    yield from (in_words(job, problem) for problem in done.problems)
    if done.pages_reread:
        yield f"recovered: pages read again from their records: {done.pages_reread:,}"
    if done.pages_to_refetch:
        yield f"lost: records of pages, which the next crawl fetches again: {done.pages_to_refetch:,}"
    if done.visits_lost:
        yield f"lost: visits: {done.visits_lost:,}. The next crawl tries again those that left no record"
    if done.urls_lost:
        yield f"lost: URLs of the list: {done.urls_lost:,}. Give the seeds to `egor add` again"
    elif done.urls_lost is None and any(problem.file.startswith("known") for problem in done.problems):
        yield "perhaps lost: seeds that were not yet fetched. Give them to `egor add` again"
    if done.seed_lists_damaged:
        yield "perhaps lost: seeds that were waiting in the inbox. Give them to `egor add` again"
    if done.options_lost:
        yield "lost: the job's scope, patterns, types and limits. Give them to the next crawl again"
    yield f"{job} is repaired, and knows {done.urls:,} URLs. Its old files are in {done.aside}."


def run(arguments: argparse.Namespace) -> None:
    import json
    from dataclasses import asdict

    from egor_scrapy.job.repair.rebuild import repair

    done = repair(arguments.job)
    if arguments.json:
        problems = [problem._asdict() for problem in done.problems]
        print(json.dumps(asdict(done) | {"problems": problems}, default=str))
    else:
        print("\n".join(_lines(arguments.job, done)))
