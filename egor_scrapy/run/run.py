"""One run of a crawl: it makes a fetcher and its carrier, joins them, and starts and stops them.

Each of Scrapy's components takes the parts that it needs from here, once, as it is built.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from egor_scrapy.cluster.fetcher_side import RemoteCarrier
from egor_scrapy.cluster.planner_thread import DirectCarrier
from egor_scrapy.errors import EgorError, as_fault
from egor_scrapy.fetcher.fetcher import Fetcher
from egor_scrapy.fetcher.isolation import Isolation
from egor_scrapy.fetcher.issuer_route import issuer_route
from egor_scrapy.fetcher.outbox import Outbox
from egor_scrapy.fetcher.proxies import Proxies
from egor_scrapy.fetcher.shared_cookies import SharedCookies
from egor_scrapy.fetcher.sitemaps import note_named
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.carrier import FAULT, FINISHED, Carrier
from egor_scrapy.job.protocol.messages import Batch, Report
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.job.store.in_hand import InHandFile
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.planner.planner import Planner
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run import fetcher_parts, relay
from egor_scrapy.run.agent_lease import LeaseKeeper
from egor_scrapy.run.alarm import EngineAlarm
from egor_scrapy.run.carriers import planner_carrier
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.end_message import log_ending
from egor_scrapy.run.items import PageItems
from egor_scrapy.run.login import HOOK, LoginGate
from egor_scrapy.run.request_saver import RequestSaver
from egor_scrapy.run.start import open_planner
from egor_scrapy.run.stats import VisitStats
from egor_scrapy.run.steering import DirectionFollower
from egor_scrapy.scrapy_internals import add_late_middlewares, is_crawling, let_engine_stop

if TYPE_CHECKING:
    from egor_scrapy.fetcher.render import Renderer

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 3.0  # for requests under way when the crawl is stopped
_WATCH_SECONDS = 0.1
_DRAIN_SECONDS = 0.02


class Run:
    def __init__(self, crawler: Crawler, config: Config) -> None:
        assert crawler.spider is not None
        self._crawler, self._spider, self.config = crawler, crawler.spider, config
        settings, remote = crawler.settings, relay.remote_carrier(crawler)
        self._lease = LeaseKeeper(partial(self._give_up_tasks, but_rendered=True))
        self.may_send: Callable[[], bool] = remote.may_send if remote else lambda: True
        if config.is_agent:
            self.may_send = self._lease.may_send
        # What a bad setting can stop is made before the job is opened.
        self._resolver = fetcher_parts.make_resolver(config)
        guard = AddressGuard(config["EGOR_ALLOWED_NETWORKS"])
        proxies = Proxies(config["EGOR_PROXY"], use_environment=settings.getbool("HTTPPROXY_ENABLED"))
        route = partial(issuer_route, self._resolver, guard, proxies)
        self.client = fetcher_parts.make_client(config, settings, self.may_send, route)
        self.robots = fetcher_parts.make_robots_gate(config)
        politeness = fetcher_parts.politeness_settings(config)
        self._turns = None
        if config.is_agent:
            from egor_scrapy.run.address_turns import redis_turns  # the Redis libraries are slow to import

            self._turns = redis_turns(settings, config, self.on_ready, self._stop_for)
        self.planner: Planner | None = None  # None in a fetcher that works for another process
        self.carrier: Carrier
        if remote:
            self.carrier, job = remote, remote.settings
            self._isolation = Isolation(announce=partial(self._announce, remote))
        else:
            self.carrier, job, self._isolation = self._open_job()
        self.options, self.form = job.options, UrlForm(job.options.drop_params)
        self.fetcher = Fetcher(
            replace(politeness, pacing=replace(politeness.pacing, sites=job.options.sites)),
            self,
            robots=self.robots,
            resolver=self._resolver,
            guard=guard,
            proxies=proxies,
            isolation=self._isolation,
            hands_back=config.is_agent,
            shared=self._turns.turns if self._turns else None,
        )
        self._cookies = SharedCookies() if job.options.shares_cookies else None
        self.queries = fetcher_parts.make_query_builder(config, settings, job, self._cookies)
        self.parser = fetcher_parts.make_parser(job)
        self.outbox, self.alarm = Outbox(self.carrier), EngineAlarm(crawler)
        self.page_items = PageItems(crawler, self.fetcher)
        self.saver = RequestSaver(crawler, self.form, job.options)
        hook = getattr(self._spider, HOOK, None)
        self._login = LoginGate(hook, self.fetcher, self._stop_for) if hook else None
        self._stats = VisitStats()
        self._own_fault: EgorError | None = None
        self.renderer: Renderer | None = None
        self._fetches = bool(remote) or isinstance(self.carrier, DirectCarrier)
        if job.options.renders and self._fetches:
            self._make_renderer()
        self._follower = DirectionFollower(
            self.fetcher,
            self.queries.identity,
            agent=settings["USER_AGENT"] or "",
            contact=config["EGOR_CONTACT"],
            start_browser=self._start_browser,
        )
        crawler.signals.connect(self._idle, signals.spider_idle)

    def _make_renderer(self) -> None:
        from egor_scrapy.run.rendering import make_renderer

        self.renderer = make_renderer(
            self.config, self._crawler.settings, self.options, self.carrier, self.queries, self._stop_for
        )

    def _start_browser(self) -> None:
        """For a crawl that began without one, and so without the middleware."""
        if self.renderer is None and self._fetches:
            try:
                self._make_renderer()
                add_late_middlewares(self._crawler, lambda kind: hasattr(kind, "needs_browser"))
            except EgorError as fault:
                self._stop_for(fault)

    def _open_job(self) -> tuple[Carrier, FetcherSettings, Isolation]:
        settings, order = self._crawler.settings, self.config.order
        self.planner, logins = open_planner(self.config, settings, self._spider)
        job = FetcherSettings(
            self.planner.state.scope.options,
            logins,
            wants_items=bool(settings.getdict("FEEDS")) or any(map(settings.getint, relay.ITEM_LIMITS)),
            wants_text=order is not None and order.needs_text,
        )
        in_hand = None
        try:
            in_hand = InHandFile(self.planner.job.path)
            carrier = planner_carrier(self._crawler, self.config, self.planner, job)
        except BaseException as error:
            if in_hand is not None:
                in_hand.close()
            self.planner.job.close()
            if isinstance(error, OSError):
                raise as_fault(error, self.planner.job.path) from None
            raise
        return carrier, job, Isolation(file=in_hand)

    @property
    def fault(self) -> EgorError | None:
        return self.carrier.fault or self._own_fault

    def _stop_for(self, fault: EgorError) -> None:
        self._own_fault = fault
        self.fetcher.stop()

    def _abort_downloads(self) -> None:
        self.client.abort()
        if self.renderer is not None:
            self.renderer.abort()

    def _announce(self, remote: RemoteCarrier, url: str) -> Callable[[], bool]:
        self.outbox.flush()
        return remote.announce(url)

    def on_ready(self) -> None:
        self.alarm.wake()

    def on_rules(self, ticket: Ticket, rules: Robots | None) -> None:
        if self.options.sitemaps:
            note_named(ticket, rules, self.form)

    def on_report(self, report: Report, *, hurry: bool) -> None:
        if not report.recalled:
            self._stats.count(report.visit)
        if self._cookies is not None:
            report.cookies = self._cookies.take_changes()
        self.outbox.add(report, hurry=hurry)

    def _take(self, batch: Batch) -> None:
        if self._cookies is not None:
            self._cookies.take_from(batch)
        (self._login or self.fetcher).take(batch)

    def start(self) -> None:
        self.carrier.start(self._take, self._carrier_changed, self._give_up_tasks)
        if self._turns is not None:
            self._turns.start()
        self._watcher = asyncio.ensure_future(self._watch())

    def _carrier_changed(self) -> None:
        self._follower.follow(directions := self.carrier.directions)
        if directions is not None and directions.lease_until is not None:
            self._lease.renew(directions.lease_until)
        if self.carrier.ended not in (None, FINISHED):
            self.fetcher.stop()
        self.alarm.wake()

    async def _give_up_tasks(self, grace: float, *, but_rendered: bool = False) -> int:
        """A page in the browser has its reply, and asks the planner for all else."""
        fetcher, cut_at, cut_off = self.fetcher, time.monotonic() + grace, set()
        if self._login is not None:
            self._login.drop_tasks()
        while True:
            fetcher.drop_tasks()
            if fetcher.unsettled <= (self.renderer.busy if but_rendered and self.renderer else 0):
                break
            if time.monotonic() >= cut_at:
                turns = (turn for host in fetcher.pacer.hosts.values() for turn in host.turns)
                cut_off |= {turn for turn in turns if turn.on_wire and turn.kind is Kind.PAGE}
                (self.client.abort if but_rendered else self._abort_downloads)()
            self.alarm.wake()
            await asyncio.sleep(_DRAIN_SECONDS)
        self.outbox.flush()
        return len(cut_off)

    async def _watch(self) -> None:
        """Scrapy sends no signal when it begins to stop, and would wait out every download."""
        while is_crawling(self._crawler) and not self.fetcher.stopped:
            await asyncio.sleep(_WATCH_SECONDS)
            self._stats.publish(self._crawler.stats)
        if self.planner is not None and not self.fetcher.stopped:
            logger.info("Stopping: requests under way get %g seconds. Ctrl-C stops at once.", _GRACE_SECONDS)
        self.fetcher.stop()
        self.alarm.wake()
        await asyncio.sleep(0 if self.fault else _GRACE_SECONDS)
        while True:
            self._abort_downloads()
            await asyncio.sleep(_WATCH_SECONDS)

    def _idle(self) -> None:
        if self.fetcher.stopped:
            raise CloseSpider(FAULT if self.fault else self.carrier.ended or "shutdown")

    async def close(self, reason: str) -> None:
        self._watcher.cancel()
        self.fetcher.stop()
        self.outbox.flush()
        self._isolation.close()
        self.parser.close()
        await self.client.close()
        await self._resolver.close()
        if self._turns is not None:
            await self._turns.close()
        if self.renderer is not None:
            self.renderer.close()
        self._stats.publish(self._crawler.stats)
        await self.carrier.close(reason)
        if self.planner is not None and self.fault is None:
            log_ending(self.planner, reason)
        let_engine_stop(self._crawler)
