"""Revisit a job's pages, store what has changed, and follow new links.

  egor recrawl crawls/news
  egor recrawl crawls/news --every 6h
  egor recrawl crawls/news --budget 5000 --by-rank --continuous

With no flag it revisits every page. Stop it at any moment: the same command carries on.
A job remembers its policy, which is --every 1d at first.
"""

import argparse
from pathlib import Path

from egor_scrapy.cli.crawl import add_flags, crawl, read_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job's folder")
    add = parser.add_argument_group("which pages to revisit").add_argument
    add("--all", action="store_true", help="every page: the default, unless a flag below is given")
    add("--due", action="store_true", help="those that the policy or a sitemap makes due")
    add("--every", metavar="TIME", help="the policy: each page this often, such as 6h")
    add("--budget", metavar="N", help="the policy: N revisits a day, where they add most freshness")
    add("--by-rank", action="store_true", help="with --budget: weigh each page by its PageRank")
    add("--continuous", action="store_true", help="keep going, and sleep until something is due")
    add("--max-collection", metavar="N", help="hold only the N most important pages; the job remembers it")
    add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.errors import BadInput
    from egor_scrapy.job.store.manifest import read_manifest

    if arguments.all and arguments.due:
        raise BadInput("--all and --due exclude each other. Give one.")
    read_manifest(Path(arguments.job).expanduser())
    flags = {
        "EGOR_RECRAWL_INTERVAL": arguments.every,
        "EGOR_RECRAWL_BUDGET": arguments.budget,
        "EGOR_RECRAWL_BY_RANK": arguments.by_rank or None,
        "EGOR_CONTINUOUS": arguments.continuous or None,
        "EGOR_MAX_COLLECTION": arguments.max_collection,
    }
    settings, spider_arguments = read_flags(arguments)
    settings |= {name: value for name, value in flags.items() if value is not None}
    has_policy = any(name in settings for name in flags if name != "EGOR_MAX_COLLECTION")
    mode = "due" if (arguments.due or has_policy) and not arguments.all else "all"
    crawl(
        settings,
        {"recrawl": mode} | spider_arguments,
        feeds=(arguments.o, arguments.O),
        verbose=arguments.verbose,
        live=True,
    )
