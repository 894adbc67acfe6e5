"""Queues by host, and the clock that says whose turn it is. It does no I/O and is told the time.

Invariant: a host with a queue is in line, or is parked (on its address or its name), or has all the
turns that it may have out, in which case the end of one puts it back.

Of the hosts whose pause is over, those that have just replied go first, as their connections are still
open. In plain rotation, a crawl of more hosts than the pool holds would pay a handshake for each request.
"""

import heapq
from bisect import insort
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from math import inf

from egor_scrapy.fetcher.host_queue import HostQueue
from egor_scrapy.fetcher.shared_turns import SharedTurns
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.sites import Sites, rule_of

_KEPT_IDLE = 10_000
_LEAST_DEFERRAL, _DEFERRALS_A_SECOND = 0.01, 10_000
_CONNECTED_SECONDS = 15.0  # the life of an idle connection
_LONGEST_STREAK = 64  # of turns ahead of others; then a host goes to the back, so that none starves


@dataclass(frozen=True, slots=True)
class Pacing:
    delay: float = 1.0
    per_host: int = 1
    per_address: int = 4
    by_host: Mapping[str, tuple[float, int]] = field(default_factory=dict)  # delay and concurrency
    sites: Sites = field(default_factory=dict)

    def of(self, host: str) -> tuple[float, int]:
        delay, concurrency = self.by_host.get(host, (self.delay, self.per_host))
        return rule_of(self.sites, host, "delay", delay) if self.sites else delay, concurrency


@dataclass(slots=True, eq=False)
class _Address:
    turns: int = 0
    next_start: float = -inf
    next_booking: float = -inf  # for a host that is not favoured
    parked: list[HostQueue] = field(default_factory=list)
    favoured: list[HostQueue] = field(default_factory=list)  # parked too, and first to go on


def _place(ticket: Ticket) -> float:
    """What others are waiting for stays ahead of any priority."""
    return -ticket.task.priority if ticket.kind is Kind.PAGE and ticket.task.file is None else -inf


