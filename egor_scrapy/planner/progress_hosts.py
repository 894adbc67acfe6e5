"""Which hosts a run is waiting for, why, and at what pace each gives pages.

It is all worked out from the Tasks that go out and the Visits that come back, so it is the same wherever
the fetchers are. It is told the time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from egor_scrapy.job.protocol.messages import Batch
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.urls import host_of
from egor_scrapy.rules.waits import NO_WAIT, HostWait

_IDLE_HOSTS = 10_000
_REMEMBERED = 8  # a host's pace is the mean of about this many gaps
_IN_FLIGHT = 0.25  # a pause has been over for this long before the reply is what is waited for


class Wait(NamedTuple):
    host: str
    why: str
    until: float | None  # seconds until a pause is over, if it is one
    waited: float
    urls: int  # that it has left


@dataclass(slots=True)
class _HostPace:
    out: int = 0
    since: float = -inf  # its last Visit, or when it got work again
    last_reply: float = -inf
    wait: HostWait = NO_WAIT
    why: str = "delay"
    has_rules: bool = False
    pace: float = 0.0
    gaps: int = 0
    is_timed: bool = False  # the time from `since` to its next page is a fair sample of its pace


def _why_paused(visit: Visit) -> str:
    if visit.pause <= visit.crawl_delay:
        return "Crawl-delay" if visit.pause else "delay"
    if visit.retry_after >= visit.pause:
        return "Retry-After"
    return "back-off" if visit.retryable else "delay"


class Waits:
    def __init__(self, delay_of: Callable[[str], float], *, obeys_robots: bool) -> None:
        self._delay_of, self._obeys_robots = delay_of, obeys_robots
        self._hosts: dict[str, _HostPace] = {}
        self._tidy_at = _IDLE_HOSTS

    def handed_out(self, batch: Batch, now: float) -> None:
        if len(self._hosts) > self._tidy_at:
            self._hosts = {name: host for name, host in self._hosts.items() if host.out}
            self._tidy_at = 2 * len(self._hosts) + _IDLE_HOSTS
        for task in batch:
            if (host := self._hosts.get(name := host_of(task.url))) is None:
                host = self._hosts[name] = _HostPace(
                    wait=HostWait(0.0, task.crawl_delay), has_rules=not self._obeys_robots
                )
                if task.wait > self._delay_of(name):  # what an earlier run was asked for
                    host.why = "Crawl-delay" if task.wait <= task.crawl_delay else "back-off"
            if not host.out:
                host.since, host.wait = now, host.wait.updated(until=now + task.wait)
                host.is_timed = False
            host.out += 1

    def note(self, visit: Visit, now: float) -> None:
        if not visit.url or (host := self._hosts.get(host_of(visit.url))) is None:
            return
        is_page = visit.kind is Kind.PAGE
        host.out = max(host.out - is_page, 0)
        host.has_rules = visit.kind is not Kind.ROBOTS or not (visit.redirect or visit.retryable)
        if not visit.requested:
            return
        if is_page and host.is_timed:
            host.gaps = min(host.gaps + 1, _REMEMBERED)
            host.pace += (now - host.since - host.pace) / host.gaps
        host.since = host.last_reply = now
        host.wait = HostWait(now + visit.pause, visit.crawl_delay)
        host.why = _why_paused(visit)
        host.is_timed = not visit.retryable

    def _ready_at(self, name: str, host: _HostPace) -> float:
        return host.wait.ready_at(last_reply=host.last_reply, delay=self._delay_of(name))

    def seconds_for(self, name: str, urls: float, now: float) -> float:
        """How long a host takes for this many, however fast the others are."""
        host = self._hosts.get(name) or _HostPace()
        pace = max(
            host.pace if host.gaps > 2 else max(host.pace, self._delay_of(name)), host.wait.crawl_delay
        )
        return max(self._ready_at(name, host) - now, 0) + max(urls - 1, 0) * pace

    def rate(self) -> float:
        """Pages a second, if each host that is at work keeps its pace."""
        return sum(1 / host.pace for host in self._hosts.values() if host.out and host.gaps > 2 and host.pace)

    def busy(self) -> dict[str, int]:
        """The hosts that have URLs out, and how many."""
        return {name: host.out for name, host in self._hosts.items() if host.out}

    def wait_for(self, name: str, urls: int, now: float) -> Wait:
        ready_at = self._ready_at(name, host := self._hosts[name])
        if (late := now - ready_at) < 0 or (late < _IN_FLIGHT and ready_at > host.since):
            return Wait(name, host.why, max(-late, 0), now - host.since, urls)
        return Wait(
            name,
            "reply" if host.has_rules else "robots.txt",
            None,
            now - max(host.since, ready_at),
            urls,
        )
