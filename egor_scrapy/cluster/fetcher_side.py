"""The carrier in a fetcher whose planner is another process."""

import asyncio
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

from egor_scrapy.cluster.pipe import Pipe
from egor_scrapy.errors import EgorError
from egor_scrapy.job.incoming import RecentLinks
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.carrier import GiveUp
from egor_scrapy.job.protocol.messages import Batch, Directions, Report
from egor_scrapy.job.protocol.rendering import Need, OnSupply, Supply
from egor_scrapy.job.store.visit import Kind

STOPPED = "stopped_by_planner"
_HEARTBEAT_SECONDS = 1.0


class Outbound(Protocol):
    """What goes to the planner along with the Reports. Each call returns what is new since the last."""

    def take_items(self) -> list[dict[str, Any] | bytes]: ...

    def take_stats(self) -> dict[str, float]: ...


class RemoteCarrier(ABC):
    def __init__(self, settings: wire.FetcherSettings, outbound: Outbound) -> None:
        self.settings = settings
        self.ended: str | None = None
        self.fault: EgorError | None = None
        self.directions: Directions | None = None
        self._outbound = outbound
        self._recent = RecentLinks()
        self._needs: dict[int, OnSupply] = {}

    @property
    @abstractmethod
    def backlog(self) -> int: ...

    @abstractmethod
    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None: ...

    @abstractmethod
    def _transmit(self, results: wire.Results) -> None: ...

    @abstractmethod
    async def close(self, reason: str) -> None: ...

    def may_send(self) -> bool:
        """Asked at the last moment before each request."""
        return True

    def send(self, reports: list[Report]) -> None:
        for report in reports:
            if report.visit.kind is Kind.PAGE:
                report.fresh = tuple(self._recent.fresh(report.visit.links, report.visit.depth + 1))
        self._transmit(wire.Results(reports, self._outbound.take_items()))

    def announce(self, url: str) -> Callable[[], bool]:
        """Say that a Task is about to start. Returns a test of whether all said so far has left."""
        self._transmit(wire.Results(starting=url))
        return self._test_of_sending()

    def _test_of_sending(self) -> Callable[[], bool]:
        return lambda: not self.backlog

    def ask(self, need: Need, on_supply: OnSupply) -> None:
        if need.request is not None:
            self._needs[need.id] = on_supply
        self._transmit(wire.Results(needs=[need]))

    def _take_supplies(self, supplies: list[Supply]) -> None:
        for supply in supplies:
            if on_supply := self._needs.pop(supply.id, None):
                on_supply(supply)

    def _heartbeat_results(self, *, closed: str = "") -> wire.Results:
        return wire.Results([], self._outbound.take_items(), self._outbound.take_stats(), closed)


class PipeCarrier(RemoteCarrier):
    def __init__(self, settings: wire.FetcherSettings, outbound: Outbound, end: socket.socket) -> None:
        super().__init__(settings, outbound)
        self._end = end
        self._is_open = False

    @property
    def backlog(self) -> int:
        return self._pipe.transport.get_write_buffer_size() if self._is_open else 0

    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None:
        self._on_batch, self._on_change = on_batch, on_change
        self._pipe = Pipe(self._receive, self._stop, on_change)
        self._heartbeats = asyncio.ensure_future(self._heartbeat())

    async def _heartbeat(self) -> None:
        await self._pipe.open(self._end)
        self._is_open = True
        while True:
            self._transmit(self._heartbeat_results())
            await asyncio.sleep(_HEARTBEAT_SECONDS)

    def _receive(self, message: memoryview) -> None:
        work = wire.decode_work(message)
        if work.directions:
            self.directions = work.directions
            self._on_change()
        if work.tasks:
            self._on_batch(work.tasks)
        self._take_supplies(work.supplies)
        if work.stop:
            self._stop()

    def _stop(self) -> None:
        self.ended, self._is_open = STOPPED, not self._pipe.closed.is_set()
        self._on_change()

    def _transmit(self, results: wire.Results) -> None:
        if self._is_open:
            self._pipe.send(wire.encode(results))

    async def close(self, reason: str) -> None:
        self._heartbeats.cancel()
        if self._is_open:
            self._transmit(self._heartbeat_results(closed=reason))
            self._pipe.transport.close()
            await self._pipe.closed.wait()
