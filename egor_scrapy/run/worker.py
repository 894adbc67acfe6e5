"""A fetcher process under --workers: the planner's own spider and settings, on a socket to the planner."""

import logging
import pickle
from typing import Any, NamedTuple

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.settings import BaseSettings, Settings

from egor_scrapy.children import channel_to_parent, receive_message
from egor_scrapy.cluster.fetcher_side import PipeCarrier
from egor_scrapy.errors import BadInput
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.run.process import tune_process
from egor_scrapy.run.relay import ITEM_LIMITS, OutboundItems, fetch_for, pickled
from egor_scrapy.run.spider import spider_arguments

_OWN_SETTINGS = {"FEEDS": {}, "STATS_DUMP": False, "LOG_FILE_APPEND": True, "CLOSESPIDER_TIMEOUT": 0}


class WorkerSpec(NamedTuple):
    """It is pickled, as settings may hold classes. It goes only from a process to its own child."""

    spider: type[Spider]
    arguments: dict[str, Any]
    settings: dict[str, tuple[Any, int]]  # value and priority
    fetcher_settings: FetcherSettings
    is_agent: bool


def pickled_spec(crawler: Crawler, fetcher_settings: FetcherSettings, *, is_agent: bool) -> bytes:
    assert crawler.spider is not None
    settings, spider = crawler.settings, type(crawler.spider)
    given = {
        str(name): (
            dict(value) if isinstance(value, BaseSettings) else value,
            priority,
        )  # a key may be a class
        for name, value in settings.items()
        if (priority := settings.getpriority(name) or 0) and not str(name).endswith("_BASE")
    }
    try:
        if spider.__module__ == "__main__":
            raise pickle.PicklingError(f"{spider.__name__} is defined in the main script")
        return pickle.dumps(
            tuple(WorkerSpec(spider, spider_arguments(crawler.spider), given, fetcher_settings, is_agent))
        )
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise BadInput(
            f"EGOR_WORKERS cannot pass this crawl to other processes: {error}. "
            "Put the spider, and any class in its settings, in a module that can be imported."
        ) from None


def main() -> None:
    planner = channel_to_parent()
    spec = WorkerSpec(*pickle.loads(receive_message(planner)))
    settings = Settings()
    for name, (value, priority) in spec.settings.items():
        settings.set(name, value, priority)
    # The planner logs for the whole crawl, so a fetcher's usual lines would only repeat it.
    level = settings["LOG_LEVEL"]
    quiet = level not in ("DEBUG", logging.DEBUG) or not settings.getbool("LOG_INSTALL_ROOT_HANDLER")
    if quiet and level in ("INFO", "DEBUG", logging.INFO):
        logging.disable(logging.INFO)
    if not settings.getbool("LOG_INSTALL_ROOT_HANDLER"):  # or its errors would go nowhere
        logging.basicConfig(format="%(message)s")
    settings.delete("FEEDS", "cmdline")
    settings.setdict(_OWN_SETTINGS | dict.fromkeys((*ITEM_LIMITS, "EGOR_METRICS_PORT"), 0), "cmdline")
    settings.set("EGOR_AGENT", spec.is_agent, "cmdline")
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler(spec.spider)
    outbound = OutboundItems(crawler, spec.fetcher_settings, pack=pickled)
    fetch_for(crawler, PipeCarrier(spec.fetcher_settings, outbound, planner))
    process.crawl(crawler, **spec.arguments)
    tune_process()
    process.start(install_signal_handlers=False)


if __name__ == "__main__":
    main()
