"""The local carrier: fetchers in child processes, each on a socket of its own."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from egor_scrapy.cluster.pipe import Pipe
from egor_scrapy.cluster.planner_side import PlannerSide
from egor_scrapy.cluster.planner_thread import HIGH_BACKLOG, DirectCarrier
from egor_scrapy.errors import EgorError
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.messages import Batch, Report
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import Reason, State

logger = logging.getLogger(__name__)

_SILENT_SECONDS = 60  # a fetcher that has said nothing for so long is stuck
_STOP_SECONDS = 10.0
_FAILED_STARTS = 3
_DEATHS_OF_A_PAGE = 3


@dataclass(slots=True)
class _Worker:
    process: subprocess.Popen[bytes]
    pipe: Pipe
    joined: bool = False
    said_last: bool = False
    silent: int = 0  # seconds


class WorkerPool(PlannerSide):
    def __init__(
        self,
        direct: DirectCarrier,
        delay: float,
        on_results: Callable[[wire.Results], None],
        *,
        count: int,
        module: str,
        briefing: bytes,
    ) -> None:
        """A fetcher runs `module` with its socket's descriptor as argument, and `briefing` on its stdin."""
        super().__init__(direct, delay, on_results)
        self._count, self._module, self._briefing = count, module, briefing
        self._workers: dict[str, _Worker] = {}
        self._all_started = self._paused = False
        self._failed_starts = 0
        self._deaths: Counter[str] = Counter()  # by the URL that was being fetched

    def start(self, on_batch: Callable[[Batch], None], on_change: Callable[[], None]) -> None:
        super().start(on_batch, on_change)
        self._keepers = [asyncio.ensure_future(self._keep(str(n + 1))) for n in range(self._count)]

    async def _keep(self, name: str) -> None:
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
                    await asyncio.wait(
                        [closed := asyncio.ensure_future(worker.pipe.closed.wait())], timeout=1
                    )
                    closed.cancel()
            finally:
                await self._reap(name, worker)

    async def _spawn(self, name: str) -> _Worker:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", self._module, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the planner, which stops the fetchers in good order
            )
        pipe = Pipe(partial(self._receive, name))
        await pipe.open(ours)
        self._workers[name] = worker = _Worker(process, pipe)
        await asyncio.to_thread(self._brief, process)
        if self._closing:
            self._transmit(name, wire.Work(stop=True))
        return worker

    def _brief(self, process: subprocess.Popen[bytes]) -> None:
        """Its stdin then stays open: the fetcher exits when that ends, as it does however we die."""
        assert process.stdin is not None
        rest = memoryview(self._briefing)
        with suppress(BrokenPipeError):
            while rest:
                rest = rest[os.write(process.stdin.fileno(), rest) :]

    async def _reap(self, name: str, worker: _Worker) -> None:
        del self._workers[name]
        worker.pipe.transport.abort()
        if not worker.said_last:
            worker.process.kill()
        try:
            await asyncio.to_thread(worker.process.wait, _STOP_SECONDS)
        except subprocess.TimeoutExpired:
            worker.process.kill()
        worker.process.communicate()
        if self._closing or self._ended:
            return
        logger.warning("Fetcher %s (process %d) has died. Another takes its place.", name, worker.process.pid)
        if worker.joined:
            self._hand_over(name)
        else:
            self._failed_starts += 1
            if self._failed_starts >= _FAILED_STARTS * self._count:
                self._fail(EgorError("The fetcher processes cannot start; their errors are above."))

    def _hand_over(self, name: str) -> None:
        for task in self._dispatcher.leave(name, time.monotonic()):
            self._deaths[task.url] += 1
            if self._deaths[task.url] >= _DEATHS_OF_A_PAGE:  # one page must never end a crawl
                self._dispatcher.withdraw(task)
                detail = f"{_DEATHS_OF_A_PAGE} fetchers died while at it"
                self.send([Report(Visit(task.url, time.time(), State.FAILED, Reason.INTERNAL_ERROR, detail))])
        self._hand_out()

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
            worker.said_last = True
            self._end(results.closed)  # a spider that closes one fetcher means to close the crawl
        self._mind_backlog()

    def _hand_out(self) -> None:
        if self._all_started:  # or the first to start would get every host
            super()._hand_out()

    def _transmit(self, fetcher: str, work: wire.Work) -> None:
        if worker := self._workers.get(fetcher):  # if not, it is being reaped, and the work goes to another
            worker.pipe.send(wire.encode(work))

    def _planner_changed(self) -> None:
        self._mind_backlog()
        super()._planner_changed()

    def _mind_backlog(self) -> None:
        if (pause := self.backlog > HIGH_BACKLOG and self.fault is None) != self._paused:
            self._paused = pause
            for transport in (worker.pipe.transport for worker in self._workers.values()):
                if not transport.is_closing():
                    (transport.pause_reading if pause else transport.resume_reading)()

    async def close(self, reason: str) -> None:
        self._closing = True
        for name in self._workers:
            self._transmit(name, wire.Work(stop=True))
        await asyncio.wait(self._keepers, timeout=_STOP_SECONDS)
        for worker in self._workers.values():
            worker.process.kill()
        await asyncio.wait(self._keepers)
        await self._direct.close(reason)
