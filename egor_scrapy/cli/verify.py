"""Check a job's checksums and records, and that its parts agree.

  egor verify crawls/news

It changes nothing, and the job may be running. The exit code is 4 if the job is damaged.
With --json, each finding is a row with file, what and damage.
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import formatting
from egor_scrapy.cli.main import say
from egor_scrapy.errors import Damaged, printable

if TYPE_CHECKING:
    from egor_scrapy.job.repair.verify import Finding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def in_words(job: Path, finding: "Finding") -> str:
    return printable(f"{'damage' if finding.damage else 'note'}: {job / finding.file}: {finding.what}")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.repair.verify import Finding, verify

    job: Path = arguments.job

    def show(finding: Finding) -> None:
        with suppress(BrokenPipeError):  # the exit code must still say whether the job is sound
            print(json.dumps(finding._asdict()) if arguments.json else in_words(job, finding), flush=True)

    checked = verify(job, show)
    if count := checked.problems:
        raise Damaged(f"{job} is damaged: {formatting.counted(count, 'problem')}. Run `egor repair {job}`.")
    say(
        f"{job} is sound: {checked.urls:,} URLs in the list, {checked.visits:,} visits "
        f"and {checked.records:,} records agree."
    )
