"""A spider's own items on their way to its pipelines and feeds.

A page is reported only after its items are through, so a crash may repeat an item but does not lose one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from egor_scrapy.extensions.feeds import StrictFeedExporter


@dataclass(slots=True)
class _Count:
    under_way: int = 0
    then: Callable[[], None] | None = None


class OwnItems:
    def __init__(self, crawler: Crawler) -> None:
        self._feeds = crawler.get_extension(StrictFeedExporter)
        self._counts: WeakKeyDictionary[Response, _Count] = WeakKeyDictionary()
        # Connected after the feeds' own handlers, and so called after them.
        for signal in (signals.item_scraped, signals.item_dropped, signals.item_error):
            crawler.signals.connect(self.leave, signal)

    def enter(self, response: Response) -> None:
        self._counts.setdefault(response, _Count()).under_way += 1

    def when_through(self, response: Response, then: Callable[[], None]) -> None:
        if (count := self._counts.get(response)) is None:
            then()
        else:
            count.then = then
            self._finish_if_through(response, count)

    def leave(self, response: Any) -> None:
        if isinstance(response, Response) and (count := self._counts.get(response)):
            count.under_way -= 1
            self._finish_if_through(response, count)

    def _finish_if_through(self, response: Response, count: _Count) -> None:
        if count.then is not None and count.under_way <= 0:
            del self._counts[response]
            if self._feeds:
                self._feeds.flush()
            count.then()
