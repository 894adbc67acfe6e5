"""Hosts that wait for their names to be looked up. A task for each would take kilobytes."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from egor_scrapy.fetcher.host_queue import HostQueue


class LookupQueue:
    def __init__(self, look_up: Callable[[HostQueue], Awaitable[None]], at_once: int) -> None:
        self._look_up, self._at_once = look_up, at_once
        self._waiting: deque[HostQueue] = deque()
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, host: HostQueue) -> None:
        self._waiting.append(host)
        if len(self._tasks) < self._at_once:
            self._tasks.add(asyncio.create_task(self._work()))

    def cancel(self) -> None:
        self._waiting.clear()
        for task in self._tasks:
            task.cancel()

    async def _work(self) -> None:
        try:
            while self._waiting:
                await self._look_up(self._waiting.popleft())
        finally:
            self._tasks.discard(asyncio.current_task())  # at once, as `add` counts on those that are left
