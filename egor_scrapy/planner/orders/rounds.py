"""Handing out the URLs that were picked for a round, host by host, and leaving slow hosts behind.

A round is over when its hosts have done their parts. A host that has kept others waiting for `max_lag`,
in one round or in several running, is behind: no round waits for it until it does its part of one in time.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

_FIRST_SHARE, _LEAST_SHARE, _LARGEST_SHARE = 8, 2, 512
_REMEMBERED_HOSTS = 100_000

# Takes ids from the left of a queue, hands out that many at most, and returns how many it did.
HandOut = Callable[[deque[int], int], int]


@dataclass(slots=True)
class _HostShare:
    round: int  # in which it began
    queue: deque[int] = field(default_factory=deque)
    share: int = _FIRST_SHARE  # the most that may be out at once
    out: int = 0
    fed_at: float = -inf


class Rounds:
    def __init__(self, max_lag: float) -> None:
        self.parts: dict[int, _HostShare] = {}  # by host, while it has URLs queued or out
        self.awaited: set[int] = set()
        self.leave_at = inf
        self.number = 0
        self._max_lag = max_lag
        self._wanting_more: dict[int, _HostShare] = {}
        self._lags: dict[int, float] = {}  # how long each host kept others waiting in its latest rounds
        self._finished: dict[int, float] = {}  # when, in this round
        self._waiting_since = inf
        self._first_host: int | None = None
        self._alone = True  # whether the run has had one host only, which then keeps nobody waiting

    def pick(self, host: int, url: int) -> bool:
        """Returns whether the round will wait for the URL."""
        if (part := self.parts.get(host)) is None:
            part = self.parts[host] = _HostShare(self.number + 1)
            self._first_host = host if self._first_host is None else self._first_host
            self._alone &= host == self._first_host
        part.queue.append(url)
        self._wanting_more[host] = part
        if awaited := self._lags.get(host, 0) <= self._max_lag:
            self.awaited.add(host)
        return awaited

    def unpick(self, *, hosts_waiting: int) -> None:
        """Forget what is picked and not yet out, as a new ranking has come."""
        for part in self.parts.values():
            part.queue.clear()
        self.parts = {host: part for host, part in self.parts.items() if part.out}
        self._wanting_more.clear()
        if self._alone and hosts_waiting < 2:
            self._lags.clear()

    def begin(self, now: float, *, hosts_waiting: int) -> None:
        self.number += 1
        self._waiting_since = self.leave_at = inf
        # A host that is alone may find links to others at any moment.
        if len(self.parts) < max(hosts_waiting, 2):
            self._others_wait(now)

    def _others_wait(self, now: float) -> None:
        self._waiting_since = min(self._waiting_since, now)
        worst = max((self._lags.get(host, 0) for host in self.awaited), default=-inf)
        self.leave_at = self._waiting_since + self._max_lag - worst

    def done(self, host: int) -> None:
        part = self.parts[host]
        part.out -= 1
        if part.out <= part.share // 2:
            self._wanting_more[host] = part

    def feed(self, now: float, hand_out: HandOut, *, capacity: int) -> None:
        fair = max(capacity // max(len(self.parts), 1), 1)
        for host, part in list(self._wanting_more.items()):
            if part.queue:
                # A share is about a second's work, so that little is tied up at a slow host.
                if now - part.fed_at < 0.5:
                    part.share = min(part.share * 2, _LARGEST_SHARE)
                elif 5 < now - part.fed_at < inf:
                    part.share = max(part.share // 2, _LEAST_SHARE)
                part.share = min(part.share, fair)
                if handed := hand_out(part.queue, part.share - part.out):
                    part.out, part.fed_at = part.out + handed, now
                if part.queue and not part.out:
                    continue  # it waits for room
            del self._wanting_more[host]
            if not part.out:
                self._finish(host, now)
        if now >= self.leave_at:
            self._leave_behind(now)
        if self._finished and not self.awaited:
            self._note_lags(now)

    def _finish(self, host: int, now: float) -> None:
        part = self.parts.pop(host)
        if host in self.awaited:
            self.awaited.remove(host)
            self._finished[host] = now
            if self._waiting_since == inf:
                self._others_wait(now)
        elif self.awaited and part.round == self.number:
            self._lags.pop(host, None)

    def _leave_behind(self, now: float) -> None:
        for host in list(self.awaited):
            if self._waiting_since + self._max_lag - self._lags.get(host, 0) <= now:
                self._lags[host] = inf
                self.awaited.remove(host)
        self._others_wait(now)

    def _note_lags(self, now: float) -> None:
        """The hosts that finished in the later half of the wait are the ones that caused it."""
        for host, finished in self._finished.items():
            lag, waited = self._lags.pop(host, 0), finished - self._waiting_since
            if waited > now - finished:
                self._lags[host] = lag + waited
        self._finished.clear()
        self.leave_at = inf
        if len(self._lags) > _REMEMBERED_HOSTS:
            self._lags = dict(list(self._lags.items())[-_REMEMBERED_HOSTS // 2 :])
