"""Print a line for each attempt at a URL, oldest first.

  egor log crawls/news --follow
  egor log crawls/news --state failed --since 2h

With --json, each row has time, url, kind, depth, state, reason, status, detail, redirect, change,
requested, type, size and seconds.
"""

import argparse
import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy.cli import flags
from egor_scrapy.cli.main import say

if TYPE_CHECKING:
    from egor_scrapy.job.store.visit import Visit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing until the crawl ends")
    flags.add_limit(parser, "only the last N", default=0)
    flags.add_state(parser)
    flags.add_since(parser)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.attempts import AttemptRow, attempts_in, follow, open_journal
    from egor_scrapy.job.store.lock import writer_of

    states, limit = flags.read_states(arguments), arguments.limit
    since = 0.0 if arguments.since is None else flags.read_since(arguments.since)

    def chosen(visits: Iterable["Visit"]) -> Iterator[AttemptRow]:
        return (AttemptRow.of(v) for v in visits if v.time >= since and (not states or v.state in states))

    def show(attempts: Iterable[AttemptRow]) -> None:
        for attempt in attempts:
            print(json.dumps(attempt._asdict()) if arguments.json else attempt.line())
        sys.stdout.flush()

    journal = open_journal(arguments.job)
    if limit:
        last, reach = deque[AttemptRow](maxlen=limit), limit
        while len(last) < limit:  # ever further back, so that the end of a long journal comes at once
            last = deque(chosen(attempts_in(journal, start := max(journal.next_serial - reach, 1))), limit)
            reach *= 16
            if start == 1:
                break
        show(last)
    else:
        show(chosen(attempts_in(journal)))
    if arguments.follow:
        if writer_of(arguments.job) is None:
            say(f"No crawl of {arguments.job} is running. Waiting for one; Ctrl-C stops.")
        for visits in follow(arguments.job, journal):
            show(chosen(visits))
