"""Queues by host, and the clock that says whose turn it is. It does no I/O and is told the time.

Invariant: a host with a queue is in the heap, or is parked (on its address or its name), or has all the
turns that it may have out, in which case the end of one puts it back.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from math import inf

from egor_scrapy.fetcher.ticket import Ticket

_KEPT_IDLE = 10_000


@dataclass(frozen=True, slots=True)
class Pacing:
    delay: float = 1.0
    per_host: int = 1
    per_address: int = 4
    by_host: Mapping[str, tuple[float, int]] = field(default_factory=dict)  # delay and concurrency


@dataclass(slots=True, eq=False)
class Host:
    name: str
    delay: float
    concurrency: int
    queue: list[Ticket] = field(default_factory=list)  # short, and an empty deque takes 760 bytes
    turns: list[Ticket] = field(default_factory=list)
    ready_at: float = -inf
    last_reply: float = -inf
    crawl_delay: float = 0.0
    crawl_delays: dict[str, float] = field(default_factory=dict)  # by origin
    looked_up: tuple[str, ...] = ()  # an answer that has just come, and so cannot have expired
    failures: int = 0  # in a row
    usual_latency: float | None = None
    closed_until: float = -inf  # it kept failing, and is put off
    is_seed_host: bool = False
    waiting: bool = False  # in the heap, or parked
    booked: bool = False  # `ready_at` is its booked time at its address

    @property
    def pause(self) -> float:
        return max(self.delay, self.crawl_delay)


@dataclass(slots=True, eq=False)
class _Address:
    turns: int = 0
    next_start: float = -inf
    parked: list[Host] = field(default_factory=list)


class Pacer:
    def __init__(self, pacing: Pacing) -> None:
        self.pacing = pacing
        self.hosts: dict[str, Host] = {}
        self._per_address = max(pacing.per_address, pacing.per_host)
        self._addresses: dict[str, _Address] = {}
        self._heap: list[tuple[float, int, Host]] = []
        self._order = count()
        self._tidy_at = _KEPT_IDLE

    def host(self, name: str, now: float) -> Host:
        if (host := self.hosts.get(name)) is None:
            if len(self.hosts) >= self._tidy_at:
                self._forget_idle(now)
            usual = self.pacing.delay, self.pacing.per_host
            host = self.hosts[name] = Host(name, *self.pacing.by_host.get(name, usual))
        return host

    def _forget_idle(self, now: float) -> None:
        self.hosts = {
            name: host
            for name, host in self.hosts.items()
            if host.queue or host.turns or host.waiting or max(host.ready_at, host.last_reply + 1) > now
        }
        self._addresses = {key: a for key, a in self._addresses.items() if a.turns or a.next_start > now}
        self._tidy_at = max(2 * len(self.hosts), _KEPT_IDLE)

    def add(self, host: Host, ticket: Ticket, *, first: bool = False) -> None:
        host.queue.insert(0 if first else len(host.queue), ticket)
        self.offer(host)

    def offer(self, host: Host) -> None:
        """Put the host in line, if it has a request and room for it."""
        if (
            host.queue
            and not host.waiting
            and len(host.turns) < (1 if host.crawl_delay else host.concurrency)
        ):
            host.waiting = True
            heapq.heappush(self._heap, (host.ready_at, next(self._order), host))

    def unpark(self, host: Host) -> None:
        host.waiting = False
        self.offer(host)

    @property
    def next_time(self) -> float:
        return self._heap[0][0] if self._heap else inf

    def next_ready(self, now: float) -> Host | None:
        """A host whose pause is over. It is parked until `start_turn` or `unpark`."""
        while self._heap and self._heap[0][0] <= now:
            host = heapq.heappop(self._heap)[2]
            if host.queue and host.ready_at <= now:
                return host
            self.unpark(host)
        return None

    def start_turn(self, host: Host, addresses: tuple[str, ...], now: float) -> Ticket | None:
        """The host's next request, unless it must wait for other hosts at its address.

        An address takes `per_address` requests at once, and as many in each delay.
        """
        if addresses:
            if (address := self._addresses.get(key := min(addresses))) is None:
                address = self._addresses[key] = _Address()
            if not host.booked:
                start = max(now, address.next_start)
                address.next_start = start + min(self.pacing.delay, host.delay) / self._per_address
                host.ready_at, host.booked = start, True
                if start > now:
                    self.unpark(host)
                    return None
            if address.turns >= max(self._per_address, host.concurrency):
                address.parked.append(host)
                return None
            address.turns += 1
        ticket = host.queue.pop(0)
        ticket.addresses, ticket.has_turn = addresses, True
        host.turns.append(ticket)
        host.ready_at, host.booked = now + host.pause, False
        self.unpark(host)
        return ticket

    def end_turn(self, ticket: Ticket, now: float, pause: float = 0.0) -> None:
        """The pause runs from the end of the reply, and is never less than the host's usual one."""
        host = self.hosts[ticket.host]
        host.turns.remove(ticket)
        ticket.has_turn = False
        if ticket.on_wire:
            host.last_reply = now
            host.ready_at = max(host.ready_at, now + max(host.pause, pause))
        if ticket.addresses:
            address = self._addresses[min(ticket.addresses)]
            address.turns -= 1
            for _ in range(min(len(address.parked), 1) if address.turns else len(address.parked)):
                self.unpark(address.parked.pop(0))
        self.offer(host)

    def set_crawl_delay(self, host: Host, seconds: float) -> None:
        host.crawl_delay = seconds
        host.ready_at = max(host.ready_at, host.last_reply + seconds)
