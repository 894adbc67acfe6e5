"""Making an agent's fetcher share the limit for each address with the fetchers of all agents."""

from collections.abc import Callable

from scrapy.settings import BaseSettings

from egor_scrapy.cluster.redis.address_turns import RedisTurns
from egor_scrapy.errors import EgorError
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.redis_client import redis_client


def redis_turns(
    settings: BaseSettings,
    config: Config,
    on_ready: Callable[[], None],
    on_fault: Callable[[EgorError], None],
) -> RedisTurns:
    return RedisTurns(
        redis_client(settings, config["EGOR_CRAWL_NAME"], connect_seconds=None, quiet=True),
        connections=config["CONCURRENT_REQUESTS"],
        lease=config["EGOR_LEASE_SECONDS"],
        on_ready=on_ready,
        on_fault=on_fault,
        job=config.job,
    )
