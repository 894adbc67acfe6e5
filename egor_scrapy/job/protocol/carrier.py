"""The fetcher's connection to the planner, which is the same in a thread, in a worker and over Redis."""

import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from egor_scrapy.errors import EgorError
from egor_scrapy.job.protocol.messages import Batch, Directions, Report
from egor_scrapy.job.protocol.rendering import Need, OnSupply

FINISHED, FAULT = "finished", "fault"
# For the end of a lease: drops the fetcher's Tasks, and gives requests under way that many seconds.
# Returns how many were then cut off.
GiveUp = Callable[[float], Awaitable[int]]


def lease_clock() -> float:
    """time.monotonic() stands still while a machine is suspended, and the clocks of the others do not."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Carrier(Protocol):
    """All of it is used, and calls back, on the event loop's thread."""

    @property
    def ended(self) -> str | None:
        """Why no more Tasks will come. FINISHED is taken back if a Report brings new URLs."""

    @property
    def fault(self) -> EgorError | None: ...

    @property
    def directions(self) -> Directions | None:
        """The latest. `on_change` is called for each, before any Task of its edition comes."""

    @property
    def backlog(self) -> int:
        """Bytes of records that were sent and that the planner has not yet taken."""

    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None:
        """`on_change` is called when `ended` is set, and when the backlog has fallen below its limit."""

    def send(self, reports: list[Report]) -> None: ...

    def ask(self, need: Need, on_supply: OnSupply) -> None:
        """The Supply may never come, once the run is ending or the lease is over."""

    async def close(self, reason: str) -> None:
        """Returns when all that was sent is with the planner, or is safe if the planner is here."""
