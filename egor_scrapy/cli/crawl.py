"""Crawl from seeds into a job, or go on with one.

  egor crawl https://example.org/ --depth 2 --contact you@example.org
  egor crawl seeds.txt --job crawls/news --scope host --exclude '/login|/cart'
  egor crawl --job crawls/news

Stop it at any moment: the same command carries on. A job remembers which pages belong to it.
"""

import argparse
import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from egor_scrapy import progress
from egor_scrapy.errors import BadInput

# Flag, placeholder, the spider argument (lower case) or setting that it stands for, and help.
_BELONGING = (
    ("--depth", "N", "depth", "follow links this far; 0 is the seeds alone (default: none)"),
    ("--scope", "SCOPE", "scope", "prefix, host, domain (the default) or web"),
    ("--allowed-domains", "LIST", "allowed_domains", "only these domains and their subdomains"),
    ("--types", "TYPES", "types", "html, documents (the default), or all that a replay needs"),
    ("--host-max-pages", "N", "EGOR_HOST_MAX_PAGES", "most requests to each host, over all runs"),
)
_THIS_RUN = (
    ("--contact", "WHO", "EGOR_CONTACT", "your URL or e-mail address, for the User-Agent"),
    ("--delay", "SECONDS", "DOWNLOAD_DELAY", "least pause between requests to a host (default: 1)"),
    ("--timeout", "SECONDS", "DOWNLOAD_TIMEOUT", "for a whole reply (default: 60)"),
    ("--max-pages", "N", "EGOR_MAX_PAGES", "stop after exactly this many page requests"),
    ("--order", "ORDER", "EGOR_ORDER", "which URLs go first: breadth (the default), pagerank, query, ..."),
    ("--query", "WORDS", "EGOR_ORDER_QUERY", "what --order query looks for"),
    ("--order-domains", "LIST", "EGOR_ORDER_DOMAINS", "domains that location prefers, or sites goes round"),
    ("--order-seed", "N", "EGOR_ORDER_SEED", "for --order random (default: 0)"),
    ("--scores", "FILE", "EGOR_ORDER_FILE", "lines of a URL and a number, for --order file"),
    ("--max-bytes", "SIZE", "EGOR_MAX_BYTES", "stop after receiving this much, such as 500M"),
    ("--max-time", "TIME", "CLOSESPIDER_TIMEOUT", "stop after this long, such as 90 or 8h"),
    ("--quiet-hours", "SPANS", "EGOR_QUIET_HOURS", "fetch nothing in these local hours, such as 08:00-18:00"),
    ("--proxy", "URL", "EGOR_PROXY", "send every request through this proxy"),
    ("--workers", "N", "EGOR_WORKERS", "fetcher processes (default: 1)"),
    ("--redis", "URL", "REDIS_URL", "leave the fetching to `egor fetcher`s that meet at this Redis"),
    ("--name", "NAME", "EGOR_CRAWL_NAME", "the crawl's name on that Redis (default: egor)"),
    ("--metrics-port", "PORT", "EGOR_METRICS_PORT", "serve Prometheus metrics on loopback"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seeds", nargs="*", metavar="SEED", help="a URL, a file of URLs, or - for stdin")
    parser.add_argument("--job", metavar="DIR", help="the job's folder (default: one under crawls/)")
    add_flags(parser)


def add_flags(parser: argparse.ArgumentParser, *, feeds: bool = True) -> None:
    belonging, this_run = map(parser.add_argument_group, ("which pages belong to the job", "this run"))
    for group, flags in ((belonging, _BELONGING), (this_run, _THIS_RUN)):
        for flag, placeholder, name, text in flags:
            group.add_argument(flag, metavar=placeholder, dest=name, help=text)
    belonging.add_argument(
        "--include", action="append", metavar="REGEX", help="only URLs that match; repeatable"
    )
    belonging.add_argument(
        "--exclude", action="append", metavar="REGEX", help="no URL that matches; repeatable"
    )
    belonging.add_argument(
        "--sitemaps",
        action=argparse.BooleanOptionalAction,
        dest="EGOR_SITEMAPS",
        help="also find pages in sitemaps and feeds",
    )
    this_run.add_argument(
        "--skip-mirrors",
        action="append_const",
        const="EGOR_SKIP_MIRRORS=true",
        dest="s",
        default=[],
        help="fetch only a sample of a host or directory that proves to be a mirror",
    )
    this_run.add_argument(
        "--stay",
        action="store_const",
        const=True,
        dest="EGOR_STAY",
        help="when finished, wait for more seeds",
    )
    scrapy = parser.add_argument_group("as in Scrapy")
    scrapy.add_argument("-s", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    scrapy.add_argument("-a", action="append", default=[], metavar="NAME=VALUE", help="a spider argument")
    if feeds:
        scrapy.add_argument(
            "-o",
            "--output",
            dest="o",
            action="append",
            metavar="FILE",
            help="append an item for each page to FILE",
        )
        scrapy.add_argument("-O", action="append", metavar="FILE", help="the same, but overwrite FILE")
    scrapy.add_argument("-v", "--verbose", action="store_true", help="show Scrapy's log, and each request")


def pairs(flag: str, words: list[str]) -> dict[str, str]:
    if not all("=" in word for word in words):
        raise BadInput(f"{flag} takes NAME=VALUE, such as -s DOWNLOAD_DELAY=2 or -a scope=host.")
    return dict(word.split("=", 1) for word in words)


def read_flags(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the spider arguments that the flags stand for."""
    given = {name: value for name, value in vars(arguments).items() if value not in (None, [])}
    names = [name for _, _, name, _ in (*_BELONGING, *_THIS_RUN)] + ["seeds", "job", "include", "exclude"]
    names.append("EGOR_SITEMAPS")
    names.append("EGOR_STAY")
    flags = {name: given[name] for name in names if name in given}
    return (
        pairs("-s", arguments.s) | {name: value for name, value in flags.items() if name.isupper()},
        pairs("-a", arguments.a) | {name: value for name, value in flags.items() if name.islower()},
    )


def run(arguments: argparse.Namespace) -> None:
    for seed in arguments.seeds:
        if os.path.lexists(Path(seed, "job.json")):
            raise BadInput(f"{seed} is a job, not a seed. To go on with it: egor crawl --job {seed}")
    crawl(*read_flags(arguments), feeds=(arguments.o, arguments.O), verbose=arguments.verbose, live=True)


def crawl(
    changes: dict[str, Any],
    spider_arguments: dict[str, Any],
    *,
    feeds: tuple[list[str] | None, list[str] | None] = (None, None),
    verbose: bool = False,
    as_fetcher: bool = False,
    live: bool = False,
) -> str | None:
    """Returns Scrapy's reason for the end, such as "finished" or "shutdown". `live` asks for a display."""
    from scrapy.crawler import AsyncCrawlerProcess
    from scrapy.exceptions import UsageError
    from scrapy.settings import Settings
    from scrapy.utils.conf import feed_process_params_from_cli

    from egor_scrapy.run.config.scrapy_settings import check_values
    from egor_scrapy.run.process import METERED, crawl_to_end
    from egor_scrapy.spiders.egor import EgorSpider
    from egor_scrapy.spiders.fetcher import FetcherSpider

    settings = Settings()
    settings.setmodule("egor_scrapy.settings", "project")
    settings.setdict({"LOG_LEVEL": "DEBUG"} if verbose else {}, "cmdline")
    for name, value in changes.items():
        try:
            settings.set(name, value, "cmdline")
        except (ValueError, TypeError, AttributeError):
            raise BadInput(f'{name} cannot be used: give JSON, such as {{"name": 100}}.') from None
    check_values(settings)  # some are read before the add-on runs
    if any(feeds):
        try:
            chosen = feed_process_params_from_cli(settings, feeds[0] or [], overwrite_output=feeds[1])
            settings.set("FEEDS", chosen, "cmdline")
        except UsageError as error:
            raise BadInput(str(error)) from None
    if plainly := not verbose and not any(name.startswith("LOG_") for name in changes):
        settings.set("LOG_INSTALL_ROOT_HANDLER", False, "cmdline")
        _log_plainly()
    process = AsyncCrawlerProcess(settings)
    spider = FetcherSpider if as_fetcher else EgorSpider
    crawler = process.create_crawler(spider)
    prints_items = os.isatty(1) and "stdout:" in settings.getdict("FEEDS")
    with ExitStack() as stack:
        if live and plainly and not (as_fetcher or prints_items) and progress.on_terminal():
            from egor_scrapy.cli.live import LiveDisplay

            stack.callback((display := LiveDisplay()).stop)
            crawler.signals.connect(display.start, METERED)
        crawl_to_end(process, crawler, spider_arguments)
    reason: str | None = crawler.stats.get_value("finish_reason")
    return reason


def _log_plainly() -> None:
    """Egor's own messages, and only the warnings of others."""
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("egor"))
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
