"""Crawl a small site that comes with Egor, served on this machine.

  egor demo

It takes a few seconds, and needs no network.
"""

import argparse
import logging
from itertools import count
from pathlib import Path

from egor_scrapy import formatting
from egor_scrapy.cli.crawl import crawl
from egor_scrapy.cli.main import say
from egor_scrapy.cli.status import describe

_ABOUT = """
The site had broken links, redirects, a page that never answers, and a robots.txt that closes a part
of it. Every URL that Egor met has an answer. Try next:
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--job", type=Path, metavar="DIR", help="the job's folder (default: crawls/demo)")


def run(arguments: argparse.Namespace) -> None:
    from egor_scrapy.analysis.job import Job
    from egor_scrapy.cli.demo_site import DemoSite

    # The site has a new port each time, so each demo gets a new job.
    folders = (Path("crawls", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    job = arguments.job or next(folder for folder in folders if not folder.exists())
    settings = {"DOWNLOAD_DELAY": 0.05, "DOWNLOAD_TIMEOUT": 1, "RETRY_TIMES": 1, "EGOR_CONTACT": "demo"}
    logging.getLogger("egor_scrapy.run.end_message").setLevel(logging.WARNING)  # the status says it all
    with DemoSite() as site:
        say(f"Serving a small site at {site.url} and crawling it.")
        crawl(settings | {"HTTPPROXY_ENABLED": False}, {"seeds": [site.url], "job": job}, live=True)
    print(f"\n{describe(job)}\n{_ABOUT}")
    refused = [row.url for row in Job(job).urls("refused") if row.reason == "robots"]
    for words in (
        ("broken", job),
        ("why", job, [*refused, site.url][0]),
        ("log", job, "--limit", 20),
        ("report", job, "-o", "report.html"),
        ("export", job, "-o", "pages.jsonl"),
        ("crawl", "https://example.org/", "--depth", 2, "--contact", "you@example.org"),
    ):
        print(f"  {formatting.command(*words)}")
