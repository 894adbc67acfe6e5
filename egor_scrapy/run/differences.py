"""Where a spider gets something other than it would from Scrapy alone, it is told, once in a crawl."""

import logging

from scrapy.crawler import Crawler

logger = logging.getLogger(__name__)


def warn_of_difference(crawler: Crawler, name: str, message: str) -> None:
    """`message` says what differs, why, and the way round it. Each case counts in `egor/differences/NAME`."""
    assert crawler.stats is not None
    key = f"egor/differences/{name}"
    if not crawler.stats.get_value(key):
        logger.warning("Unlike plain Scrapy: %s", message)
    crawler.stats.inc_value(key)
