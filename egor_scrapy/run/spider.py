"""What a run needs to know of its spider."""

from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler

from egor_scrapy.run.config.config import check_arguments
from egor_scrapy.scrapy_internals import given_arguments


class JobSpider(Spider):
    """The base of EgorSpider, and of nothing else: a spider that follows links by the job's rules."""

    _arguments: dict[str, Any]  # for the copies of it in other fetchers

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        check_arguments((name for name in kwargs if not hasattr(cls, name)), others_allowed=not is_stock(cls))
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._arguments = kwargs
        return spider


def is_stock(spider_class: type[Spider]) -> bool:
    """Whether it is EgorSpider itself, which has no arguments and no start URLs of its own."""
    return JobSpider in spider_class.__bases__


def has_callbacks(spider_class: type[Spider]) -> bool:
    """Whether it may yield items and Requests of its own."""
    if not issubclass(spider_class, JobSpider) or spider_class.start is not Spider.start:
        return True
    return not is_stock(next(kind for kind in spider_class.__mro__ if "parse" in vars(kind)))


def spider_arguments(spider: Spider) -> dict[str, Any]:
    """Scrapy does not keep them, so call it as the crawl's components are built."""
    kept: dict[str, Any] | None = getattr(spider, "_arguments", None)
    return kept if kept is not None else given_arguments(spider.crawler)
