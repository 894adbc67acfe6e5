"""Scrapy's scheduler, backed by the job: it releases a request when its host is ready."""

import asyncio
import logging
import time
from math import inf
from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from egor_scrapy.cluster.planner_thread import HIGH_BACKLOG
from egor_scrapy.fetcher.ticket import TICKET, Ticket
from egor_scrapy.fetcher.visit import note_error
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.politeness import QuietHours
from egor_scrapy.run.run import Run, run_of
from egor_scrapy.run.saved_requests import load_request
from egor_scrapy.scrapy_internals import contain_panics

logger = logging.getLogger(__name__)


class Scheduler(BaseScheduler):
    def __init__(self, run: Run) -> None:
        self._run, self._fetcher, self._carrier = run, run.fetcher, run.carrier
        self._quiet_hours: QuietHours = run.config["EGOR_QUIET_HOURS"]
        self._is_quiet = False
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = inf
        self._woken = False
        self._wake_request = Request("data:,wake", dont_filter=True)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler))

    def open(self, spider: Spider) -> None:
        self._spider = spider
        contain_panics(self._run.crawler.engine.scraper)
        self._fetcher.wake = self._wake
        self._run.start(self._wake)

    def close(self, reason: str) -> Deferred[None]:
        if self._alarm is not None:
            self._alarm.cancel()
        self._woken = True  # for good
        return deferred_from_coro(self._run.close(reason))

    def _wake(self) -> None:
        """The engine polls an idle scheduler only every 5 s, but looks at once when it is given a request."""
        if not self._woken:
            self._woken = True
            self._run.crawler.engine.crawl(self._wake_request)

    def _ring(self) -> None:
        self._alarm_at = inf
        self._wake()

    def _set_alarm(self, at: float, now: float) -> None:
        if at < self._alarm_at:
            if self._alarm is not None:
                self._alarm.cancel()
            # uvloop's timers count whole milliseconds, and would ring early over and over.
            self._alarm = asyncio.get_running_loop().call_later(min(at - now + 0.0006, 60), self._ring)
            self._alarm_at = at

    def has_pending_requests(self) -> bool:
        """The engine asks this only when it has nothing else in hand."""
        self._run.in_pipelines.settle_strays()
        if self._fetcher.stopped:
            return False
        return bool(self._fetcher.unsettled or self._fetcher.outbox) or self._carrier.ended is None

    def enqueue_request(self, request: Request) -> bool:
        """For Requests that no page gave: those of start(), an errback or a signal handler."""
        if request is self._wake_request:
            return True
        if (saved := self._run.save_request(request)) is None:
            return False
        url, text = saved
        depth = request.meta.get("depth")
        visit = Visit("", time.time(), kind=Kind.START if depth is None else Kind.ASIDE, requested=False)
        visit.depth, visit.links, visit.requests = depth or 0, (url,), {url: text} if text else None
        self._fetcher.outbox.add(Report(visit), hurry=False)
        return True

    def next_request(self) -> Request | None:
        self._woken, now = False, time.monotonic()
        if self._carrier.backlog > HIGH_BACKLOG or (self._quiet_hours.spans and self._keeps_quiet(now)):
            return None
        while ticket := self._fetcher.next_ticket(now):
            try:
                ticket.request = self._request(ticket)
            except (ValueError, TypeError) as error:
                logger.error("The saved request for %s cannot be rebuilt: %s", ticket.url, error)
                note_error(ticket.visit, error)
                ticket.visit.requested = False
                self._fetcher.settle(ticket)
            else:
                return ticket.request
        self._set_alarm(self._fetcher.pacer.next_time if not self._fetcher.stopped else inf, now)
        return None

    def _request(self, ticket: Ticket) -> Request:
        meta = {TICKET: ticket, "depth": ticket.task.depth, "verbatim_url": True}
        if ticket.task.request:
            return load_request(ticket.task.request, self._spider, meta)
        return Request(ticket.url, meta=meta, dont_filter=True)

    def _keeps_quiet(self, now: float) -> bool:
        clock = time.localtime(wall := time.time())
        left = self._quiet_hours.left(clock.tm_hour * 3600 + clock.tm_min * 60 + clock.tm_sec + wall % 1)
        if left and not self._is_quiet:
            logger.info(
                "Quiet hours: nothing is fetched until %s",
                time.strftime("%H:%M", time.localtime(wall + left)),
            )
        if left:
            self._set_alarm(now + left, now)
        self._is_quiet = left > 0
        return self._is_quiet
