"""Holds an agent's fetcher to its lease: when that runs out, its Tasks go back to the planner."""

import asyncio
from collections.abc import Awaitable, Callable

from egor_scrapy.fetcher.lease import Lease
from egor_scrapy.job.protocol.carrier import lease_clock

_GRACE_SECONDS = 10.0  # for requests under way


class LeaseKeeper:
    def __init__(self, give_up_tasks: Callable[[float], Awaitable[object]]) -> None:
        """`give_up_tasks` takes the seconds of grace, and returns once no Task may yet make a request."""
        self._give_up_tasks = give_up_tasks
        self._lease = Lease()
        self._handing_back: asyncio.Task[None] | None = None

    def may_send(self) -> bool:
        if not (holds := self._lease.holds(lease_clock())) and self._handing_back is None:
            self._handing_back = asyncio.ensure_future(self._hand_back())
        return holds

    def renew(self, until: float) -> None:
        self._lease.renew(until, lease_clock())
        self.may_send()  # it may have run out while no request was asked for

    async def _hand_back(self) -> None:
        await self._give_up_tasks(_GRACE_SECONDS)
        self._lease.mend()
        self._handing_back = None
