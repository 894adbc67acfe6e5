"""Print the links in WARC files, as lines of DEPTH URL.

  egor links -i stream.data | sort -t ' ' -k 2 -u >incoming.txt
  egor links crawls/news/streams/*.warc.gz

A file may be plain, gzipped or a WACZ, and from any tool. Redirect targets and the links of noindex
pages and of rendered pages are among the lines. Also named robot.HtmlParser.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from egor_scrapy import progress
from egor_scrapy.cli.main import say
from egor_scrapy.errors import BadInput, Damaged, EgorError, printable
from egor_scrapy.formatting import counted

if TYPE_CHECKING:
    from egor_scrapy.web.warc.read import Record


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="WARC", help="a file, or - for stdin (the default)")
    add("-i", "--input", action="append", default=[], metavar="WARC", help="the same; repeatable")
    add("-m", action="store_true", help="obey meta robots: the default, so this changes nothing")
    add("-a", action="store_true", help="print absolute URLs: the default, so this changes nothing")
    add("--embeds", action="store_true", help="also images, styles and scripts, for --types all")
    add("--json", action="store_true", help="print JSON Lines, with depth and url")


def _records(source: str) -> Iterator["Record"]:
    """Yields every sound record, and then raises if there were others."""
    from egor_scrapy.web.warc.salvage import BadRecord, salvaged_from

    first, skipped = "", 0
    name = "stdin" if source == "-" else printable(source)
    try:
        with open(0, "rb", closefd=False) if source == "-" else Path(source).open("rb") as file:
            if not file.peek(1):
                return
            size = os.fstat(file.fileno()).st_size if file.seekable() else 0
            place = (lambda _: file.tell()) if size else None
            for inner, found in progress.track(salvaged_from(file, name), "Reading records", size, place):
                if isinstance(found, BadRecord):
                    first = first or f"{printable(inner)}: record {found.number:,} {found.fault}"
                    skipped += 1
                else:
                    yield found
    except IsADirectoryError:
        raise BadInput(f"{name} is a folder. Name WARC files, such as JOB/streams/*.warc.gz.") from None
    except OSError as error:
        raise BadInput(f"{name} cannot be read: {error.strerror or error}. Check the name.") from None
    if skipped:
        raise Damaged(
            f"{first}. Skipped: {counted(skipped, 'record')}; the others were read. "
            "Copy the file again, or wait until it is finished."
        )


def run(arguments: argparse.Namespace) -> None:
    import msgspec

    from egor_scrapy.analysis.outlinks import all_outlinks
    from egor_scrapy.job.incoming import RecentLinks
    from egor_scrapy.rules.urls import UrlForm
    from egor_scrapy.web.pages.links import PageReader

    sources = arguments.input + arguments.files
    if not sources and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInput("There is nothing to read. Name a WARC file: egor links stream.data")
    form, recent, encoder = UrlForm(), RecentLinks(), msgspec.json.Encoder()
    reader = PageReader(form, agent="egor", requisites=arguments.embeds)

    def show(depth: int, urls: list[str]) -> bytes:
        if arguments.json:
            return encoder.encode_lines([{"depth": depth, "url": url} for url in urls])
        return "".join(f"{depth} {url}\n" for url in urls).encode()

    fault = None
    for source in sources or ["-"]:
        try:
            for depth, urls in all_outlinks(_records(source), reader, form):
                sys.stdout.buffer.write(show(depth, recent.fresh(urls, depth)))
        except EgorError as error:  # one bad file does not hide the links of the rest
            if fault:
                say(f"egor: {fault}")
            fault = error
    if fault:
        raise fault
