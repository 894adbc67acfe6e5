"""Scrapy's AutoThrottle, on the pacer's hosts. It can only lengthen the pause that politeness asks for."""

import logging
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.host_queue import HostQueue
from egor_scrapy.rules.politeness import throttled_delay
from egor_scrapy.run.saved_requests import TURN

logger = logging.getLogger(__name__)


class Throttle:
    def __init__(
        self, crawler: Crawler, *, start: float, most: float, concurrency: float, logs: bool
    ) -> None:
        self._crawler, self._start, self._most = crawler, start, most
        self._concurrency, self._logs = concurrency, logs

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        settings = crawler.settings
        concurrency = settings.getfloat("AUTOTHROTTLE_TARGET_CONCURRENCY")
        if not settings.getbool("AUTOTHROTTLE_ENABLED") or concurrency <= 0:
            raise NotConfigured
        throttle = cls(
            crawler,
            start=settings.getfloat("AUTOTHROTTLE_START_DELAY"),
            most=settings.getfloat("AUTOTHROTTLE_MAX_DELAY"),
            concurrency=concurrency,
            logs=settings.getbool("AUTOTHROTTLE_DEBUG"),
        )
        crawler.signals.connect(throttle.begin, signals.request_reached_downloader)
        crawler.signals.connect(throttle.adjust, signals.response_downloaded)
        return throttle

    def _host(self, request: Request) -> HostQueue:
        return run_of(self._crawler).fetcher.pacer.hosts[request.meta[TURN].host]

    def begin(self, request: Request) -> None:
        host = self._host(request)
        if host.least_delay is None:
            host.least_delay, host.delay = host.delay, max(host.delay, self._start)

    def adjust(self, request: Request, response: Response) -> None:
        host, latency = self._host(request), request.meta.get("download_latency")
        if latency is None or request.meta.get("autothrottle_dont_adjust_delay"):
            return
        delay = throttled_delay(host.delay, target=latency / self._concurrency, status=response.status)
        host.delay = max(min(delay, self._most), host.least_delay or 0.0)
        if self._logs:
            logger.info("%s: delay %d ms, latency %d ms", host.name, 1000 * host.delay, 1000 * latency)
