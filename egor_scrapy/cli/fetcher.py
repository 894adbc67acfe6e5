"""Fetch for a crawl that is planned elsewhere, over Redis.

  egor crawl seeds.txt --job crawls/news --redis redis://redis.example:6379
  egor fetcher --redis redis://redis.example:6379 --workers 4

Start and stop fetchers at any time. They keep nothing on disk, take the job's rules from the planner,
and exit when the crawl is over.
"""

import argparse

from egor_scrapy.cli.crawl import crawl, pairs

_FLAGS = (
    ("--redis", "URL", "REDIS_URL", "where to meet the planner, such as redis://host:6379/0"),
    ("--name", "NAME", "EGOR_CRAWL_NAME", "the crawl's name on that Redis (default: egor)"),
    ("--workers", "N", "EGOR_WORKERS", "fetcher processes on this machine (default: 1)"),
    ("--contact", "WHO", "EGOR_CONTACT", "for the User-Agent, in place of the planner's"),
    ("--proxy", "URL", "EGOR_PROXY", "send every request through this proxy, in place of the planner's"),
    ("--metrics-port", "PORT", "EGOR_METRICS_PORT", "serve Prometheus metrics on loopback"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, placeholder, name, text in _FLAGS:
        parser.add_argument(flag, metavar=placeholder, dest=name, help=text)
    parser.add_argument(
        "--stay", action="store_const", const=True, dest="EGOR_STAY", help="then wait for the next crawl"
    )
    parser.add_argument("-s", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    parser.add_argument("-v", "--verbose", action="store_true", help="show Scrapy's log, and each request")


def run(arguments: argparse.Namespace) -> None:
    flags = {name: value for name, value in vars(arguments).items() if name.isupper() and value is not None}
    crawl(pairs("-s", arguments.s) | flags, {}, as_fetcher=True, verbose=arguments.verbose)
