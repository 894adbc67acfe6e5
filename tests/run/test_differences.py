from types import SimpleNamespace

from scrapy.settings import Settings
from scrapy.statscollectors import StatsCollector

from egor_scrapy.run.differences import warn_of_difference


def test_each_difference_is_named_once_and_counted_always(caplog):
    crawler = SimpleNamespace(settings=Settings())
    crawler.stats = StatsCollector(crawler)
    for name in "aab":
        warn_of_difference(crawler, name, f"100% {name}")
    assert caplog.messages == ["Unlike plain Scrapy: 100% a", "Unlike plain Scrapy: 100% b"]
    assert crawler.stats.get_stats() == {"egor/differences/a": 2, "egor/differences/b": 1}
