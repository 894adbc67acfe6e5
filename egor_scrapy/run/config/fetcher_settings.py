"""The rules that a planner shares over Redis, and how a fetcher takes them up."""

import logging
import urllib.request
from typing import Any

from scrapy import Spider
from scrapy.settings import BaseSettings, Settings

from egor_scrapy.cluster.redis.messages import Rules
from egor_scrapy.job.protocol import wire
from egor_scrapy.run.config.config import is_given
from egor_scrapy.run.config.table import ARGUMENTS

logger = logging.getLogger(__name__)

# A fetcher takes no other setting from Redis: some name code to import, or a file to write.
SHARED = (
    *("CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN", "COOKIES_ENABLED", "DEFAULT_REQUEST_HEADERS"),
    *("DNSCACHE_SIZE", "DNS_TIMEOUT", "DOWNLOAD_DELAY", "DOWNLOAD_MAXSIZE", "DOWNLOAD_SLOTS"),
    *("DOWNLOAD_TIMEOUT", "DOWNLOAD_VERIFY_CERTIFICATES", "HTTPAUTH_DOMAIN", "HTTPAUTH_PASS"),
    *("HTTPAUTH_USER", "HTTPERROR_ALLOWED_CODES", "HTTPERROR_ALLOW_ALL", "RETRY_ENABLED", "RETRY_TIMES"),
    *("ROBOTSTXT_OBEY", "ROBOTSTXT_USER_AGENT", "USER_AGENT", "EGOR_ADDRESS_CONCURRENCY"),
    *("EGOR_ALLOWED_NETWORKS", "EGOR_CONTACT", "EGOR_MAX_FAILURES", "EGOR_MAX_LINKS", "EGOR_MAX_WAIT"),
    *("EGOR_NAMESERVERS", "EGOR_OBEY_META_ROBOTS", "EGOR_PROXY", "EGOR_PUT_OFF_SECONDS", "EGOR_QUIET_HOURS"),
)
_OWN_WINS = ("CONCURRENT_REQUESTS", "DNSCACHE_SIZE", "DNS_TIMEOUT", "EGOR_NAMESERVERS", "EGOR_PROXY")
_IDENTITY = ("EGOR_CONTACT", "USER_AGENT")  # a fetcher that has either of its own takes neither


def rules_of(
    spider: Spider, arguments: dict[str, Any], settings: BaseSettings, terms: wire.FetcherSettings
) -> Rules:
    """Egor's own arguments are left out: `terms` holds what they come to."""
    own = {name: v for name, v in arguments.items() if name not in ARGUMENTS and not name.startswith("_")}
    values = settings.copy_to_dict()
    return Rules(terms, spider.name, type(spider).__name__, own, {name: values.get(name) for name in SHARED})


def take_up(rules: Rules, settings: Settings) -> None:
    own = {name for name in _OWN_WINS if is_given(settings, name)}
    if any(is_given(settings, name) for name in _IDENTITY):
        own.update(_IDENTITY)
    proxies = urllib.request.getproxies_environment() if settings.getbool("HTTPPROXY_ENABLED") else {}
    if "http" in proxies or "https" in proxies:
        own.add("EGOR_PROXY")
    values = settings.copy_to_dict()
    for name in SHARED:
        if name in rules.settings and name not in own:
            if is_given(settings, name) and _text(values[name]) != _text(rules.settings[name]):
                logger.info("The planner's %s is used, not this fetcher's.", name)
            if name in settings:
                del settings[name]  # or a dictionary would be merged with the old one
            settings.set(name, rules.settings[name], "cmdline")


def _text(value: object) -> str:
    """A number is text on a command line."""
    return str(value).removesuffix(".0")
