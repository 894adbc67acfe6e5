"""Reports on their way to the planner, sent in groups."""

import asyncio

from egor_scrapy.job.protocol.carrier import Carrier
from egor_scrapy.job.protocol.messages import Report

_LONGEST_WAIT = 0.05  # each group wakes the planner, which costs as much as several reports


class Outbox:
    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._reports: list[Report] = []
        self._timer: asyncio.Handle | None = None
        self._hurried = False

    def __bool__(self) -> bool:
        return bool(self._reports)

    def add(self, report: Report, *, hurry: bool) -> None:
        self._reports.append(report)
        if self._timer is None or (hurry and not self._hurried):
            if self._timer is not None:
                self._timer.cancel()
            loop, self._hurried = asyncio.get_running_loop(), hurry
            self._timer = loop.call_soon(self.flush) if hurry else loop.call_later(_LONGEST_WAIT, self.flush)

    def flush(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        reports, self._reports, self._timer = self._reports, [], None
        if reports:
            self._carrier.send(reports)
