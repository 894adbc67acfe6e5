"""The local carrier: fetchers in child processes, each on a socket of its own."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from egor_scrapy import children
from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.pipe import Pipe
from egor_scrapy.cluster.planner_side import PlannerSide
from egor_scrapy.cluster.planner_thread import HIGH_BACKLOG, DirectCarrier
from egor_scrapy.errors import EgorError
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.carrier import FAULT, GiveUp
from egor_scrapy.job.protocol.messages import Batch, Directions

logger = logging.getLogger(__name__)

_SILENT_SECONDS = 60  # a fetcher that has sent nothing for so long is stuck
_STOP_SECONDS = 10.0
_FAILED_STARTS = 3


@dataclass(slots=True)
class _FetcherWorker:
    process: children.Child
    pipe: Pipe
    joined: bool = False
    sent_last: bool = False
    silent: int = 0  # seconds
    directions: Directions | None = None  # the last that it was sent


class WorkerPool(PlannerSide):
    def __init__(
        self,
        direct: DirectCarrier,
        dispatcher: Dispatcher,
        on_results: Callable[[wire.Results], None],
        *,
        count: int,
        module: str,
        spec: bytes,
    ) -> None:
        """A fetcher runs `module`, and `spec` is the first message that it gets."""
        super().__init__(direct, dispatcher, on_results)
        self._count, self._module, self._spec = count, module, spec
        self._workers: dict[str, _FetcherWorker] = {}
        self._all_started = self._paused = False
        self._failed_starts = 0

    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None:
        super().start(on_batch, on_change, give_up)
        self._supervisors = [asyncio.ensure_future(self._supervise(str(n + 1))) for n in range(self._count)]

    async def _supervise(self, name: str) -> None:
        """Keep one fetcher running to the end."""
        while not (self._closing or self._ended):
            try:
                worker = await self._spawn(name)
            except OSError as error:
                self._fail(EgorError(f"Cannot start a fetcher process: {error}. Try fewer --workers."))
                return
            try:
                while not worker.pipe.closed.is_set() and worker.silent < _SILENT_SECONDS:
                    worker.silent += not self._paused
                    with suppress(TimeoutError):
                        await asyncio.wait_for(worker.pipe.closed.wait(), 1)
            finally:
                await self._reap(name, worker)

    async def _spawn(self, name: str) -> _FetcherWorker:
        command, env = children.python_command(self._module), children.python_environment()
        process = children.Child(command, channel=[children.CHANNEL], env=env)
        pipe = Pipe(partial(self._receive, name))
        await pipe.open(socket.socket(fileno=process.channel.detach()))
        self._workers[name] = worker = _FetcherWorker(process, pipe)
        pipe.send(self._spec)
        if self._closing:
            self._transmit(name, wire.Work(stop=True))
        return worker

    async def _reap(self, name: str, worker: _FetcherWorker) -> None:
        del self._workers[name]
        worker.pipe.transport.abort()
        await asyncio.to_thread(worker.process.stop, _STOP_SECONDS if worker.sent_last else 0)
        if self._closing or self._ended:
            return
        logger.warning("Fetcher %s (process %d) has died. Another takes its place.", name, worker.process.pid)
        if worker.joined:
            self._dispatcher.leave(name, time.monotonic(), died=True)
            self._hand_out()
        else:
            self._failed_starts += 1
            if self._failed_starts >= _FAILED_STARTS * self._count:
                self._fail(EgorError("The fetcher processes cannot start; their errors are above."))

    def _receive(self, name: str, message: memoryview) -> None:
        worker, results = self._workers[name], wire.decode_results(message)
        worker.silent = 0
        if not worker.joined:
            worker.joined, self._failed_starts = True, 0
            self._dispatcher.join(name)
            self._all_started |= sum(each.joined for each in self._workers.values()) == self._count
            self._hand_out()
        self._take_results(name, results)
        if results.closed:
            worker.sent_last = True
            if results.closed == FAULT:
                self._fail(EgorError(f"Fetcher {name} cannot go on, for the reason that it gives."))
            self._end(results.closed)  # a spider that closes one fetcher means to close the crawl
        self._apply_backpressure()

    def _hand_out(self) -> None:
        if self._all_started:  # or the first to start would get every host
            super()._hand_out()

    def _transmit(self, fetcher: str, work: wire.Work) -> None:
        if worker := self._workers.get(fetcher):  # if not, it is being reaped, and the work goes to another
            if worker.directions != self.directions:
                work.directions = worker.directions = self.directions
            worker.pipe.send(wire.encode(work))

    def _planner_changed(self) -> None:
        for name, worker in self._workers.items():
            if worker.joined and worker.directions != self.directions:
                self._transmit(name, wire.Work())
        self._apply_backpressure()
        super()._planner_changed()

    def _apply_backpressure(self) -> None:
        if (pause := self.backlog > HIGH_BACKLOG and self.fault is None) != self._paused:
            self._paused = pause
            for transport in (worker.pipe.transport for worker in self._workers.values()):
                if not transport.is_closing():
                    (transport.pause_reading if pause else transport.resume_reading)()

    async def close(self, reason: str) -> None:
        self._closing = True
        for name in self._workers:
            self._transmit(name, wire.Work(stop=True))
        await asyncio.wait(self._supervisors, timeout=_STOP_SECONDS)
        for worker in self._workers.values():
            worker.process.kill()
        await asyncio.wait(self._supervisors)
        await self._direct.close(reason)
