"""Items and stats on their way from a fetcher in another process to the planner's feeds and stats."""

import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter, is_item
from scrapy import signals
from scrapy.crawler import Crawler

from egor_scrapy.cluster.fetcher_side import RemoteCarrier
from egor_scrapy.job.protocol.wire import FetcherSettings, Results
from egor_scrapy.run.signals import FLUSH_FEEDS

_REMOTE: WeakKeyDictionary[Crawler, RemoteCarrier] = WeakKeyDictionary()
_OF_ONE_PROCESS = ("memusage/", "log_count/DEBUG", "log_count/INFO", "elapsed_time_seconds")
_RATES = ("items_per_minute", "responses_per_minute")
ITEM_LIMITS = ("CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_TIMEOUT_NO_ITEM")  # the planner keeps these

_DEEPEST = 50
_INTEGERS = range(-(2**63), 2**64)  # MessagePack's


def pickled(item: Any) -> bytes | dict[str, Any]:
    """Feeds choose items, columns and serializers by class. Only a process's own child may send a pickle."""
    with suppress(Exception):  # an item may hold anything, and its classes may raise anything
        return pickle.dumps(item)
    return plain(item)


def plain(item: Any, depth: int = 0) -> dict[str, Any]:
    """Data that can always be sent. The planner will not know the class, so its serializers apply here."""
    adapter, fields = ItemAdapter(item), {}
    for name, value in adapter.items():
        serializer = adapter.get_field_meta(name).get("serializer")
        fields[_text(name)] = _value(serializer(value) if serializer else value, depth + 1)
    return fields


def _value(value: Any, depth: int) -> Any:
    if isinstance(value, Enum):
        return _value(value.value, depth)
    if value is None or type(value) in (bool, bytes) or (type(value) is int and value in _INTEGERS):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, str) or depth > _DEEPEST:
        return _text(value)
    if is_item(value) or isinstance(value, Mapping):
        return plain(value if is_item(value) else dict(value), depth)
    if isinstance(value, list | tuple | set | frozenset):
        return [_value(each, depth + 1) for each in value]
    return _text(value.isoformat() if hasattr(value, "isoformat") else value)


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def fetch_for(crawler: Crawler, carrier: RemoteCarrier) -> None:
    """Make a crawler, before it starts, a fetcher with no job of its own."""
    _REMOTE[crawler] = carrier


def remote_carrier(crawler: Crawler) -> RemoteCarrier | None:
    return _REMOTE.get(crawler)


class OutboundItems:
    """Collects a fetcher's items and stats for its carrier."""

    def __init__(
        self, crawler: Crawler, settings: FetcherSettings, *, pack: Callable[[Any], bytes | dict[str, Any]]
    ) -> None:
        self._crawler, self._wants_items, self._pack = crawler, settings.wants_items, pack
        self._items: list[dict[str, Any] | bytes] = []
        self._sent: dict[str, float] = {}
        if self._wants_items:
            crawler.signals.connect(self._item_scraped, signals.item_scraped)

    def _item_scraped(self, item: Any) -> None:
        self._items.append(self._pack(item))

    def take_items(self) -> list[dict[str, Any] | bytes]:
        items, self._items = self._items, []
        return items

    def take_stats(self) -> dict[str, float]:
        skipped = (*_OF_ONE_PROCESS, "item_scraped_count") if self._wants_items else _OF_ONE_PROCESS
        counts = {
            name: value
            for name, value in self._crawler.stats.get_stats().items()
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
    if results.items:
        crawler.signals.send_catch_log(FLUSH_FEEDS)
    for name, count in results.stats.items():
        crawler.stats.inc_value(name, count)  # type: ignore[arg-type]  # it adds floats as well
