"""Find the pages that have some words, best first.

  egor search crawls/news harbour bridge
  egor search pages.sqlite '"harbour bridge"' 'clos*' --json

JOB is a job, whose index is made or renewed when need be, or an SQLite export.
With --json, each row has url, title, snippet and score.
"""

import argparse
import sys
from pathlib import Path

from egor_scrapy.cli import flags
from egor_scrapy.cli.main import say, unwind_on_sigterm
from egor_scrapy.errors import BadInput, printable

# An index's text has no control characters, so these can only be the marks round a match.
_MARKS = ("\x02", "\x03")
_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("words", nargs="+", metavar="WORD", help='a word, a "quoted phrase" or a prefix*')
    flags.add_limit(parser, "most pages", default=10)
    parser.add_argument(
        "--rebuild", action="store_true", help="index the job again, as after adding a reader"
    )
    flags.add_shadow(parser)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def _emphasised(snippet: str) -> str:
    parts = snippet.replace(_MARKS[1], _MARKS[0]).split(_MARKS[0])
    return "".join(
        f"{_BOLD}{part}{_PLAIN}" if n % 2 else part for n, part in enumerate(map(printable, parts))
    )


def run(arguments: argparse.Namespace) -> None:
    import os

    import msgspec

    from egor_scrapy.analysis.search import index_of, search

    index = arguments.job
    if not index.is_file():
        unwind_on_sigterm()
        index = index_of(index, say, rebuild=arguments.rebuild, shadow=arguments.shadow)
    elif arguments.shadow:
        raise BadInput(f"--shadow is for a job, and {index} is an export.")
    elif arguments.rebuild:
        raise BadInput(f"--rebuild is for a job. To renew {index}, export it again.")
    bold = sys.stdout.isatty() and not arguments.json and not os.environ.get("NO_COLOR")
    hit = None
    for hit in search(
        index, " ".join(arguments.words), limit=arguments.limit, marks=_MARKS if bold else ("", "")
    ):
        if arguments.json:
            sys.stdout.buffer.write(msgspec.json.encode(hit._asdict()) + b"\n")
        else:
            lines = filter(None, [printable(hit.url), printable(hit.title), _emphasised(hit.snippet)])
            sys.stdout.buffer.write(("\n  ".join(lines) + "\n\n").encode())
    if hit is None:
        say("No page has all of those words.")
