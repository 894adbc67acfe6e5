"""Write a report on a job as one HTML file, also while it runs.

  egor report crawls/news
  egor report crawls/news -o news.html --full

The file loads nothing from outside, and stays under 5 MB. In a very large job, ranks, near copies,
mirrors and change rates come from a part of it, and the report says so.
"""

import argparse
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.cli.flags import THRESHOLD
from egor_scrapy.cli.main import say
from egor_scrapy.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: JOB/report.html; - is standard output"
    )
    parser.add_argument(
        "--full", action="store_true", help="study every page, whatever time and memory that takes"
    )


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.output import opened
    from egor_scrapy.analysis.report.findings import UNBOUNDED, Bounds, study
    from egor_scrapy.analysis.report.page import render
    from egor_scrapy.job.store.manifest import read_manifest

    job: Path = arguments.job
    path: Path = arguments.output or job / "report.html"
    read_manifest(job)
    to_stdout = str(path) == "-"
    if not to_stdout and path.resolve().is_relative_to(job.resolve()) and ".html" not in path.suffixes:
        raise BadInput(f"{path} could be one of the job's own files. Give a name that ends in .html.")
    with opened(None if to_stdout else path) as out:
        findings = study(job, UNBOUNDED if arguments.full else Bounds(), THRESHOLD)
        out.write(page := render(findings).encode())
    if not to_stdout:
        say(f"{findings.conclusion.headline}. The report is {path} ({formatting.size(len(page))}).")
    if findings.is_partial:
        say("The job is large, so some sections cover a part of it, and say so. --full covers all of it.")
