"""Fetch for a crawl that is planned elsewhere, over Redis.

  egor crawl seeds.txt --job crawls/news --redis redis://redis.example:6379
  egor fetcher --redis redis://redis.example:6379 --workers 4

Start and stop fetchers at any time. They keep nothing on disk, take the job's rules from the planner,
and exit when the crawl is over.
"""

import argparse

from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.crawl_flags import add_setting_flags, read_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_setting_flags(parser, "fetcher")
    parser.add_argument("-s", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    parser.add_argument("-v", "--verbose", action="store_true", help="show Scrapy's log, and each request")


def run(arguments: argparse.Namespace) -> None:
    crawl(*read_flags(arguments), as_fetcher=True, verbose=arguments.verbose)
