"""Making a crawl the planner of fetchers that it meets over Redis."""

import logging
import secrets
import socket
from functools import partial
from typing import Any

from scrapy.crawler import Crawler

from egor_scrapy.cluster.planner_thread import DirectCarrier
from egor_scrapy.cluster.redis.client import Link
from egor_scrapy.cluster.redis.messages import Notice, Rules
from egor_scrapy.cluster.redis.planner_side import RedisPlannerSide
from egor_scrapy.cluster.redis.start_urls import StartUrls
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run import relay
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.fetcher_settings import shared_settings
from egor_scrapy.run.config.table import ARGUMENTS
from egor_scrapy.spiders.egor import EgorSpider

logger = logging.getLogger(__name__)


def redis_hub(
    crawler: Crawler, config: Config, direct: DirectCarrier, terms: FetcherSettings, arguments: dict[str, Any]
) -> RedisPlannerSide:
    assert crawler.spider is not None
    if config["EGOR_WORKERS"] > 1:
        logger.warning(
            "EGOR_WORKERS is not used: a planner over Redis fetches nothing. Give it to the fetchers."
        )
    link, job = Link(crawler.settings, config["EGOR_CRAWL_NAME"]), config.job.resolve()
    # Egor's own arguments are left out: fetchers get the job's Options instead.
    own = {name: v for name, v in arguments.items() if name not in ARGUMENTS and not name.startswith("_")}
    spider = crawler.spider
    notice = Notice(
        epoch=secrets.token_hex(8),
        job=f"{socket.gethostname()}:{job} (inode {job.stat().st_ino})",
        lease=config["EGOR_LEASE_SECONDS"],
        rules=Rules(terms, spider.name, type(spider).__name__, own, shared_settings(crawler.settings)),
    )
    key = str(crawler.settings.get("REDIS_START_URLS_KEY") or link.key("start_urls"))
    start_urls = StartUrls(
        link,
        key.replace("%(name)s", link.name),
        job,
        UrlForm(terms.options.drop_params),
        is_last_source=type(crawler.spider) is EgorSpider,
    )
    receive = partial(relay.receive, crawler)
    return RedisPlannerSide(
        direct, config["DOWNLOAD_DELAY"], receive, link=link, notice=notice, start_urls=start_urls
    )
