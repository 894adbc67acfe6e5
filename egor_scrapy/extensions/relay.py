"""Items and stats on their way from a fetcher in another process to the planner's feeds and stats."""

import pickle
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import signals
from scrapy.crawler import Crawler

from egor_scrapy.cluster.remote import PipeCarrier, RemoteCarrier
from egor_scrapy.cluster.wire import Results
from egor_scrapy.extensions import packing
from egor_scrapy.extensions.feeds import StrictFeedExporter

_REMOTE: WeakKeyDictionary[Crawler, RemoteCarrier] = WeakKeyDictionary()
_OF_ONE_PROCESS = ("memusage/", "log_count/DEBUG", "log_count/INFO", "elapsed_time_seconds")
_RATES = ("items_per_minute", "responses_per_minute")
ITEM_LIMITS = ("CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_TIMEOUT_NO_ITEM")  # the planner keeps these


def fetch_for(crawler: Crawler, carrier: RemoteCarrier) -> None:
    """Make a crawler, before it starts, a fetcher with no job of its own."""
    _REMOTE[crawler] = carrier


def remote_carrier(crawler: Crawler) -> RemoteCarrier | None:
    return _REMOTE.get(crawler)


class Sender:
    def __init__(self, crawler: Crawler, carrier: RemoteCarrier) -> None:
        self._stats, self._carrier = crawler.stats, carrier
        self._sent: dict[str, float] = {}
        self._pack = packing.pickled if isinstance(carrier, PipeCarrier) else packing.plain
        carrier.take_stats = self._take_stats
        if carrier.terms.wants_items:
            crawler.signals.connect(self._item_scraped, signals.item_scraped)

    def _item_scraped(self, item: Any) -> None:
        self._carrier.items.append(self._pack(item))

    def _take_stats(self) -> dict[str, float]:
        skipped = (
            (*_OF_ONE_PROCESS, "item_scraped_count") if self._carrier.terms.wants_items else _OF_ONE_PROCESS
        )
        counts = {
            name: value
            for name, value in self._stats.get_stats().items()
            if type(value) in (int, float) and not name.startswith(skipped + _RATES)
        }
        added = {name: more for name, value in counts.items() if (more := value - self._sent.get(name, 0))}
        self._sent = counts
        return added


def receive(crawler: Crawler, results: Results, *, from_child: bool = False) -> None:
    """The items have been through the fetcher's pipelines, so only their signal is left to send."""
    for packed in results.items:
        if isinstance(packed, bytes) and not from_child:
            continue
        item = pickle.loads(packed) if isinstance(packed, bytes) else packed
        crawler.signals.send_catch_log(signals.item_scraped, item=item, response=None, spider=crawler.spider)
    if results.items and (feeds := crawler.get_extension(StrictFeedExporter)):
        feeds.flush()
    for name, count in results.stats.items():
        crawler.stats.inc_value(name, count)  # type: ignore[arg-type]  # it adds floats as well
