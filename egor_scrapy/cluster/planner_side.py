"""The carrier in a planner's process when its fetchers are elsewhere."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.planner_thread import DirectCarrier
from egor_scrapy.errors import EgorError
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.carrier import FAULT, GiveUp
from egor_scrapy.job.protocol.messages import Batch, Directions, Report
from egor_scrapy.job.protocol.rendering import Need, OnSupply, Supply


class PlannerSide(ABC):
    """Tasks go to the fetchers, so the crawl in this process gets none. It still sends what start() gives."""

    def __init__(
        self, direct: DirectCarrier, dispatcher: Dispatcher, on_results: Callable[[wire.Results], None]
    ) -> None:
        """`on_results` takes the fetchers' items and stats."""
        self._direct, self._on_results = direct, on_results
        self._dispatcher = dispatcher
        self._ended: str | None = None
        self._fault: EgorError | None = None
        self._closing = False

    @property
    def ended(self) -> str | None:
        return self._ended or self._direct.ended

    @property
    def fault(self) -> EgorError | None:
        return self._direct.fault or self._fault

    @property
    def directions(self) -> Directions | None:
        return self._direct.directions

    @property
    def backlog(self) -> int:
        return self._direct.backlog

    def send(self, reports: list[Report]) -> None:
        self._direct.send(reports)

    def ask(self, need: Need, on_supply: OnSupply) -> None:
        self._direct.ask(need, on_supply)

    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None:
        self._on_change = on_change
        self._direct.start(self._take_batch, self._planner_changed, give_up)

    @abstractmethod
    def _transmit(self, fetcher: str, work: wire.Work) -> None: ...

    @abstractmethod
    async def close(self, reason: str) -> None: ...

    def _planner_changed(self) -> None:
        self._on_change()

    def _take_batch(self, batch: Batch) -> None:
        self._dispatcher.add(batch)
        self._hand_out()

    def _hand_out(self) -> None:
        if not self._closing:
            for fetcher, batch in self._dispatcher.hand_out(time.monotonic()).items():
                self._transmit(fetcher, wire.Work(batch))

    def _take_results(self, fetcher: str, results: wire.Results) -> None:
        if results.items or results.stats:
            self._on_results(results)
        now, accept = time.monotonic(), self._dispatcher.accept
        self._dispatcher.note_start(fetcher, results.starting)
        if reports := [report for report in results.reports if accept(fetcher, report, now)]:
            self._direct.send(reports)
            self._hand_out()
        self._take_needs(fetcher, results.needs)

    def _take_needs(self, fetcher: str, needs: list[Need]) -> None:
        for need in needs:
            self.ask(need, partial(self._supply, fetcher))

    def _supply(self, fetcher: str, supply: Supply) -> None:
        self._transmit(fetcher, wire.Work(supplies=[supply]))

    def _end(self, why: str) -> None:
        self._ended = self._ended or why
        self._on_change()

    def _fail(self, fault: EgorError) -> None:
        self._fault = fault
        self._end(FAULT)
