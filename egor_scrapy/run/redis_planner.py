"""Making a crawl the planner of fetchers that it meets over Redis."""

import logging
import secrets
import socket
from functools import partial

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.planner_thread import DirectCarrier
from egor_scrapy.cluster.redis.messages import Announcement, CrawlSpec
from egor_scrapy.cluster.redis.planner_side import RedisPlannerSide
from egor_scrapy.cluster.redis.start_urls import StartUrls
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run import relay
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.fetcher_settings import shared_settings
from egor_scrapy.run.config.table import ARGUMENTS
from egor_scrapy.run.redis_client import redis_client
from egor_scrapy.run.spider import is_stock, spider_arguments

logger = logging.getLogger(__name__)

_CONNECT_SECONDS = 5.0


def _spec(spider: Spider, settings: BaseSettings, fetcher_settings: FetcherSettings) -> CrawlSpec:
    """Egor's own arguments are left out: fetchers get the job's Options instead."""
    given = spider_arguments(spider)
    own = {name: value for name, value in given.items() if name not in ARGUMENTS and not name.startswith("_")}
    return CrawlSpec(fetcher_settings, spider.name, type(spider).__name__, own, shared_settings(settings))


def redis_planner_side(
    crawler: Crawler, config: Config, direct: DirectCarrier, dispatcher: Dispatcher, settings: FetcherSettings
) -> RedisPlannerSide:
    assert crawler.spider is not None
    if config["EGOR_WORKERS"] > 1:
        logger.warning(
            "EGOR_WORKERS is not used: a planner over Redis fetches nothing. Give it to the fetchers."
        )
    client = redis_client(crawler.settings, config["EGOR_CRAWL_NAME"], connect_seconds=_CONNECT_SECONDS)
    job = config.job.resolve()
    announcement = Announcement(
        epoch=secrets.token_hex(8),
        job=f"{socket.gethostname()}:{job} (inode {job.stat().st_ino})",
        lease=config["EGOR_LEASE_SECONDS"],
        spec=_spec(crawler.spider, crawler.settings, settings),
    )
    key = str(crawler.settings.get("REDIS_START_URLS_KEY") or client.key("start_urls"))
    start_urls = StartUrls(
        client,
        key.replace("%(name)s", client.name),
        job,
        UrlForm(settings.options.drop_params),
        is_last_source=is_stock(type(crawler.spider)),
    )
    receive = partial(relay.receive, crawler)
    return RedisPlannerSide(
        direct, dispatcher, receive, client=client, announcement=announcement, start_urls=start_urls
    )