class Pacer:
    def __init__(self, pacing: Pacing, shared: SharedTurns | None = None) -> None:
        """With `shared`, other fetchers count towards the limit for an address."""
        self.pacing, self._shared = pacing, shared
        self._is_paused = False
        self.hosts: dict[str, HostQueue] = {}
        self._per_address = max(pacing.per_address, pacing.per_host)
        self._addresses: dict[str, _Address] = {}
        self._heap: list[tuple[float, int, HostQueue]] = []  # the line: these, until their pause is over,
        self._ahead: deque[HostQueue] = deque()  # then these,
        self._behind: deque[HostQueue] = deque()  # or these
        self._order = count()
        self._tidy_at = _KEPT_IDLE

    def host(self, name: str, now: float) -> HostQueue:
        if (host := self.hosts.get(name)) is None:
            if len(self.hosts) >= self._tidy_at:
                self._forget_idle(now)
            host = self.hosts[name] = HostQueue(name, *self.pacing.of(name))
        return host

    def set_paused(self, paused: bool) -> None:
        """While it is paused, no host is ready."""
        self._is_paused = paused

    def change(self, pacing: Pacing) -> None:
        """Other delays, which count from each host's last reply."""
        self.pacing = pacing
        for host in self.hosts.values():
            host.delay, host.booked_at, host.may_book_at = pacing.of(host.name)[0], None, -inf
        for address in self._addresses.values():
            address.next_start = address.next_booking = -inf
        self._heap = sorted((host.start_at, order, host) for _, order, host in self._heap)

    def _forget_idle(self, now: float) -> None:
        self.hosts = {
            name: host
            for name, host in self.hosts.items()
            if host.queue or host.turns or host.waiting or max(host.start_at, host.last_reply + 1) > now
        }
        self._addresses = {key: a for key, a in self._addresses.items() if a.turns or a.next_start > now}
        self._tidy_at = max(2 * len(self.hosts), _KEPT_IDLE)

    def add(self, host: HostQueue, ticket: Ticket, *, first: bool = False) -> None:
        queue = host.queue
        if first:
            queue.insert(0, ticket)
        elif queue and queue[-1].task.priority < ticket.task.priority:
            insort(queue, ticket, key=_place)
        else:
            queue.append(ticket)
        self.offer(host)

    def offer(self, host: HostQueue) -> None:
        """Put the host in line, if it has a request and room for it."""
        if (
            host.queue
            and not host.waiting
            and len(host.turns) < (1 if host.wait.crawl_delay else host.concurrency)
        ):
            host.waiting = True
            heapq.heappush(self._heap, (host.start_at, next(self._order), host))

    def unpark(self, host: HostQueue) -> None:
        host.waiting = False
        self.offer(host)

    def defer(self, host: HostQueue, now: float) -> None:
        """For a host that `next_ready` gave, and whose request must wait for something else."""
        pause = max(_LEAST_DEFERRAL, len(self._heap) / _DEFERRALS_A_SECOND)
        host.booked_at, host.may_book_at = None, now + pause
        self.unpark(host)

    @property
    def next_time(self) -> float:
        if self._is_paused or (self._shared and self._shared.has_asked_enough):
            return inf
        if self._ahead or self._behind:
            return -inf
        return self._heap[0][0] if self._heap else inf

    def next_ready(self, now: float) -> HostQueue | None:
        """A host whose pause is over. It is parked until `start_turn` or `unpark`."""
        if self._is_paused:
            return None
        if shared := self._shared:
            self._ahead.extendleft(reversed(shared.pop_resumed()))
            if shared.has_asked_enough:
                return None
        while self._heap and self._heap[0][0] <= now:
            host = heapq.heappop(self._heap)[2]
            is_connected = now - host.last_reply < _CONNECTED_SECONDS and host.streak < _LONGEST_STREAK
            goes_ahead = is_connected or host.booked_at is not None  # it has a time at its address to keep
            host.streak = host.streak + 1 if goes_ahead else 0
            (self._ahead if goes_ahead else self._behind).append(host)
        while line := self._ahead or self._behind:
            host = line.popleft()
            if host.queue and host.start_at <= now:
                return host
            self.unpark(host)
        return None

    def start_turn(self, host: HostQueue, addresses: tuple[str, ...], now: float) -> Ticket | None:
        """The host's next request, unless it must wait for other hosts at its address.

        An address takes `per_address` requests at once, and as many in each delay. Only a favoured host
        may book a time far ahead, so that it never waits behind hundreds that have yet to be asked.
        """
        if addresses:
            if (address := self._addresses.get(key := min(addresses))) is None:
                address = self._addresses[key] = _Address()
            if host.booked_at is None:
                start = max(now, address.next_start)
                gap = self._span(host) / self._per_address
                if gap and start > now + self._per_address * gap and not host.is_favoured:
                    host.may_book_at = max(address.next_booking, start - self._per_address * gap / 2)
                    address.next_booking = host.may_book_at + gap
                    self.unpark(host)
                    return None
                address.next_start = start + gap
                host.booked_at = start
                if start > now:
                    self.unpark(host)
                    return None
            if address.turns >= (limit := max(self._per_address, host.concurrency)):
                (address.favoured if host.is_favoured else address.parked).append(host)
                return None
            if self._shared and not self._shared.take(
                host, key, limit=limit, delay=self._span(host), now=now
            ):
                host.looked_up = addresses  # the turn will be for these
                return None
            address.turns += 1
        ticket = host.queue.pop(0)
        ticket.addresses, ticket.has_turn = addresses, True
        host.turns.append(ticket)
        host.last_start, host.booked_at = now, None
        self.unpark(host)
        return ticket

    def _span(self, host: HostQueue) -> float:
        """The delay in which its address takes so many requests."""
        return min(self.pacing.delay, host.delay)

    def end_turn(self, ticket: Ticket, now: float) -> None:
        """The host's delay runs from the end of the reply."""
        host = self.hosts[ticket.host]
        host.turns.remove(ticket)
        ticket.has_turn = False
        if ticket.on_wire:
            host.last_reply = now
        if ticket.addresses:
            address = self._addresses[key := min(ticket.addresses)]
            address.turns -= 1
            if self._shared:
                rest = self._span(host) - ticket.visit.seconds if ticket.on_wire else 0.0
                self._shared.give_back(key, at=now + rest)
            parked = len(address.favoured) + len(address.parked)
            for _ in range(min(parked, 1) if address.turns else parked):
                if address.favoured:
                    self._ahead.append(address.favoured.pop(0))
                else:
                    self.unpark(address.parked.pop(0))
        self.offer(host)

    def set_crawl_delay(self, host: HostQueue, origin: str, seconds: float) -> None:
        """A host's origins each have a robots.txt, and the longest of their delays counts."""
        if host.crawl_delays.get(origin) != seconds:
            host.crawl_delays[origin] = seconds
            host.wait = host.wait.updated(crawl_delay=max(host.crawl_delays.values()))
