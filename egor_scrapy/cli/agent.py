"""Be one of several identical agents that share a crawl's sites.

  egor agent seeds.txt --job crawls/news --redis redis://redis.example:6379 --wait-for 4
  egor merge one/news two/news three/news four/news --job crawls/all-news

Run the same command on every machine. Each agent has a job folder of its own, and they meet at one Redis.
Start more at any time. One that is stopped goes on from its folder.
"""

import argparse

from egor_scrapy.cli import crawl
from egor_scrapy.cli.crawl_flags import add_setting_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_setting_flags(parser.add_argument_group("agents"), "agent")
    crawl.add_arguments(parser)
    parser.set_defaults(EGOR_AGENT=True)


run = crawl.run
