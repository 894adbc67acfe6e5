"""Making a crawl a fetcher for a planner that it meets over Redis."""

import asyncio
import atexit
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.spiderloader import get_spider_loader

from egor_scrapy.cluster.redis.client import Link
from egor_scrapy.cluster.redis.discovery import Lookout
from egor_scrapy.cluster.redis.fetcher_side import NEW_RULES, RedisCarrier
from egor_scrapy.cluster.redis.messages import Rules
from egor_scrapy.errors import BadInput, printable
from egor_scrapy.job.protocol.carrier import FINISHED
from egor_scrapy.job.protocol.messages import Batch
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.options import Options
from egor_scrapy.run import relay
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.config.fetcher_settings import apply_shared_settings
from egor_scrapy.run.run import run_of
from egor_scrapy.run.start import interruptible
from egor_scrapy.spiders.egor import EgorSpider

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 0.02


_FIRST = "EGOR_FIRST_FETCHER"  # in the environment of the others
_STOP_SECONDS = 15.0
_LOOK_SECONDS = 1.0
_others: list[subprocess.Popen[bytes]] = []
_changing = threading.Lock()
_stopping = threading.Event()


def start_siblings(count: int) -> bool:
    """Returns whether this process is the first. One that is not starts none."""
    if _FIRST in os.environ:
        threading.Thread(target=_stop_with_first, daemon=True).start()
        return False
    if count:
        _others.extend(_start_one() for _ in range(count))
        threading.Thread(target=_replace_the_killed, daemon=True).start()
        atexit.register(stop_siblings)
    return True


def _start_one() -> subprocess.Popen[bytes]:
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {_FIRST: str(os.getpid())}
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, process_group=0)


def _replace_the_killed() -> None:
    """One that exits by itself has said why, and another would do the same."""
    while not _stopping.wait(_LOOK_SECONDS):
        with _changing:
            for at, process in enumerate(_others):
                if (code := process.poll() or 0) < 0 and not _stopping.is_set():
                    logger.warning(
                        "Fetcher process %d died of signal %d. Starting another.", process.pid, -code
                    )
                    process.communicate()
                    _others[at] = _start_one()


def _stop_with_first() -> None:
    """Its stdin ends when the first process does, however that happens."""
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def stop_siblings() -> None:
    with _changing:
        _stopping.set()
    for process in _others:
        assert process.stdin is not None
        process.stdin.close()
    for process in _others:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        process.kill()


class _LeasedCarrier(RedisCarrier):
    """Holds the run to its lease."""

    crawler: Crawler

    def start(self, on_batch: Callable[[Batch], None], on_change: Callable[[], None]) -> None:
        self._leased = run_of(self.crawler)
        self._leased.client.may_send = self._may_send

        def take(batch: Batch) -> None:
            self._leased.aborted = self._leased.fetcher.stopped
            on_batch(batch)

        super().start(take, on_change)

    def _may_send(self) -> bool:
        """Between sessions there are no Tasks, only requests that a component makes for itself."""
        if self._session is None or self.holds_lease():
            return True
        self._leased.aborted = True
        return False

    async def _let_go(self, grace: float) -> int:
        run, fetcher = self._leased, self._leased.fetcher
        run.aborted, cut_at, cut_off = True, time.monotonic() + grace, set()
        while True:
            fetcher.drop_tasks()
            if not fetcher.unsettled:
                break
            if time.monotonic() >= cut_at:
                turns = (turn for host in fetcher.pacer.hosts.values() for turn in host.turns)
                cut_off |= {turn for turn in turns if turn.on_wire and turn.kind is Kind.PAGE}
                run.client.abort()
            fetcher.wake()
            await asyncio.sleep(_DRAIN_SECONDS)
        if fetcher.robots is not None:
            fetcher.robots.forget_loads()
        fetcher.outbox.flush()
        return len(cut_off)

    async def close(self, reason: str) -> None:
        await super().close(reason)
        if reason == NEW_RULES:
            atexit.register(_start_again)


def _start_again() -> None:
    """Scrapy builds its components once, from settings that are frozen by then."""
    stop_siblings()
    logging.shutdown()
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _spider_class(crawler: Crawler, rules: Rules) -> type[Spider]:
    loader = get_spider_loader(crawler.settings)
    found = loader.load(rules.spider) if rules.spider in loader.list() else EgorSpider
    if (found.name, found.__name__) != (rules.spider, rules.spider_class):
        raise BadInput(
            f'The planner runs the spider "{printable(rules.spider)}" ({printable(rules.spider_class)}), '
            "which this project lacks. Run `scrapy crawl fetcher` in a copy of the planner's project."
        )
    return found


def join(crawler: Crawler, idle: Spider, arguments: dict[str, Any]) -> Spider:
    """Wait for a planner, and give a copy of its spider. Returns `idle` if there is nothing to wait for."""
    settings = crawler.settings
    config = Config(settings, idle, plans=False)
    if not config.uses_redis:
        raise BadInput("A fetcher meets its planner over Redis. Give --redis URL, or -s REDIS_URL=URL.")
    link = Link(settings, config["EGOR_CRAWL_NAME"])
    link.patience = None if config["EGOR_STAY"] else config["EGOR_LEASE_SECONDS"]
    lookout, ending = Lookout(link, stay=config["EGOR_STAY"]), FINISHED
    if not start_siblings(config["EGOR_WORKERS"] - 1):
        settings.set("EGOR_METRICS_PORT", 0, "cmdline")
    try:
        with interruptible(signal.SIGINT, signal.SIGTERM):
            notice = lookout.wait_for_planner()
    except KeyboardInterrupt:
        notice, ending = None, "shutdown"
    carrier = _LeasedCarrier(link, lookout, notice.rules if notice else Rules(FetcherSettings(Options())))
    carrier.crawler = crawler
    relay.fetch_for(crawler, carrier)
    settings.set("JOBDIR", None, "cmdline")
    if notice is None:
        carrier.ended = ending
        return idle
    spider_class = _spider_class(crawler, notice.rules)
    apply_shared_settings(notice.rules.settings, settings)
    spider_class.update_settings(settings)
    return spider_class.from_crawler(crawler, **notice.rules.arguments | arguments)
