"""Group the pages that are exact or near copies of each other.

  egor duplicates crawls/news
  egor duplicates crawls/news --threshold 0.9 --json

With --json, each row has kind (exact or near), urls and similarity.
The first URL of a group is the one that `egor export --unique` keeps.
"""

import argparse
import json
from pathlib import Path

from egor_scrapy import progress
from egor_scrapy.cli import flags
from egor_scrapy.cli.main import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    flags.add_threshold(parser)
    flags.add_shadow(parser)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.duplicates.groups import find_duplicates
    from egor_scrapy.analysis.job import Job

    job = Job(arguments.job, shadow=arguments.shadow)
    groups = find_duplicates(progress.count_aloud(job.documents(), say), arguments.threshold, say)
    for group in groups:
        if arguments.json:
            print(json.dumps(group._asdict()))
        else:
            alike = f", similarity {group.similarity:.2f}" if group.kind == "near" else ""
            print(f"{len(group.urls):,} {group.kind} copies{alike}", *group.urls, sep="\n  ")
    exact, spare = sum(group.kind == "exact" for group in groups), sum(len(g.urls) - 1 for g in groups)
    if groups:
        say(f"Groups: {exact:,} exact, {len(groups) - exact:,} near. Pages that repeat another: {spare:,}.")
    else:
        say("No page is a copy of another.")
