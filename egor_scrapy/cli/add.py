"""Add seeds to a job, which may be new or running, and fetch nothing.

  egor add crawls/news https://example.org/ more-seeds.csv

A crawl that is running takes them up within a second.
"""

import argparse
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.cli.main import say
from egor_scrapy.errors import BadInput, JobInUse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=Path, metavar="JOB")
    parser.add_argument("seeds", nargs="+", metavar="SEED", help="a URL, a file of URLs, or - for stdin")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.job.seeds import SeedReader
    from egor_scrapy.job.seeds.intake import merge_inbox
    from egor_scrapy.job.store import inbox
    from egor_scrapy.job.store.manifest import is_job, read_manifest
    from egor_scrapy.rules.options import Options
    from egor_scrapy.rules.urls import UrlForm

    job: Path = arguments.job
    if job.parts[:1] in (("http:",), ("https:",)) or job.is_file():
        raise BadInput("The job's folder comes first, and then the seeds: egor add JOB SEED...")
    options = read_manifest(job).options if is_job(job) else Options()
    reader = SeedReader(UrlForm(options.drop_params), say, routes=options.renders)
    count = inbox.post(job, reader.read(arguments.seeds))
    seeds = formatting.counted(count, "seed")
    if reader.credentials:
        say("Passwords are never saved. Give a seed that needs one to `egor crawl` as well.")
    try:
        before, after = merge_inbox(job)
    except JobInUse:
        say(f"{seeds} left in the inbox of {job}, for the running crawl to pick up.")
    else:
        say(f"{seeds} added to {job}, {after - before:,} of them new. It knows {after:,} URLs.")
