"""The direct carrier: the planner in a thread of this process, so that no merge or sync stalls a download."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from math import inf
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from egor_scrapy.errors import EgorError, as_fault
from egor_scrapy.job.protocol.carrier import FAULT, FINISHED, GiveUp
from egor_scrapy.job.protocol.messages import Batch, Directions, Report
from egor_scrapy.job.protocol.rendering import Need, OnSupply, Supply
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.progress import ProgressTracker
from egor_scrapy.planner.steering import Steerer

logger = logging.getLogger(__name__)

HIGH_BACKLOG = 32 * 2**20
_Result = TypeVar("_Result")


def _size(reports: list[Report]) -> int:
    return sum(len(report.records) for report in reports)


def _resolve(answer: asyncio.Future[Any], result: object) -> None:
    if not answer.done():
        answer.set_result(result)


class AgentLink(Protocol):
    """The way to other agents. It is used in the planner's thread."""

    def poll(self, wake: Callable[[], None]) -> float:
        """Call just after `next_batch`, and again within the seconds that it returns, or upon `wake`."""

    def close(self) -> None: ...


class DirectCarrier:
    def __init__(
        self,
        planner: Planner,
        tracker: ProgressTracker,
        steerer: Steerer,
        *,
        stay: bool = False,
        agent: AgentLink | None = None,
    ) -> None:
        """With `stay`, it waits for more seeds where it would have finished."""
        self.planner, self._stay, self._is_staying = planner, stay, False
        self._calls: set[asyncio.Future[Any]] = set()
        self.ended: str | None = None
        self.fault: EgorError | None = None
        self._queue: SimpleQueue[list[Report] | Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="egor-planner", daemon=True)
        # Each counter is written by one thread only.
        self._sent = self._taken = self._bytes_sent = self._bytes_taken = 0
        self._tracker, self._steerer, self._agent = tracker, steerer, agent
        self.directions: Directions | None = None

    @property
    def backlog(self) -> int:
        return self._bytes_sent - self._bytes_taken

    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None:
        self._loop, self._on_batch, self._on_change = asyncio.get_running_loop(), on_batch, on_change
        self._thread.start()

    def send(self, reports: list[Report]) -> None:
        self._sent += 1
        self._bytes_sent += _size(reports)
        if self.ended == FINISHED:
            self.ended = None
        self._queue.put(reports)

    def ask(self, need: Need, on_supply: OnSupply) -> None:
        def pass_back(supply: Supply) -> None:
            self._loop.call_soon_threadsafe(on_supply, supply)

        self._queue.put(partial(self.planner.ask, need, pass_back))

    async def call(self, function: Callable[[], _Result]) -> _Result:
        """Run a function in the planner's thread, after all that was sent. Raises the planner's fault."""
        answer: asyncio.Future[Any] = self._loop.create_future()
        self._calls.add(answer)
        self._queue.put(partial(self._answer, answer, function))
        try:
            if self.fault is None:
                result: _Result = await answer
            if self.fault is not None:
                raise self.fault
            return result
        finally:
            self._calls.remove(answer)

    def _answer(self, answer: asyncio.Future[Any], function: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(_resolve, answer, function())

    async def close(self, reason: str) -> None:
        self._queue.put(None)
        if self._thread.ident is None:
            self.planner.job.close()
        else:
            await asyncio.to_thread(self._thread.join)

    def _end(self, why: str | None, taken: int) -> None:
        for answer in self._calls if why == FAULT else ():
            _resolve(answer, None)
        if why != FINISHED or taken == self._sent:
            self.ended = why
            self._on_change()

    def _run(self) -> None:
        try:
            self._plan_until_closed()
            self.planner.close()
            if self._agent is not None:
                self._agent.close()
        except Exception as error:  # noqa: BLE001 - whatever it is, the crawl must stop and say so
            self.fault = as_fault(error, self.planner.job.path)
            self._loop.call_soon_threadsafe(self._end, FAULT, 0)
        finally:
            self._tracker.close()
            self.planner.job.close()

    def _plan_until_closed(self) -> None:
        planner, call_soon = self.planner, self._loop.call_soon_threadsafe
        announced: tuple[str | None, int] = None, 0
        self._publish()
        while True:
            now = time.monotonic()
            self._steerer.poll(now, self._publish)
            if not self._steerer.must_stop and (batch := planner.next_batch(now)):
                self._tracker.waits.handed_out(batch, now)
                call_soon(self._on_batch, batch)
            poll_in = self._agent.poll(self._wake) if self._agent else inf
            why = "shutdown" if self._steerer.must_stop else planner.cap_reached(now)
            why = why or (FINISHED if self._has_finished() else None)
            if (why or announced[0]) and announced != (announced := (why, self._taken)):
                call_soon(self._end, *announced)
            planner.maintain(now)
            self._tracker.tick(now)
            if not self._take_reports(min(0.1 if why else planner.wake_at - time.monotonic(), poll_in)):
                return

    def _wake(self) -> None:
        self._queue.put(lambda: None)

    def _publish(self) -> None:
        self._loop.call_soon_threadsafe(self._direct, self._steerer.directions)

    def _direct(self, directions: Directions) -> None:
        self.directions = directions
        self._on_change()

    def _has_finished(self) -> bool:
        was_staying, self._is_staying = self._is_staying, self._stay and self.planner.finished
        if self._is_staying and not was_staying:
            waiting = self.planner.outages.waiting(time.monotonic())
            logger.info("%s Staying for more seeds.", waiting or "Nothing is left to fetch.")
        return self.planner.finished and not self._stay

    def _take_reports(self, wait: float) -> bool:
        """Take all that has come. Returns whether to go on."""
        try:
            waiting = [self._queue.get(timeout=max(wait, 0))]
        except Empty:
            return True
        waiting += [self._queue.get() for _ in range(self._queue.qsize())]
        for reports in waiting:
            if reports is None:
                return False
            if callable(reports):
                reports()
                continue
            now, was_high = time.monotonic(), self.backlog > HIGH_BACKLOG
            for report in reports:
                self.planner.report(report, now)
                self._tracker.note(report.visit, now)
            self.planner.commit_if_due(now)
            self._taken += 1
            self._bytes_taken += _size(reports)
            if was_high:
                self._loop.call_soon_threadsafe(self._on_change)
        return True
