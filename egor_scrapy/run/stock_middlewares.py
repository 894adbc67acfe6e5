"""Scrapy's own middlewares, which the add-on has turned off, for where Egor calls them by hand."""

from typing import TYPE_CHECKING, TypeVar

from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.exceptions import NotConfigured

from egor_scrapy.run.config.components import is_left_on
from egor_scrapy.run.spider import JobSpider
from egor_scrapy.scrapy_internals import without_signals

if TYPE_CHECKING:
    from scrapy.downloadermiddlewares.redirect import BaseRedirectMiddleware
    from scrapy.downloadermiddlewares.retry import RetryMiddleware

Stock = TypeVar("Stock", bound="BaseRedirectMiddleware | RetryMiddleware")


def stock_middleware(crawler: Crawler, kind: type[Stock]) -> Stock | None:
    """None if it would not have run."""
    try:
        middleware = kind(crawler.settings)
    except NotConfigured:
        return None
    return without_signals(middleware, crawler) if is_left_on(crawler.settings, kind) else None


def offsite_middleware(crawler: Crawler) -> OffsiteMiddleware | None:
    """None if it would not have run, and for Egor's own spider, which keeps to the job's scope."""
    if isinstance(crawler.spider, JobSpider) or not is_left_on(crawler.settings, OffsiteMiddleware):
        return None
    return without_signals(OffsiteMiddleware(crawler.stats), crawler)
