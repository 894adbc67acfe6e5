"""Turns at addresses that other fetchers use too. It does no I/O and is told the time.

A fetcher says how many turns it holds at an address and how many more it wants, and is granted some. A
claim may so be repeated or lost. A host that waits is parked, and its tickets stay in its queue.

Invariant: a turn is held from its grant until its request has ended, and one delay has passed since that
began. So an address with N turns has N requests at once and N starts in a delay, however late each is sent.
"""

import heapq
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from egor_scrapy.fetcher.host_queue import HostQueue
from egor_scrapy.rules.address_waits import AddressWaits

_SPARE_SECONDS = 1.0  # a turn that no request has used by then goes back
_USED_LEASE = 0.9


class TurnClaim(NamedTuple):
    address: str
    held: int
    wanted: int
    limit: int


class TurnGrant(NamedTuple):
    turns: int
    pause: float = 0.0  # seconds that the address is owed after 429s


class RateLimit(NamedTuple):
    address: str
    host: str
    seconds: float


@dataclass(slots=True, eq=False)
class _Turns:
    limit: int = 0
    waiting: deque[HostQueue] = field(default_factory=deque)
    used: int = 0
    spare: int = 0
    spare_until: float = -inf
    claimed_at: float = -inf


class SharedTurns:
    def __init__(self, *, connections: int, lease: float, on_change: Callable[[], None]) -> None:
        """What is claimed lasts for `lease` seconds. `on_change` says that `claims` has something new."""
        self._connections, self._lease, self._on_change = connections, lease, on_change
        self.interval = min(_SPARE_SECONDS, lease / 4)
        self.waits = AddressWaits()
        self._rate_limits: deque[RateLimit] = deque()  # to tell the others, before the next claims
        self._resumed: list[HostQueue] = []  # for the pacer to put at the head of its line
        self.longest_delay = 0.0
        self._addresses: dict[str, _Turns] = {}
        self._changed: set[str] = set()
        self._resting: list[tuple[float, str]] = []  # a heap of turns whose requests have ended
        self._requests = self._unasked = self._unanswered = 0
        self._sweep_at = -inf

    @property
    def has_asked_enough(self) -> bool:
        """A turn is not asked for until a connection is free for it, as it would be kept from the others."""
        return self._unasked + self._unanswered >= max(self._connections - self._requests, 1)

    @property
    def is_waiting(self) -> bool:
        return any(turns.waiting for turns in self._addresses.values())

    @property
    def has_resumed(self) -> bool:
        return bool(self._resumed)

    @property
    def next_time(self) -> float:
        """When `claims` may have something new without a call of `on_change`."""
        if not self._addresses:
            return inf
        return min(self._sweep_at, self._resting[0][0]) if self._resting else self._sweep_at

    def take(self, host: HostQueue, address: str, *, limit: int, delay: float, now: float) -> bool:
        """Returns whether the host has a turn. If not, `pop_resumed` will give it later."""
        if (turns := self._addresses.get(address)) is None:
            turns = self._addresses[address] = _Turns()
        if turns.spare and now < turns.spare_until:
            turns.spare, turns.used, self._requests = turns.spare - 1, turns.used + 1, self._requests + 1
            return True
        turns.limit, self.longest_delay = limit, max(self.longest_delay, delay)
        (turns.waiting.appendleft if host.is_favoured else turns.waiting.append)(host)
        self._unasked += 1
        self.ask_again(address)
        return False

    def give_back(self, address: str, *, at: float) -> None:
        self._requests -= 1
        heapq.heappush(self._resting, (at, address))
        self._on_change()

    def ask_again(self, address: str) -> None:
        if address in self._addresses:
            self._changed.add(address)
            self._on_change()

    def pop_resumed(self) -> list[HostQueue]:
        resumed, self._resumed = self._resumed, []
        return resumed

    def note_rate_limit(self, limit: RateLimit) -> None:
        self._rate_limits.append(limit)

    async def tell_rate_limits(self, tell: Callable[[RateLimit], Awaitable[None]]) -> None:
        """If `tell` raises, its limit stays for the next call."""
        while self._rate_limits:
            await tell(self._rate_limits[0])
            self._rate_limits.popleft()

    def claims(self, now: float) -> list[TurnClaim]:
        """Those that are new or must be renewed. Follow with `grant` or `note_failure`."""
        while self._resting and self._resting[0][0] <= now:
            address = heapq.heappop(self._resting)[1]
            self._addresses[address].used -= 1
            self._changed.add(address)
        if now >= self._sweep_at:
            self._sweep_at = now + self.interval / 2
            self._changed.update(key for key, turns in self._addresses.items() if self._is_due(turns, now))
        changed, self._changed = self._changed, set()
        self._unanswered, self._unasked = self._unanswered + self._unasked, 0
        return [self._claim(address, now) for address in changed]

    def _is_due(self, turns: _Turns, now: float) -> bool:
        """One that waits asks again, as nobody tells it of a turn that has expired."""
        if turns.spare and now >= turns.spare_until:
            return True
        return now >= turns.claimed_at + (self.interval if turns.waiting else self._lease / 4)

    def _claim(self, address: str, now: float) -> TurnClaim:
        turns = self._addresses[address]
        if now >= turns.spare_until:
            turns.spare = 0
        while turns.waiting and not turns.waiting[0].queue:  # its Tasks have gone back
            self._resumed.append(host := turns.waiting.popleft())
            host.looked_up = ()
        return TurnClaim(address, turns.used + turns.spare, min(len(turns.waiting), turns.limit), turns.limit)

    def note_failure(self) -> None:
        """Whatever was claimed may be lost."""
        self._changed.update(self._addresses)

    def grant(self, claims: list[TurnClaim], grants: list[TurnGrant], *, sent_at: float, now: float) -> None:
        self._unanswered = 0
        for (address, held, _, _), (granted, pause) in zip(claims, grants, strict=True):
            turns = self._addresses[address]
            turns.claimed_at = sent_at
            if pause:
                self.waits.hold({address: pause}, now)
            if granted:
                turns.spare += granted
                turns.spare_until = min(now + _SPARE_SECONDS, sent_at + _USED_LEASE * self._lease)
            self._resumed += [
                turns.waiting.popleft() for _ in range(len(turns.waiting) if pause else granted)
            ]
            if not (held or granted or turns.waiting or address in self._changed):
                del self._addresses[address]

    def last_claims(self, now: float) -> tuple[list[TurnClaim], float]:
        """For a fetcher that has stopped: the turns whose delay is not over, and for how many seconds."""
        self.claims(now)
        claims = [TurnClaim(key, turns.used, 0, turns.limit) for key, turns in self._addresses.items()]
        return claims, self.longest_delay if self._requests else max(self._resting, default=(now,))[0] - now
