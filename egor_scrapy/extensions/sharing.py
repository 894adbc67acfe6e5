"""The rules that a planner shares over Redis, and how a fetcher takes them up."""

import logging
import urllib.request
from typing import Any

import msgspec
from scrapy import Spider
from scrapy.settings import BaseSettings, Settings

from egor_scrapy.cluster import wire
from egor_scrapy.cluster.redis.messages import Rules
from egor_scrapy.config.config import is_given
from egor_scrapy.config.table import ARGUMENTS, SETTINGS

logger = logging.getLogger(__name__)

# These concern one process or one machine, or only the planner reads them.
_NOT_SHARED = {
    *("CLOSESPIDER_TIMEOUT", "EGOR_CA_FILE", "EGOR_CRAWL_NAME", "EGOR_LEASE_SECONDS", "EGOR_MAX_BYTES"),
    *("EGOR_MAX_LAG", "EGOR_MAX_PAGES", "EGOR_METRICS_HOST", "EGOR_METRICS_PORT", "EGOR_ORDER"),
    *("EGOR_ROUND_SIZE", "EGOR_STAY", "EGOR_STREAM_SIZE", "EGOR_WORKERS", "REDIS_URL"),
}
_OF_SCRAPY = (
    *("DEFAULT_REQUEST_HEADERS", "DOWNLOAD_SLOTS", "HTTPAUTH_DOMAIN", "HTTPAUTH_PASS", "HTTPAUTH_USER"),
    *("HTTPERROR_ALLOWED_CODES", "HTTPERROR_ALLOW_ALL", "USER_AGENT"),
)
# A fetcher takes no other setting from Redis: some name a class to load, or a file to write.
_SHARED = [name for name in (*SETTINGS, *_OF_SCRAPY) if name not in _NOT_SHARED]
_OWN_WINS = {
    *("CONCURRENT_REQUESTS", "DNSCACHE_SIZE", "DNS_TIMEOUT", "EGOR_CONTACT", "EGOR_NAMESERVERS"),
    *("EGOR_PROXY", "USER_AGENT"),
}


def rules_of(spider: Spider, arguments: dict[str, Any], settings: BaseSettings, terms: wire.Terms) -> Rules:
    """Egor's own arguments are left out: `terms` holds what they come to."""
    own = {name: v for name, v in arguments.items() if name not in ARGUMENTS and not name.startswith("_")}
    values = settings.copy_to_dict()
    return Rules(terms, spider.name, type(spider).__name__, own, {name: values.get(name) for name in _SHARED})


def take_up(rules: Rules, settings: Settings) -> None:
    own = {name for name in _OWN_WINS if is_given(settings, name)}
    if "EGOR_CONTACT" in own:
        own.add("USER_AGENT")  # which is made from it
    if settings.getbool("HTTPPROXY_ENABLED") and {"http", "https"} & set(
        urllib.request.getproxies_environment()
    ):
        own.add("EGOR_PROXY")
    values = settings.copy_to_dict()
    for name in _SHARED:
        if name in rules.settings and name not in own:
            if is_given(settings, name) and _text(values[name]) != _text(rules.settings[name]):
                logger.info("The planner's %s is used, not this fetcher's.", name)
            if name in settings:
                del settings[name]  # or a dictionary would be merged with the old one
            settings.set(name, rules.settings[name], "cmdline")


def _text(value: object) -> str:
    text = str(msgspec.to_builtins(value, enc_hook=str))
    return text.removesuffix(".0")
