"""Choosing the carrier for a run that has the planner."""

import time
from functools import partial
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler

from egor_scrapy.cluster.planner_thread import DirectCarrier
from egor_scrapy.cluster.workers import WorkerPool
from egor_scrapy.job.protocol.carrier import Carrier
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.progress import Meter
from egor_scrapy.run import relay, worker
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.process import METERED


def spider_arguments(spider: Spider | None) -> dict[str, Any]:
    """Scrapy does not keep them. Those of another project's spider are taken to be its text attributes."""
    kept: dict[str, Any] | None = getattr(spider, "_arguments", None)
    return kept if kept is not None else {name: v for name, v in vars(spider).items() if isinstance(v, str)}


def _meter(crawler: Crawler, config: Config, planner: Planner) -> Meter:
    def is_quiet() -> bool:
        clock = time.localtime()
        return bool(config["EGOR_QUIET_HOURS"].left(clock.tm_hour * 3600 + clock.tm_min * 60 + clock.tm_sec))

    meter = Meter(planner, config.limits, obeys_robots=config["ROBOTSTXT_OBEY"])
    meter.stalls["the end of the quiet hours"] = is_quiet
    meter.stalls["the last run's fetchers to let go"] = lambda: bool(
        not planner.takeover.is_done and planner.job.manifest.leases.sessions
    )
    crawler.signals.send_catch_log(METERED, meter=meter)
    return meter


def planner_carrier(crawler: Crawler, config: Config, planner: Planner, terms: FetcherSettings) -> Carrier:
    direct = DirectCarrier(planner, _meter(crawler, config, planner), stay=config["EGOR_STAY"])
    if config.uses_redis:
        from egor_scrapy.run.redis_planner import redis_hub  # the Redis libraries are slow to import

        return redis_hub(crawler, config, direct, terms, spider_arguments(crawler.spider))
    if config["EGOR_WORKERS"] == 1:
        return direct
    return WorkerPool(
        direct,
        config["DOWNLOAD_DELAY"],
        partial(relay.receive, crawler, from_child=True),
        count=config["EGOR_WORKERS"],
        module=worker.__name__,
        briefing=worker.briefing(crawler, spider_arguments(crawler.spider), terms),
    )
