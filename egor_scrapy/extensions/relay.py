"""Items and stats on their way from a fetcher in another process to the planner's feeds and stats."""

from typing import Any
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler

from egor_scrapy.cluster.remote import RemoteCarrier
from egor_scrapy.cluster.wire import Results
from egor_scrapy.extensions.feeds import StrictFeedExporter

_REMOTE: WeakKeyDictionary[Crawler, RemoteCarrier] = WeakKeyDictionary()
_OF_ONE_PROCESS = ("memusage/", "log_count/DEBUG", "log_count/INFO")


def fetch_for(crawler: Crawler, carrier: RemoteCarrier) -> None:
    """Make a crawler, before it starts, a fetcher with no job of its own."""
    _REMOTE[crawler] = carrier


def remote_carrier(crawler: Crawler) -> RemoteCarrier | None:
    return _REMOTE.get(crawler)


class Sender:
    def __init__(self, crawler: Crawler, carrier: RemoteCarrier) -> None:
        self._stats, self._carrier = crawler.stats, carrier
        self._sent: dict[str, int] = {}
        carrier.take_stats = self._take_stats
        if carrier.terms.wants_items:
            crawler.signals.connect(self._item_scraped, signals.item_scraped)

    def _item_scraped(self, item: Any) -> None:
        self._carrier.items.append(ItemAdapter(item).asdict())

    def _take_stats(self) -> dict[str, int]:
        skipped = (
            (*_OF_ONE_PROCESS, "item_scraped_count") if self._carrier.terms.wants_items else _OF_ONE_PROCESS
        )
        counts = {
            name: value
            for name, value in self._stats.get_stats().items()
            if type(value) is int and not name.startswith(skipped)
        }
        added = {name: more for name, value in counts.items() if (more := value - self._sent.get(name, 0))}
        self._sent = counts
        return added


def receive(crawler: Crawler, results: Results) -> None:
    """The items have been through the fetcher's pipelines, so only their signal is left to send."""
    for item in results.items:
        crawler.signals.send_catch_log(signals.item_scraped, item=item, response=None, spider=crawler.spider)
    if results.items and (feeds := crawler.get_extension(StrictFeedExporter)):
        feeds.flush()
    for name, count in results.stats.items():
        crawler.stats.inc_value(name, count)
