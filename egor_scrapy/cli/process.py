"""Merge incoming URLs into a list, and fetch those that are due.

  egor process -i incoming.txt -e existing.txt -o stream.data

It writes the stream, as plain WARC, and existing.txt-new, and changes neither input. It follows no link
or redirect: `egor links` prints those, for the next round. Any host is in scope, unless --scope or
--allowed-domains is given, and flags count for this round alone. Also named robot.Process.
"""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egor_scrapy import files, progress
from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.crawl_flags import add_flags, read_flags
from egor_scrapy.cli.main import say
from egor_scrapy.errors import BadInput

if TYPE_CHECKING:
    from egor_scrapy.cli.workfolder import WorkFolder
    from egor_scrapy.rules.options import Options

_STANDARD = Path("-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for short, long, text in (
        ("-i", "--input", "lines of URL or DEPTH URL, or - for stdin"),
        ("-e", "--existing", "the list file of the round before; it need not exist"),
        ("-o", "--output", "the stream to write, or - for stdout"),
    ):
        parser.add_argument(short, long, type=Path, required=True, metavar="FILE", help=text)
    add_flags(parser, feeds=False)


def _check_paths(incoming: Path, existing: Path, output: Path) -> Path:
    """Before any request, so that no round is fetched in vain. Returns the new list's path."""
    new = Path(f"{existing}-new")
    for path in (incoming, existing, output, new):
        if path.is_dir():
            raise BadInput(f"{path} is a folder. -i, -e and -o each take a file.")
    if incoming != _STANDARD and not incoming.exists():
        raise BadInput(f"{incoming}: no such file. Write the first URLs into it, one on each line.")
    named = [path for path in (incoming, existing, output, new) if path != _STANDARD]
    places = [path.resolve() for path in named if not path.is_char_device()]
    if existing == _STANDARD or len(set(places)) < len(places):
        raise BadInput(f"-i, -e, -o and {new} must be four different files. Name others.")
    for path in (output, new):
        if not _is_pipe(path) and not os.access(path.resolve().parent, os.W_OK | os.X_OK):
            raise BadInput(f"{path} cannot be written: its folder is missing or read-only. Name another.")
    return new


def _is_pipe(path: Path) -> bool:
    """Or a device. Neither may be replaced by a file."""
    return path == _STANDARD or (path.exists() and not path.is_file())


def _options(changes: dict[str, Any], spider_arguments: dict[str, Any]) -> "Options":
    from scrapy.settings import Settings

    from egor_scrapy.rules.options import Options
    from egor_scrapy.run.config.config import Config, check_arguments
    from egor_scrapy.spiders.egor import EgorSpider

    if "JOBDIR" in changes or spider_arguments.keys() & {"job", "seeds"}:
        raise BadInput("A round has no job and no seeds. Give its URLs with -i, or use `egor crawl`.")
    check_arguments(spider_arguments, others_allowed=False)
    given = Config(Settings(changes, "cmdline"), EgorSpider(**spider_arguments), plans=False).options
    return Options(**{"scope": "web", **given, "follows_links": False})


def _lines(path: Path, options: "Options") -> Iterator[tuple[str, int | None]]:
    from egor_scrapy.job.seeds.depth_lines import read_depth_lines
    from egor_scrapy.rules.urls import UrlForm

    with open(0, "rb", closefd=False) if path == _STANDARD else path.open("rb") as file:
        name = "stdin" if path == _STANDARD else str(path)
        lines = read_depth_lines(file, name, UrlForm(options.drop_params), say, routes=options.renders)
        yield from progress.track(lines, "Reading URLs")


def _write_outputs(work: "WorkFolder", output: Path, new: Path) -> None:
    """The stream first: the new list is a promise that its pages are safe."""
    from egor_scrapy.job.bare_list import write_list
    from egor_scrapy.job.export_warc import one_stream
    from egor_scrapy.job.state import read_job
    from egor_scrapy.job.summary import Summary

    state = read_job(work.job)
    stream = one_stream(state.job, output.name)
    new.unlink(missing_ok=True)  # an older one would not match the stream
    if output == _STANDARD:
        sys.stdout.buffer.writelines(stream)
        sys.stdout.flush()
    elif _is_pipe(output):
        with output.open("wb") as file:
            file.writelines(stream)
    else:
        with work.draft_of(output) as draft, draft.open("wb") as file:
            file.writelines(stream)
            file.flush()
            files.sync(file.fileno())
    with work.draft_of(new) as draft:
        write_list(state, draft)
    say(f"Wrote {output}. {new} has {Summary.of(state.known.tally, state.scope.options.deepest)}.")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.cli.workfolder import WorkFolder
    from egor_scrapy.job.single_round import make_job, resume_job

    incoming, existing, output = arguments.input, arguments.existing, arguments.output
    new = _check_paths(incoming, existing, output)
    changes, spider_arguments = read_flags(arguments, not_from_file=("seeds", "job"))
    options = _options(changes, spider_arguments)
    for module in ("start", "end_message"):  # all but their warnings are about the scratch job
        logging.getLogger(f"egor_scrapy.run.{module}").setLevel(logging.WARNING)
    with WorkFolder(existing, None if incoming == _STANDARD else incoming) as work:
        if work.resumes:
            say(f"Going on with the round in {work.path}")
            resume_job(work.job, options)
        else:
            if work.was_left:
                say(f"The unfinished round in {work.path} had other inputs, and is dropped.")
            make_job(work.job, existing, _lines(incoming, options), options, wary=work.was_left)
            work.job_is_made()
        ending = crawl(
            changes, spider_arguments | {"job": str(work.job)}, verbose=arguments.verbose, live=True
        )
        if ending in (None, "shutdown"):
            say("Stopped, and nothing was written. Run the same command to go on.")
            raise KeyboardInterrupt
        _write_outputs(work, output, new)
