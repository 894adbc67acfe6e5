"""Keeps connections for reuse, and caps how many are open.

Invariant: every connection that is idle, busy or being made holds one of `size` slots.
No connection stays idle while a fetch waits for a slot.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence

from egor_scrapy.web.http.connection import Connection
from egor_scrapy.web.http.proxy import Proxy
from egor_scrapy.web.http.request import Origin

Route = tuple[Origin, Proxy | None]


class Pool:
    def __init__(self, size: int, idle_seconds: float) -> None:
        self._slots = asyncio.Semaphore(size)
        self._waiting = 0
        self._idle_seconds = idle_seconds
        self._idle: OrderedDict[Connection, tuple[Route, float]] = OrderedDict()  # oldest first, with expiry
        self._by_route: dict[Route, list[Connection]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def take(self, route: Route, addresses: Sequence[str]) -> Connection | None:
        """The newest idle connection on `route` whose peer is one of `addresses`."""
        for connection in reversed(self._by_route.get(route, ())):
            if connection.address in addresses:
                self._forget(connection)
                return connection
        return None

    async def reserve(self) -> None:
        """Wait for a slot for a new connection. Return it with `release` or `keep`."""
        self._waiting += 1
        try:
            if self._slots.locked() and self._idle:
                self._drop(next(iter(self._idle)))
                await asyncio.sleep(0)  # the loop closes the socket in its next turn
            await self._slots.acquire()
        finally:
            self._waiting -= 1

    def release(self) -> None:
        self._slots.release()

    def discard(self, connection: Connection) -> None:
        connection.close()
        self.release()

    def keep(self, route: Route, connection: Connection) -> None:
        if self._waiting or self._idle_seconds <= 0 or not connection.is_clean():
            self.discard(connection)
            return
        loop = asyncio.get_running_loop()
        self._idle[connection] = route, loop.time() + self._idle_seconds
        self._by_route.setdefault(route, []).append(connection)
        connection.on_unusable = self._drop
        if self._timer is None:
            self._timer = loop.call_later(self._idle_seconds, self._expire)

    def close_idle(self) -> None:
        for connection in list(self._idle):
            self._drop(connection)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _expire(self) -> None:
        loop = asyncio.get_running_loop()
        self._timer = None
        while self._idle:
            connection, (_, expiry) = next(iter(self._idle.items()))
            if expiry > loop.time():
                self._timer = loop.call_at(expiry + 0.01, self._expire)
                return
            self._drop(connection)

    def _drop(self, connection: Connection) -> None:
        self._forget(connection)
        self.discard(connection)

    def _forget(self, connection: Connection) -> None:
        connection.on_unusable = None
        route, _ = self._idle.pop(connection)
        siblings = self._by_route[route]
        siblings.remove(connection)
        if not siblings:
            del self._by_route[route]
