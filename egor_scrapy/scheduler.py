"""Scrapy's scheduler, backed by the job: it releases a request when its host is ready."""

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
from egor_scrapy.extensions.local import LocalRequests, is_local
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.fetcher.visit import note_error
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.middlewares.output import OutputMiddleware
from egor_scrapy.rules.keys import is_unsaved_key
from egor_scrapy.rules.politeness import QuietHours
from egor_scrapy.run.differences import warn_of_difference
from egor_scrapy.run.run import Run
from egor_scrapy.run.saved_requests import OUR_VERBATIM, SOURCE, TICKET
from egor_scrapy.scrapy_internals import QuickSignals, RequestTasks, contain_panics

logger = logging.getLogger(__name__)


class Scheduler(BaseScheduler):
    def __init__(self, run: Run, local: LocalRequests | None) -> None:
        """The scheduler's life is the run's: it starts the run, and closes it."""
        self._run, self._fetcher, self._carrier = run, run.fetcher, run.carrier
        self._alarm, self._outbox, self._saver = run.alarm, run.outbox, run.saver
        self._quiet_hours: QuietHours = run.config["EGOR_QUIET_HOURS"]
        self._is_quiet = False
        self._local = local

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler), crawler.get_extension(LocalRequests))

    def open(self, spider: Spider) -> None:
        self._spider = spider
        output = spider.crawler.get_spider_middleware(OutputMiddleware)
        assert output is not None, "the add-on refuses a crawl without it"
        RequestTasks(spider.crawler, output.take_interim).install()
        QuickSignals(spider.crawler).install()
        contain_panics(spider.crawler)
        self._run.start()

    def close(self, reason: str) -> Deferred[None]:
        self._alarm.turn_off()
        return deferred_from_coro(self._run.close(reason))

    def has_pending_requests(self) -> bool:
        if self._fetcher.stopped:
            return False
        is_reading = self._local and self._local.waiting
        return bool(self._fetcher.unsettled or self._outbox or is_reading) or self._carrier.ended is None

    def enqueue_request(self, request: Request) -> bool:
        """For Requests that no page gave: those of start(), an errback, a local reply or a signal handler."""
        if self._local and is_local(request):
            return self._local.add(request)
        if (saved := self._saver.save(request)) is None:
            return False
        url, text = saved
        depth = request.meta.get("depth")
        kind = Kind.START if depth is None else Kind.ASIDE
        if depth is not None and SOURCE in request.meta and self._local and self._local.is_seed(request):
            kind, depth = Kind.START, depth + 1
        visit = Visit("", time.time(), kind=kind, requested=False)
        visit.depth, visit.links, visit.requests = depth or 0, (url,), {url: text} if text else None
        self._outbox.add(Report(visit), hurry=False)
        return True

    def next_request(self) -> Request | None:
        self._alarm.acknowledge()
        if self._carrier.backlog > HIGH_BACKLOG or (self._quiet_hours.spans and self._keeps_quiet()):
            return None
        if self._local and self._local.waiting and not self._fetcher.stopped:
            return self._local.waiting.popleft()
        while ticket := self._fetcher.next_ticket():
            try:
                request = ticket.request = self._request(ticket)
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                self._say_not_rebuilt(ticket, error)
                note_error(ticket.visit, error)
                ticket.visit.requested = False
                self._fetcher.settle(ticket)
            else:
                return request
        self._alarm.wake_at(inf if self._fetcher.stopped else self._fetcher.pacer.next_time, time.monotonic())
        return None

    def _say_not_rebuilt(self, ticket: Ticket, error: Exception) -> None:
        if not is_unsaved_key(ticket.task.url):
            logger.error("The saved request for %s cannot be rebuilt: %s", ticket.url, error)
            return
        warn_of_difference(
            self._spider.crawler,
            "unsaved_elsewhere",
            f"the Request for {ticket.url} cannot be sent: {error}. Its page is asked for once more, and "
            "then it waits for a later run. To be sure of such Requests, leave out --workers and Redis.",
        )

    def _request(self, ticket: Ticket) -> Request:
        meta = {TICKET: ticket, "depth": ticket.task.depth, "verbatim_url": OUR_VERBATIM}
        if ticket.task.request:
            return self._saver.load(ticket.task, meta)
        if file := ticket.task.file:
            return Request(
                ticket.url,
                method=file.method,
                headers=file.headers,
                body=file.body,
                meta=meta,
                dont_filter=True,
            )
        return Request(ticket.url, meta=meta, dont_filter=True)

    def _keeps_quiet(self) -> bool:
        clock, now = time.localtime(wall := time.time()), time.monotonic()
        left = self._quiet_hours.left(clock.tm_hour * 3600 + clock.tm_min * 60 + clock.tm_sec + wall % 1)
        if left and not self._is_quiet:
            logger.info(
                "Quiet hours: nothing is fetched until %s",
                time.strftime("%H:%M", time.localtime(wall + left)),
            )
        if left:
            self._alarm.wake_at(now + left, now)
        self._is_quiet = left > 0
        return self._is_quiet
