"""The attributes of a spider that Scrapy reads as settings, and those that Egor reads as its arguments."""

from collections.abc import Collection
from types import SimpleNamespace
from typing import cast

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from egor_scrapy.run.spider import JobSpider

# These two yield to custom_settings and the command line. The others win over any setting.
_YIELDING = {"download_delay": "DOWNLOAD_DELAY", "max_concurrent_requests": "CONCURRENT_REQUESTS_PER_DOMAIN"}
_WINNING = {
    "download_maxsize": "DOWNLOAD_MAXSIZE",
    "download_timeout": "DOWNLOAD_TIMEOUT",
    "download_warnsize": "DOWNLOAD_WARNSIZE",
    "user_agent": "USER_AGENT",
    "http_user": "HTTPAUTH_USER",
    "http_pass": "HTTPAUTH_PASS",
    "http_auth_domain": "HTTPAUTH_DOMAIN",
}
AS_SETTINGS = _YIELDING | _WINNING
_SCRAPYS_LIMITS = ("DOWNLOAD_MAXSIZE", "DOWNLOAD_TIMEOUT")  # ours are for pages that nobody chose


def apply_attributes(spider: Spider, settings: BaseSettings) -> None:
    if not isinstance(spider, JobSpider):
        settings.setdict({name: getattr(default_settings, name) for name in _SCRAPYS_LIMITS}, "addon")
    for attribute, name in AS_SETTINGS.items():
        if (value := getattr(spider, attribute, None)) is not None:
            # Scrapy sets the first two itself, but after add-ons, and complains if they have its priority.
            priority = SETTINGS_PRIORITIES["spider"] - 1 if attribute in _YIELDING else settings.maxpriority()
            settings.set(name, value, priority)


def arguments_of(spider: Spider, given: Collection[str]) -> Spider:
    """In another project's spider, a name such as `depth` or `job` is Egor's only if it was `given`."""
    if isinstance(spider, JobSpider):
        return spider
    known = {"name": spider.name, "allowed_domains": getattr(spider, "allowed_domains", None)}
    return cast(
        Spider, SimpleNamespace(**known | {name: v for name, v in vars(spider).items() if name in given})
    )
