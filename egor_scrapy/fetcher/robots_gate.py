"""The gate that holds an origin's requests until its robots.txt is known (RFC 9309).

It makes no request and is told the time: it says which robots.txt to request, and is given the outcome.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import NamedTuple

from egor_scrapy.fetcher.robots_cache import OriginRules, RobotsCache
from egor_scrapy.fetcher.ticket import Ticket, Verdict
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import backoff, redirect_pause
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import origin_of

_KEPT_SECONDS = 24 * 3600  # 2.4
_MOST_REDIRECTS = 10  # 2.3.1.2 asks for five at least
_SMALL_FILE = 2048  # bytes
_parse_small = lru_cache(maxsize=128)(Robots.parse)  # the sites of one platform often have the same file


class RobotsRequest(NamedTuple):
    origin: str  # whose rules are wanted
    url: str
    behind: Ticket  # the first that waits for them
    wait: float = 0.0


@dataclass(slots=True)
class _Load:
    waiting: list[Ticket] = field(default_factory=list)
    failures: int = 0
    redirects: int = 0


class RobotsGate:
    def __init__(self, *, agent: str, retry_times: int, put_off_seconds: float) -> None:
        self._agent, self._retry_times, self._put_off_seconds = agent, retry_times, put_off_seconds
        self._cache = RobotsCache()
        self._loads: dict[str, _Load] = {}

    def known(self, url: str, now: float) -> OriginRules | None:
        known = self._cache.get(origin_of(url))
        return None if known is None or known.until < now else known

    def forget_address_refusal(self, url: str) -> None:
        """For when a seed has come to name the host."""
        known = self._cache.get(origin := origin_of(url))
        if known and isinstance(known.rules, Verdict) and known.rules.reason is Reason.ADDRESS:
            self._cache.put(origin, OriginRules(known.rules, -inf))

    def hold(self, ticket: Ticket) -> RobotsRequest | None:
        """Keep a ticket until its origin's rules are known. The first of an origin starts their load."""
        load = self._loads.setdefault(origin := origin_of(ticket.url), _Load())
        load.waiting.append(ticket)
        return RobotsRequest(origin, origin + "robots.txt", ticket) if len(load.waiting) == 1 else None

    def drop_loads(self) -> list[Ticket]:
        """Returns the tickets that were held. The outcome of a request that is under way will be ignored."""
        loads, self._loads = self._loads, {}
        return [ticket for load in loads.values() for ticket in load.waiting]

    def learn(self, origin: str, visit: Visit, body: bytes, now: float) -> RobotsRequest | list[Ticket]:
        """Take the outcome of a request. Returns the next one, or the tickets that need wait no longer."""
        if (load := self._loads.get(origin)) is None:
            return []
        if visit.redirect and load.redirects < _MOST_REDIRECTS:
            load.redirects += 1
            return RobotsRequest(origin, visit.redirect, load.waiting[0], redirect_pause(visit.retry_after))
        if 200 <= visit.status < 300:
            parse = _parse_small if len(body) <= _SMALL_FILE else Robots.parse
            known = OriginRules(parse(body, self._agent), now + _KEPT_SECONDS)
        elif (300 <= visit.status < 500 and visit.status != 429) or visit.reason is Reason.IGNORED:
            # 2.3.1.2 and 2.3.1.3: endless redirects and 4xx mean that there are no rules.
            known = OriginRules(Robots.open(), now + _KEPT_SECONDS)
        elif self._is_worth_retrying(load, visit):
            load.failures += 1
            return RobotsRequest(origin, visit.url, load.waiting[0], backoff(load.failures))
        else:
            # 2.3.1.4: while robots.txt is unreachable, the whole site is closed.
            verdict = _closed(visit, redirected=load.redirects > 0)
            seconds = 0.0 if verdict.state is State.REFUSED else 0.9 * self._put_off_seconds
            known = OriginRules(verdict, now + max(seconds, 1.0))
        self._cache.put(origin, known)
        return self._loads.pop(origin).waiting

    def _is_worth_retrying(self, load: _Load, visit: Visit) -> bool:
        if load.waiting[0].task.guessed and visit.reason in (Reason.CONNECT, Reason.TLS):
            return False  # http is tried instead
        return (visit.retryable or visit.status >= 500) and load.failures < self._retry_times


def _closed(visit: Visit, *, redirected: bool) -> Verdict:
    if not redirected:
        if visit.reason in (Reason.DNS, Reason.CERTIFICATE):  # every page would fail the same way
            return Verdict(State.FAILED, visit.reason, visit.detail)
        if visit.state in (State.REFUSED, State.PENDING):
            return Verdict(visit.state, visit.reason, visit.detail, visit.cause)
    return Verdict(State.PENDING, Reason.ROBOTS_UNREACHABLE, f"{visit.url}: {visit.detail}", visit.reason)
