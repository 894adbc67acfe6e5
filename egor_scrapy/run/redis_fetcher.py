"""Making a crawl a fetcher for a planner that it meets over Redis."""

import atexit
import logging
import signal
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.spiderloader import get_spider_loader

from egor_scrapy.cluster.redis.client import RedisClient
from egor_scrapy.cluster.redis.discovery import PlannerFinder
from egor_scrapy.cluster.redis.fetcher_side import SPEC_CHANGED, RedisCarrier
from egor_scrapy.cluster.redis.messages import CrawlSpec
from egor_scrapy.errors import BadInput, printable
from egor_scrapy.job.protocol.carrier import FINISHED
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.rules.options import Options
from egor_scrapy.run import relay
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.fetcher_settings import apply_shared_settings
from egor_scrapy.run.fetcher_processes import FetcherProcesses
from egor_scrapy.run.redis_client import redis_client
from egor_scrapy.run.start import interruptible

logger = logging.getLogger(__name__)


class _RestartingCarrier(RedisCarrier):
    """Starts the process again if the planner has changed its rules."""

    def __init__(
        self,
        crawler: Crawler,
        client: RedisClient,
        finder: PlannerFinder,
        spec: CrawlSpec,
        *,
        processes: FetcherProcesses,
        ended: str | None,
    ) -> None:
        outbound = relay.OutboundItems(crawler, spec.fetcher_settings, pack=relay.plain)
        super().__init__(client, finder, spec, outbound)
        self._processes, self.ended = processes, ended

    async def close(self, reason: str) -> None:
        await super().close(reason)
        if reason == SPEC_CHANGED:  # Scrapy builds its components once, from settings that are then frozen
            atexit.register(self._processes.restart)


def _spider_class(crawler: Crawler, spec: CrawlSpec, default: type[Spider]) -> type[Spider]:
    loader = get_spider_loader(crawler.settings)
    found = loader.load(spec.spider) if spec.spider in loader.list() else default
    if (found.name, found.__name__) != (spec.spider, spec.spider_class):
        raise BadInput(
            f'The planner runs the spider "{printable(spec.spider)}" ({printable(spec.spider_class)}), '
            "which this project lacks. Run `scrapy crawl fetcher` in a copy of the planner's project."
        )
    return found


def join(
    crawler: Crawler, idle: Spider, arguments: dict[str, Any], *, default_spider: type[Spider]
) -> Spider:
    """Wait for a planner, and return a copy of its spider. Returns `idle` if there is nothing to wait for."""
    settings = crawler.settings
    config = Config(settings, idle, plans=False)
    if not config.uses_redis:
        raise BadInput("A fetcher meets its planner over Redis. Give --redis URL, or -s REDIS_URL=URL.")
    connect_seconds = None if config["EGOR_STAY"] else config["EGOR_LEASE_SECONDS"]
    client = redis_client(settings, config["EGOR_CRAWL_NAME"], connect_seconds=connect_seconds)
    finder = PlannerFinder(client, stay=config["EGOR_STAY"])
    processes = FetcherProcesses(config["EGOR_WORKERS"])
    if not processes.is_first:
        settings.set("EGOR_METRICS_PORT", 0, "cmdline")
    try:
        with interruptible(signal.SIGINT, signal.SIGTERM):
            announcement = finder.wait_for_planner()
        ended = None if announcement else FINISHED
    except KeyboardInterrupt:
        announcement, ended = None, "shutdown"
    spec = announcement.spec if announcement else CrawlSpec(FetcherSettings(Options()))
    relay.fetch_for(
        crawler, _RestartingCarrier(crawler, client, finder, spec, processes=processes, ended=ended)
    )
    settings.set("JOBDIR", None, "cmdline")
    if ended:
        return idle
    spider_class = _spider_class(crawler, spec, default_spider)
    apply_shared_settings(spec.settings, settings)
    spider_class.update_settings(settings)
    return spider_class.from_crawler(crawler, **spec.arguments | arguments)
