"""A fetcher process under --workers: the planner's own spider and settings, on a socket to the planner."""

import ctypes
import logging
import os
import pickle
import signal
import socket
import sys
import threading
from typing import Any, NamedTuple

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.settings import Settings

from egor_scrapy.cluster.fetcher_side import PipeCarrier
from egor_scrapy.errors import BadInput
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.run.process import tune_process
from egor_scrapy.run.relay import ITEM_LIMITS, fetch_for

_OWN_SETTINGS = {"FEEDS": {}, "STATS_DUMP": False, "LOG_FILE_APPEND": True, "CLOSESPIDER_TIMEOUT": 0}
_PR_SET_PDEATHSIG = 1


class Briefing(NamedTuple):
    """It is pickled, as settings may hold classes. It goes only from a process to its own child."""

    spider: type[Spider]
    arguments: dict[str, Any]
    settings: dict[str, tuple[Any, int]]  # value and priority
    terms: FetcherSettings


def briefing(crawler: Crawler, arguments: dict[str, Any], terms: FetcherSettings) -> bytes:
    assert crawler.spider is not None
    settings, spider = crawler.settings, type(crawler.spider)
    given = {
        str(name): (value, priority)
        for name, value in settings.copy_to_dict().items()
        if (priority := settings.getpriority(name) or 0) and not str(name).endswith("_BASE")
    }
    try:
        if spider.__module__ == "__main__":
            raise pickle.PicklingError(f"{spider.__name__} is defined in the main script")
        return pickle.dumps(tuple(Briefing(spider, arguments, given, terms)))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise BadInput(
            f"EGOR_WORKERS cannot pass this crawl to other processes: {error}. "
            "Put the spider, and any class in its settings, in a module that can be imported."
        ) from None


def _exit_with_planner() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


def main() -> None:
    if sys.platform == "linux":  # no thread gets a turn while, say, a regular expression runs away
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    told = Briefing(*pickle.load(sys.stdin.buffer))
    threading.Thread(target=_exit_with_planner, daemon=True).start()
    settings = Settings()
    for name, (value, priority) in told.settings.items():
        settings.set(name, value, priority)
    # The planner speaks for the crawl, so a fetcher's usual lines would only repeat it.
    level = settings["LOG_LEVEL"]
    quiet = level not in ("DEBUG", logging.DEBUG) or not settings.getbool("LOG_INSTALL_ROOT_HANDLER")
    if quiet and level in ("INFO", "DEBUG", logging.INFO):
        logging.disable(logging.INFO)
    if not settings.getbool("LOG_INSTALL_ROOT_HANDLER"):  # or its errors would go nowhere
        logging.basicConfig(format="%(message)s")
    settings.delete("FEEDS", "cmdline")
    settings.setdict(_OWN_SETTINGS | dict.fromkeys((*ITEM_LIMITS, "EGOR_METRICS_PORT"), 0), "cmdline")
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler(told.spider)
    fetch_for(crawler, PipeCarrier(told.terms, socket.socket(fileno=int(sys.argv[1]))))
    process.crawl(crawler, **told.arguments)
    tune_process()
    process.start(install_signal_handlers=False)


if __name__ == "__main__":
    main()
