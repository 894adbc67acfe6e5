"""The gate that keeps an origin's requests back until its robots.txt is known (RFC 9309)."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from egor_scrapy.fetcher.ticket import Ticket, Verdict
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import backoff
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import origin_of

_KEPT_SECONDS = 24 * 3600  # 2.4
_MOST_REDIRECTS = 10  # 2.3.1.2 asks for five at least
_MOST_ORIGINS, _MOST_BYTES = 100_000, 64 * 2**20


@dataclass(slots=True)
class _Load:
    origin: str
    waiting: list[Ticket] = field(default_factory=list)
    failures: int = 0
    redirects: int = 0


@dataclass(frozen=True, slots=True)
class Known:
    rules: Robots | Verdict
    until: float

    @property
    def size(self) -> int:
        return self.rules.size if isinstance(self.rules, Robots) else 0


class RobotsGate:
    """`ask(url, ticket, wait)` queues a request on behalf of a ticket. `admit` takes tickets back."""

    def __init__(
        self,
        *,
        agent: str,
        retry_times: int,
        put_off_seconds: float,
        ask: Callable[[str, Ticket, float], Ticket],
        admit: Callable[[list[Ticket]], None],
    ) -> None:
        self._agent, self._retry_times, self._put_off_seconds = agent, retry_times, put_off_seconds
        self._ask, self._admit = ask, admit
        self._known: OrderedDict[str, Known] = OrderedDict()
        self._size = 0
        self._loads: dict[str, _Load] = {}
        self._load_of: dict[Ticket, _Load] = {}

    def known(self, url: str, now: float) -> Known | None:
        known = self._known.get(origin := origin_of(url))
        if known is None or known.until < now:
            return None
        self._known.move_to_end(origin)
        return known

    def hold(self, ticket: Ticket) -> None:
        """Keep a ticket until its origin's rules are known."""
        if (load := self._loads.get(origin := origin_of(ticket.url))) is None:
            load = self._loads[origin] = _Load(origin)
            self._load_of[self._ask(origin + "robots.txt", ticket, 0.0)] = load
        load.waiting.append(ticket)

    @property
    def waiting(self) -> list[Ticket]:
        return [ticket for load in self._loads.values() for ticket in load.waiting]

    def forget_loads(self) -> None:
        """For when all their tickets have been abandoned."""
        self._loads.clear()
        self._load_of.clear()

    def learn(self, ticket: Ticket, body: bytes, now: float) -> None:
        """Take the outcome of a request that `ask` queued."""
        load, visit = self._load_of.pop(ticket), ticket.visit
        if visit.redirect and load.redirects < _MOST_REDIRECTS:
            load.redirects += 1
            self._load_of[self._ask(visit.redirect, load.waiting[0], 0.0)] = load
        elif 200 <= visit.status < 300:
            self._finish(load, Known(Robots.parse(body, self._agent), now + _KEPT_SECONDS))
        elif (300 <= visit.status < 500 and visit.status != 429) or visit.reason is Reason.IGNORED:
            # 2.3.1.2 and 2.3.1.3: endless redirects and 4xx mean that there are no rules.
            self._finish(load, Known(Robots.open(), now + _KEPT_SECONDS))
        elif self._worth_retrying(load, ticket):
            load.failures += 1
            self._load_of[self._ask(ticket.url, load.waiting[0], backoff(load.failures))] = load
        else:
            # 2.3.1.4: while robots.txt is unreachable, the whole site is closed.
            verdict = _closed(ticket, redirected=load.redirects > 0)
            seconds = 0.0 if verdict.state is State.REFUSED else 0.9 * self._put_off_seconds
            self._finish(load, Known(verdict, now + max(seconds, 1.0)))

    def _worth_retrying(self, load: _Load, ticket: Ticket) -> bool:
        visit = ticket.visit
        if load.waiting[0].task.guessed and visit.reason in (Reason.CONNECT, Reason.TLS):
            return False  # http is tried instead
        return (visit.retryable or visit.status >= 500) and load.failures < self._retry_times

    def _finish(self, load: _Load, known: Known) -> None:
        if old := self._known.pop(load.origin, None):
            self._size -= old.size
        self._known[load.origin] = known
        self._size += known.size
        while len(self._known) > _MOST_ORIGINS or (self._size > _MOST_BYTES and len(self._known) > 1):
            self._size -= self._known.popitem(last=False)[1].size
        del self._loads[load.origin]
        self._admit(load.waiting)


def _closed(ticket: Ticket, *, redirected: bool) -> Verdict:
    visit = ticket.visit
    if not redirected:
        if visit.reason in (Reason.DNS, Reason.CERTIFICATE):  # every page would fail the same way
            return Verdict(State.FAILED, visit.reason, visit.detail)
        if visit.state in (State.REFUSED, State.PENDING):
            return Verdict(visit.state, visit.reason, visit.detail, visit.cause)
    return Verdict(State.PENDING, Reason.ROBOTS_UNREACHABLE, f"{ticket.url}: {visit.detail}", visit.reason)
