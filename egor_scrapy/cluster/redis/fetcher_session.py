"""A fetcher's side of a session with a planner. It does no I/O and is told the time.

A lease runs here from when a message was sent, and at the planner from when it was received, so it always
ends here first and no two clocks are compared. A session that has ended is never resumed.
"""

from collections import deque

from egor_scrapy.cluster.redis.messages import FetcherMessage, PlannerMessage, session_name
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.messages import Batch
from egor_scrapy.job.store.visit import Kind

# Shares of a lease. The rest is for clocks that run at different rates, and for packets on their way.
_START_WITHIN, _FINISH_WITHIN = 0.75, 0.85

EXPIRED = "its lease was not renewed in time"
BROKEN = "messages were lost"
DISMISSED = "the planner has ended it"


def heartbeat_seconds(lease: float) -> float:
    return min(lease / 8, 1.0)


class FetcherSession:
    def __init__(self, epoch: str, fetcher: str, number: int, *, lease: float, now: float) -> None:
        self.epoch, self.name = epoch, session_name(fetcher, number)
        self.ended = ""  # why, once it has
        self.requests = 0
        self.backlog = 0  # bytes of records that the planner has not yet made safe
        self._fetcher, self._number, self._lease = fetcher, number, lease
        self._sent = self.received = 0
        self._leased_at = now  # no Task comes without a grant, so until one this only bounds the wait
        self._ungranted: deque[tuple[int, float]] = deque()
        self._unsaved: deque[tuple[int, int]] = deque()

    @property
    def start_by(self) -> float:
        return self._leased_at + _START_WITHIN * self._lease

    @property
    def finish_by(self) -> float:
        """When requests that are still under way must be cut off."""
        return self._leased_at + _FINISH_WITHIN * self._lease

    def holds(self, now: float) -> bool:
        """Whether a request may be sent now."""
        if now >= self.start_by:
            self.end(EXPIRED)
        return not self.ended

    def end(self, why: str) -> None:
        self.ended = self.ended or why

    def next_message(self, results: wire.Results, now: float, *, last: bool = False) -> FetcherMessage:
        self._sent += 1
        self._ungranted.append((self._sent, now))
        self.requests += sum(r.visit.requested and r.visit.kind is Kind.PAGE for r in results.reports)
        if size := sum(len(report.records) for report in results.reports):
            self._unsaved.append((self._sent, size))
            self.backlog += size
        return FetcherMessage(
            self.epoch, self._fetcher, self._number, self._sent, results, self.requests, last
        )

    def receive(self, message: PlannerMessage, now: float) -> Batch:
        if not self.holds(now) or 0 < message.number <= self.received:
            return []
        if message.number != self.received + 1:
            self.end(BROKEN if message.number else DISMISSED)
            return []
        self.received += 1
        while self._ungranted and self._ungranted[0][0] <= message.granted:
            self._leased_at = self._ungranted.popleft()[1]
        while self._unsaved and self._unsaved[0][0] <= message.saved:
            self.backlog -= self._unsaved.popleft()[1]
        return message.tasks
