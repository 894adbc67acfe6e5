"""Take WARC or WACZ files of any tool into a job, which may be new.

  egor import crawls/news old.warc.gz browsertrix.wacz

They are then as if the job had fetched them, and a crawl goes on from their links. A record that the job
holds is not taken again, so if it is stopped, run it again. A damaged record is named and skipped.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import formatting
from egor_scrapy.cli.main import say
from egor_scrapy.errors import BadInput, printable

if TYPE_CHECKING:
    from egor_scrapy.planner.importing.importer import Imported


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", type=Path, metavar="JOB")
    add("files", nargs="+", type=Path, metavar="WARC", help="a WARC file, plain or gzipped, or a WACZ file")
    add("--json", action="store_true", help="print the counts as one line of JSON")


def _lines(job: Path, done: "Imported") -> Iterator[str]:
    yield f"Replies added to {job}: {done.added:,}."
    for count, what in (
        (done.older, "Of those, older than the job's version of the page, and kept only for replay"),
        (done.noindex, "Of those, marked noindex, so that only their links are kept"),
        (done.truncated, "Of those, cut short by their crawler, or at 64 MiB"),
        (done.out_of_scope, "Of those, pages of sites that stay out of scope until `egor add` names them"),
        (done.with_secrets, "Of those, with cookies or credentials in their headers, which were removed"),
        (done.already_held, "Already in the job"),
        (done.skipped, "Skipped, and named above"),
    ):
        if count:
            yield f"{what}: {count:,}."
    if done.left_out:
        kinds = ", ".join(f"{count:,} {what}" for what, count in sorted(done.left_out.items()))
        yield f"Other records, left out: {kinds}."
    if done.new_sites:
        more = done.new_sites - len(done.first_sites)
        yield f"Now in scope: {', '.join(done.first_sites)}{f' and {more:,} more' if more else ''}."
    if done.added:
        yield f"To go on from their links: {formatting.command('crawl', '--job', job)}"


def run(arguments: argparse.Namespace) -> None:
    import json

    import msgspec

    from egor_scrapy.planner.importing.importer import import_files

    if arguments.job.is_file():
        raise BadInput("The job's folder comes first, and then the files: egor import JOB WARC...")
    for path in arguments.files:
        if path.is_dir():
            raise BadInput(f"{path} is a folder. Name the WARC files in it; a job has them in streams/.")
        if not path.exists():
            raise BadInput(printable(f"There is no file {path}."))
    done = import_files(arguments.job, arguments.files, say)
    if arguments.json:
        print(json.dumps(msgspec.to_builtins(done)))
    else:
        say("\n".join(_lines(arguments.job, done)))
