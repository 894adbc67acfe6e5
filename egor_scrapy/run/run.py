"""One run of a crawl: the parts that Egor's Scrapy components share, and their start and stop.

It is an extension because Scrapy builds those first, and an error there ends the crawl cleanly.
"""

import asyncio
import logging
import resource
from collections.abc import Callable
from functools import partial
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from egor_scrapy.addon import Addon
from egor_scrapy.errors import BadInput, printable
from egor_scrapy.fetcher.fetcher import Fetcher, PolitenessSettings
from egor_scrapy.fetcher.outbox import Outbox
from egor_scrapy.fetcher.pacer import Pacing
from egor_scrapy.fetcher.proxies import Routes
from egor_scrapy.fetcher.reading import Reading
from egor_scrapy.fetcher.sitemaps import note_named
from egor_scrapy.job.protocol.carrier import FINISHED, Carrier
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.planner.planner import Planner
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run import relay
from egor_scrapy.run.carriers import planner_carrier
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.end_message import log_ending
from egor_scrapy.run.items import InPipelines
from egor_scrapy.run.saved_requests import CannotSave, save_request
from egor_scrapy.run.start import open_planner
from egor_scrapy.run.stats import VisitStats
from egor_scrapy.web.http.client import Client
from egor_scrapy.web.http.cookies import CookieJars
from egor_scrapy.web.http.dns import Resolver
from egor_scrapy.web.pages.links import PageReader
from egor_scrapy.web.pages.repeats import SamePages

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 3.0  # for requests under way when the crawl is stopped
_WATCH_SECONDS = 0.1


def run_of(crawler: Crawler) -> "Run":
    run = crawler.get_extension(Run)
    assert run is not None, "the add-on enables it"
    return run


