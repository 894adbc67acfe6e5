"""Crawl from seeds into a job, or go on with one.

  egor crawl https://example.org/ --depth 2 --contact you@example.org
  egor crawl seeds.txt --job crawls/news --scope host --exclude '/login|/cart'
  egor crawl --job crawls/news
  egor crawl --config news.toml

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
from egor_scrapy.cli.crawl_flags import add_flags, read_flags
from egor_scrapy.errors import BadInput
from egor_scrapy.formatting import plain_command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seeds", nargs="*", metavar="SEED", help="a URL, a file of URLs, or - for stdin")
    parser.add_argument("--job", metavar="DIR", help="the job's folder (default: one under crawls/)")
    add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    for seed in arguments.seeds:
        if os.path.lexists(Path(seed, "job.json")):
            from egor_scrapy.job.store.owner import crawl_command

            go_on = crawl_command(Path(seed), egor=plain_command)
            raise BadInput(f"{seed} is a job, not a seed. To go on with it: {go_on}")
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

    from egor_scrapy.run.config.scrapy_settings import check_values, set_as_flags
    from egor_scrapy.run.process import crawl_to_end
    from egor_scrapy.run.signals import DISPLAY_WANTED
    from egor_scrapy.spiders.egor import EgorSpider
    from egor_scrapy.spiders.fetcher import FetcherSpider

    settings = Settings()
    settings.setmodule("egor_scrapy.settings", "project")
    settings.setdict({"LOG_LEVEL": "DEBUG"} if verbose else {}, "cmdline")
    set_as_flags(settings, changes)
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
            crawler.signals.connect(display.start, DISPLAY_WANTED)
        crawl_to_end(process, crawler, spider_arguments)
    reason: str | None = crawler.stats.get_value("finish_reason")
    return reason


def _log_plainly() -> None:
    """Egor's own messages, and only the warnings of others."""
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("egor"))
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
