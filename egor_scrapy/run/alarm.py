"""Wakes Scrapy's engine, which polls an idle scheduler only every 5 s."""

import asyncio
from math import inf

from scrapy.crawler import Crawler

from egor_scrapy.scrapy_internals import wake_engine


class EngineAlarm:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = inf
        self._is_awake = self._is_off = False

    def wake(self) -> None:
        if not (self._is_awake or self._is_off):
            self._is_awake = True
            wake_engine(self._crawler)

    def acknowledge(self) -> None:
        """The engine has looked, so the next `wake` counts."""
        self._is_awake = False

    def wake_at(self, at: float, now: float) -> None:
        if at < self._rings_at:
            if self._timer is not None:
                self._timer.cancel()
            # uvloop's timers count whole milliseconds, and would ring early over and over.
            self._timer = asyncio.get_running_loop().call_later(min(at - now + 0.0006, 60), self._ring)
            self._rings_at = at

    def _ring(self) -> None:
        self._rings_at = inf
        self.wake()

    def turn_off(self) -> None:
        self._is_off = True
        if self._timer is not None:
            self._timer.cancel()
