"""Join a job's small files and, if asked, drop older versions.

  egor compact crawls/news
  egor compact crawls/news --keep 3 --dry-run
  egor compact crawls/news --older-than 90d

Each page's latest version always stays, with every body that a kept record refers to. With both flags, a
reply goes only if both let it. What is dropped cannot be brought back. If it is stopped, run it again.
A dry run lists the replies that would go. With --json, each row has url, time, status and bytes.
"""

import argparse
import json
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import formatting
from egor_scrapy.cli import flags
from egor_scrapy.cli.main import say, unwind_on_sigterm
from egor_scrapy.errors import printable

if TYPE_CHECKING:
    from egor_scrapy.job.compaction.compact import Compaction
    from egor_scrapy.job.store.visit import Visit


def _versions(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19 and int(text)):
        raise argparse.ArgumentTypeError("give a whole number from 1, as the latest version always stays")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", type=Path, metavar="JOB")
    add("--keep", type=_versions, default=0, metavar="N", help="keep the latest N versions of each page")
    add("--older-than", metavar="TIME", help="drop what is older than an age, such as 90d, or a date")
    add("--dry-run", action="store_true", help="list what would be dropped, and change nothing")
    add("--json", action="store_true", help="list what is dropped as JSON Lines")


def _in_words(plan: "Compaction") -> str:
    steps = []
    if plan.replies:
        replies = f"{plan.replies:,} older {'reply' if plan.replies == 1 else 'replies'}"
        steps.append(
            f"drop {replies} of {formatting.counted(plan.urls, 'URL')} ({formatting.size(plan.bytes)})"
        )
    if plan.streams_after < plan.streams:
        steps.append(f"join {plan.streams:,} streams into {plan.streams_after:,}")
    if plan.joins_segments:
        steps.append("join the journal's small segments")
    return ", and ".join(steps)


def _list(dropped: Iterator["Visit"], *, as_json: bool) -> None:
    from egor_scrapy.rules.keys import url_of

    for visit in dropped:
        url, time = url_of(visit.url), formatting.iso_time(visit.time)
        status = 304 if visit.not_modified else visit.status
        row = {"url": url, "time": time, "status": status, "bytes": visit.length}
        print(json.dumps(row) if as_json else printable(f"{time} {status} {visit.length:>9,} B {url}"))


def run(arguments: argparse.Namespace) -> None:
    from contextlib import suppress

    from egor_scrapy.job.compaction.compact import compact, dry_run
    from egor_scrapy.job.compaction.retention import Keep
    from egor_scrapy.run.watch.subscriptions import read_subscriptions

    job, plans = arguments.job, []
    since = inf if arguments.older_than is None else flags.read_since(arguments.older_than, "--older-than")
    told = [each.delivered for each in read_subscriptions(job).values()] if job.is_dir() else []
    keep = Keep(arguments.keep, since, min(told, default=inf) + 1)

    def announce(plan: "Compaction", dropped: Iterator["Visit"]) -> None:
        plans.append(plan)
        if arguments.dry_run or arguments.json:
            with suppress(BrokenPipeError):  # the work goes on
                _list(dropped, as_json=arguments.json)
        if not plan.is_needed:
            say(f"{job} has nothing to join or drop.")
        else:
            say(f"This {'would' if arguments.dry_run else 'will'} {_in_words(plan)}.")
        if told and not keep.is_all:
            say("Whatever a watch has yet to deliver stays.")

    unwind_on_sigterm()
    (dry_run if arguments.dry_run else compact)(job, keep, announce)
    if plans[0].is_needed:
        say("Nothing was changed." if arguments.dry_run else f"{job} is compacted.")
