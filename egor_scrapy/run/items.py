"""Page items on their way through the pipelines. One that is dropped or lost there is settled too."""

import asyncio
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from egor_scrapy.errors import printable
from egor_scrapy.fetcher.fetcher import Fetcher
from egor_scrapy.fetcher.recorder import record
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.fetcher.visit import note_error
from egor_scrapy.items import PageItem
from egor_scrapy.rules.outcomes import Reason, State

_SWEEP_SECONDS = 0.2


class InPipelines:
    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        self._crawler, self._fetcher = crawler, fetcher
        self._sweep_due = False
        self._tickets: dict[PageItem, Ticket] = {}
        crawler.signals.connect(self._dropped, signals.item_dropped)
        crawler.signals.connect(self._failed, signals.item_error)

    def enter(self, item: PageItem, ticket: Ticket) -> None:
        self._tickets[item] = ticket
        self._sweep_later()

    def ticket(self, item: Any) -> Ticket | None:
        return self._tickets.get(item) if isinstance(item, PageItem) else None

    def settle(self, item: PageItem) -> None:
        self._fetcher.settle(self._tickets.pop(item))

    def _dropped(self, item: Any, exception: Exception) -> None:
        if ticket := self.ticket(item):
            visit = ticket.visit
            if visit.state is State.FETCHED and not ticket.records:  # its links are still followed
                visit.state, visit.reason = State.REFUSED, Reason.DROPPED
                visit.detail = printable(str(exception)[:300])
            self.settle(item)

    def _failed(self, item: Any, failure: Failure) -> None:
        if ticket := self.ticket(item):
            if not ticket.records:
                note_error(ticket.visit, failure.value or Exception())
            self.settle(item)

    def settle_strays(self) -> None:
        """Call when Scrapy is idle: a pipeline has put another item in the place of any that is left."""
        for item in list(self._tickets):
            self.finish(item)

    def finish(self, item: PageItem) -> None:
        """Do for an item what Egor's pipelines would."""
        if ticket := self.ticket(item):
            if not ticket.records:
                record(ticket)
            self.settle(item)

    def _sweep_later(self) -> None:
        if not self._sweep_due:
            self._sweep_due = True
            asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        """A busy crawl may never be idle, and until it is settled each stray holds its page in memory."""
        self._sweep_due = False
        if self._tickets and (slot := self._crawler.engine.scraper.slot):
            for item in [item for item, ticket in self._tickets.items() if ticket.request not in slot.active]:
                self.finish(item)
            if self._tickets:
                self._sweep_later()