def _client(crawler: Crawler, config: Config) -> Client:
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    bind = crawler.settings["DOWNLOAD_BIND_ADDRESS"]
    return Client(
        verify=config["DOWNLOAD_VERIFY_CERTIFICATES"],
        ca_file=config["EGOR_CA_FILE"] or None,
        bind_address=bind[0] if isinstance(bind, list | tuple) else bind,
        max_connections=max(min(max(500, 2 * config["CONCURRENT_REQUESTS"]), open_files * 3 // 4), 8),
    )


def _manners(crawler: Crawler, config: Config) -> PolitenessSettings:
    delay, per_host = config["DOWNLOAD_DELAY"], config["CONCURRENT_REQUESTS_PER_DOMAIN"]
    try:
        by_host = {
            host: (float(slot.get("delay", delay)), max(int(slot.get("concurrency", per_host)), 1))
            for host, slot in crawler.settings.getdict("DOWNLOAD_SLOTS").items()
        }
    except (ValueError, TypeError, AttributeError):
        raise BadInput(
            'DOWNLOAD_SLOTS cannot be used: give JSON such as {"example.org": {"delay": 5}}.'
        ) from None
    return PolitenessSettings(
        Pacing(delay, per_host, config["EGOR_ADDRESS_CONCURRENCY"], by_host),
        max_wait=config["EGOR_MAX_WAIT"],
        max_failures=config["EGOR_MAX_FAILURES"],
        put_off_seconds=config["EGOR_PUT_OFF_SECONDS"],
    )


class Run:
    def __init__(self, crawler: Crawler, config: Config) -> None:
        assert crawler.spider is not None
        self.crawler, self.config, self._spider = crawler, config, crawler.spider
        self.aborted = False  # requests under way were cut off, through no fault of their hosts
        self.client, self.cookies = _client(crawler, config), CookieJars()
        manners, guard = _manners(crawler, config), AddressGuard(config["EGOR_ALLOWED_NETWORKS"])
        routes = Routes(config["EGOR_PROXY"], use_environment=crawler.settings.getbool("HTTPPROXY_ENABLED"))
        self._resolver = Resolver(
            size=config["DNSCACHE_SIZE"],
            timeout=config["DNS_TIMEOUT"],
            nameservers=config["EGOR_NAMESERVERS"],
        )
        self.planner: Planner | None = None  # None in a fetcher that works for another process
        self.carrier, terms = self._connect()
        self.options, self.seed_logins = terms.options, terms.seed_logins
        self._wants_text = terms.wants_text
        self.form = UrlForm(self.options.drop_params)
        self.fetcher = Fetcher(
            manners, Outbox(self.carrier), resolver=self._resolver, guard=guard, routes=routes
        )
        if self.options.sitemaps:
            self.fetcher.on_rules = partial(note_named, form=self.form)
        self._stats = VisitStats()
        self.fetcher.on_visit = self._stats.count
        self.in_pipelines = InPipelines(crawler, self.fetcher)
        crawler.signals.connect(self._idle, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = crawler.get_addon(Addon)
        assert addon is not None, "the add-on enables this extension"
        addon.run = run = cls(crawler, addon.config)
        return run

    def _connect(self) -> tuple[Carrier, FetcherSettings]:
        crawler = self.crawler
        if remote := relay.remote_carrier(crawler):
            return remote, remote.settings
        self.planner, logins = open_planner(self.config, crawler.settings, self._spider)
        terms = FetcherSettings(
            self.planner.state.scope.options, logins, bool(crawler.settings.getdict("FEEDS"))
        )
        terms.wants_items |= any(map(crawler.settings.getint, relay.ITEM_LIMITS))
        terms.wants_text = self.config.order is not None and self.config.order.needs_text
        try:
            return planner_carrier(crawler, self.config, self.planner, terms), terms
        except BaseException:
            self.planner.job.close()
            raise

    def reading(self, *, obey: bool) -> Reading:
        reader = PageReader(
            self.form,
            agent=self.config["ROBOTSTXT_USER_AGENT"],
            requisites=self.options.types == "all",
            max_links=self.config["EGOR_MAX_LINKS"],
            obey=obey,
            feeds=self.options.sitemaps,
        )
        return Reading(
            reader,
            SamePages(self.options.max_same_pages),
            self.form if self._wants_text else None,
            sketches=self.options.skip_mirrors,
        )

    def save_request(self, request: Request) -> tuple[str, str] | None:
        try:
            return save_request(request, self._spider, self.form)
        except CannotSave as error:
            logger.error(
                "%s %s is refused, as it cannot be saved: %s",
                request.method,
                self.form.url(request.url) or printable(request.url[:200]),
                error,
            )
            self.crawler.stats.inc_value("egor/requests_not_saved")
            return None

    def start(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self.carrier.start(self.fetcher.take, self._carrier_changed)
        self._watcher = asyncio.ensure_future(self._watch())

    def _carrier_changed(self) -> None:
        if self.carrier.ended not in (None, FINISHED):
            self.fetcher.stop()
        self._wake()

    async def _watch(self) -> None:
        """Scrapy sends no signal when it begins to stop, and would wait out every download."""
        while self.crawler.crawling and not self.fetcher.stopped:
            await asyncio.sleep(_WATCH_SECONDS)
            self._stats.publish(self.crawler.stats)
        if self.planner is not None and not self.fetcher.stopped:
            logger.info("Stopping: requests under way get %g seconds. Ctrl-C stops at once.", _GRACE_SECONDS)
        self.fetcher.stop()
        self._wake()
        await asyncio.sleep(0 if self.carrier.fault else _GRACE_SECONDS)
        self.aborted = True
        while True:
            self.client.abort()
            await asyncio.sleep(_WATCH_SECONDS)

    def _idle(self) -> None:
        if self.fetcher.stopped:
            raise CloseSpider(self.carrier.ended or "shutdown")

    async def close(self, reason: str) -> None:
        self._watcher.cancel()
        self.fetcher.stop()
        self.in_pipelines.settle_strays()
        self.fetcher.outbox.flush()
        await self.client.close()
        await self._resolver.close()
        self._stats.publish(self.crawler.stats)
        await self.carrier.close(reason)
        if self.planner is not None and self.carrier.fault is None:
            log_ending(self.planner, reason)
        if self.crawler.engine.running:
            # After a signal that came before the engine ran, Scrapy would take it for stopped, and hang.
            self.crawler.crawling = True
