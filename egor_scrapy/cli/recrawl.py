"""Revisit a job's pages, store what changed, and follow new links.

  egor recrawl crawls/news
  egor recrawl crawls/news --every 6h
  egor recrawl crawls/news --budget 5000 --by-rank --continuous

With no flag it revisits every page. Stop it at any moment: the same command carries on.
A job remembers its policy, which is --every 1d at first.
"""

import argparse
from pathlib import Path

from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.crawl_flags import add_flags, add_setting_flags, read_flags

_POLICY = ("EGOR_RECRAWL_INTERVAL", "EGOR_RECRAWL_BUDGET", "EGOR_RECRAWL_BY_RANK", "EGOR_CONTINUOUS")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job's folder")
    group = parser.add_argument_group("which pages to revisit")
    add = group.add_argument
    add("--all", action="store_true", help="every page: the default, unless a flag below is given")
    add("--due", action="store_true", help="those that the policy or a sitemap makes due")
    add_setting_flags(group, "recrawl")
    add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.errors import BadInput
    from egor_scrapy.job.store.manifest import read_manifest

    if arguments.all and arguments.due:
        raise BadInput("--all and --due exclude each other. Give one.")
    read_manifest(Path(arguments.job).expanduser())
    settings, spider_arguments = read_flags(arguments, not_from_file=("seeds",))
    has_policy = any(name in settings for name in _POLICY)
    mode = "due" if (arguments.due or has_policy) and not arguments.all else "all"
    crawl(
        settings,
        {"recrawl": mode} | spider_arguments,
        feeds=(arguments.o, arguments.O),
        verbose=arguments.verbose,
        live=True,
    )
