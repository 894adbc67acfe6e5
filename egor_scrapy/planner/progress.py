"""How a run is going: a RunProgress now and then, taken in the planner's thread, for a display or the log."""

import heapq
import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from math import inf

from egor_scrapy import formatting
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.backlog import backlog_by_host
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.progress_hosts import Wait, Waits
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of

logger = logging.getLogger(__name__)

_HOSTS = 8
_RATE_SECONDS = 10.0
_REST = 200  # work that grows with the job is followed by this many times its cost of rest
_FIRST_LINE_SECONDS, _LAST_LINE_SECONDS = 10.0, 60.0
_FAILED, _PAGE = State.FAILED, Kind.PAGE


@dataclass(frozen=True, slots=True)
class RunProgress:
    elapsed: float
    level: int
    summary: Summary  # of the whole job
    done: int  # URLs, in this run
    to_do: int  # known URLs that this run will still ask for
    rate: float  # page requests a second, lately
    received: int
    errors: list[tuple[str, int]]  # attempts in this run, by cause, the commonest first
    hosts: int  # that it is waiting for
    waits: list[Wait]  # for those that will take longest
    put_off: int  # hosts
    stalled: str  # what the whole run is waiting for, if anything
    seconds_left: float | None

    def __str__(self) -> str:
        line = f"Depth {self.level}, {self.rate:,.1f} pages a second, {formatting.size(self.received)}: "
        line += f"{self.summary}."
        if self.stalled:
            return f"{line} Waiting for {self.stalled}."
        if self.seconds_left is not None:
            line += f" About {formatting.span(self.seconds_left)} left."
        if self.waits:
            line += f" Waiting for {formatting.counted(self.hosts, 'host')}, longest for "
            line += f"{self.waits[0].host} ({self.waits[0].why})."
        return line


class ProgressTracker:
    """With no `display`, it logs a line after ten seconds, and then more rarely, down to one a minute."""

    def __init__(
        self,
        planner: Planner,
        limits: Limits,
        *,
        obeys_robots: bool = True,
        stalls: Mapping[str, Callable[[], bool]] | None = None,
        display: Callable[[RunProgress | None], None] | None = None,
    ) -> None:
        """`stalls` names what the whole run may wait for. `display` gets None when the run is over."""
        self.waits = Waits(limits.delay_of, obeys_robots=obeys_robots)
        self._stalls, self._display = stalls or {}, display
        self._planner, self._limits, self._began = planner, limits, planner.began
        self._errors: Counter[str] = Counter()
        self._samples = deque([(planner.began, 0)])
        self._best_rate = 0.0
        self._backlog, self._backlog_of = Counter[str](), 0
        self._read_at = self._count_at = -inf
        self._log_at = planner.began + _FIRST_LINE_SECONDS
        self._logged_asleep: tuple[str, int] | None = None  # a run that only waits says so once

    def note(self, visit: Visit, now: float) -> None:
        self.waits.note(visit, now)
        if visit.state is _FAILED or (visit.status >= 400 and visit.kind is _PAGE):
            self._errors[f"HTTP {visit.status}" if visit.status >= 400 else visit.reason.label] += 1

    def tick(self, now: float) -> None:
        if self._display and now >= self._read_at:
            began = time.thread_time()
            self._display(self.read(now))
            self._read_at = now + min(max(0.45, _REST / 4 * (time.thread_time() - began)), 2.0)
        elif not self._display and now >= self._log_at:
            self._log_at = now + min(now - self._began, _LAST_LINE_SECONDS)
            status = self.read(now)
            asleep = (status.stalled, status.done) if status.stalled else None
            if asleep is None or asleep != self._logged_asleep:
                logger.info("%s", status)
            self._logged_asleep = asleep

    def close(self) -> None:
        if self._display:
            self._display(None)

    def _rate(self, now: float) -> float:
        samples, requests = self._samples, self._planner.tasks.requests
        while len(samples) > 1 and now - samples[1][0] >= _RATE_SECONDS:
            samples.popleft()
        since, before = samples[0]
        samples.append((now, requests))
        rate = (requests - before) / max(now - since, 0.5)
        # The pace of the hosts tells sooner, but it is no measure of Visits that came back in a group.
        self._best_rate = max(self._best_rate, rate, min(self.waits.rate(), 3 * rate))
        return rate

    def _left_by_host(self, due: int, now: float) -> dict[str, int]:
        """Between two counts, each host is taken to keep its share."""
        state = self._planner.state
        if now >= self._count_at:
            began = time.thread_time()
            self._backlog = backlog_by_host(state.known, state.scope.options.deepest)
            self._backlog_of, self._count_at = due, now + _REST * (time.thread_time() - began)
        scale = due / max(self._backlog_of, 1)
        return {host: min(round(count * scale), due) for host, count in self._backlog.items()}

    def read(self, now: float) -> RunProgress:
        planner, tasks, rate = self._planner, self._planner.tasks, self._rate(now)
        summary = Summary.of(planner.job.known.tally, planner.state.scope.options.deepest)
        due = summary.to_fetch + summary.reasons[State.FETCHED][Reason.DUE_AGAIN]
        left, busy = self._left_by_host(due, now), self.waits.busy()
        put_off = {host_of(origin) for origin in islice(tasks.put_off, 1000)} - busy.keys()
        due -= sum(left.pop(host, 0) for host in put_off)
        left |= {host: out for host, out in busy.items() if out > left.get(host, 0)}
        due = max(due, len(planner.state.out))
        to_do = int(min(due, tasks.budget_left + len(tasks.with_fetchers)))
        # Under a budget, a host gets the URLs that are out with it, and its share of what is left.
        out = len(tasks.with_fetchers)
        share = (to_do - out) / max(due - out, 1)
        seconds = {
            host: self.waits.seconds_for(host, count * share + busy.get(host, 0) * (1 - share), now)
            for host, count in left.items()
        }
        slowest = heapq.nlargest(_HOSTS, busy, key=seconds.__getitem__)
        waits = [self.waits.wait_for(host, left[host], now) for host in slowest]
        retries = self._retries(busy, now)
        stalled = next((what for what, holds in self._stalls.items() if holds()), "")
        if not (stalled or to_do) and self._limits.recrawl.continuous:
            stalled = "a page to fall due"
        return RunProgress(
            elapsed=now - self._began,
            level=planner.order.level,
            summary=summary,
            done=planner.outcomes.total() - planner.outcomes[State.PENDING],
            to_do=to_do,
            rate=rate,
            received=planner.received,
            errors=self._errors.most_common(),
            hosts=len(busy) + len(retries),
            waits=(waits + retries)[:_HOSTS],
            put_off=len(tasks.put_off),
            stalled=stalled,
            seconds_left=None if stalled else self._estimate(to_do, max(seconds.values(), default=0.0), now),
        )

    def _retries(self, busy: dict[str, int], now: float) -> list[Wait]:
        """For hosts whose only URLs are waiting for another try."""
        times: dict[str, list[float]] = {}
        for when, url in self._planner.tasks.retries[:1000]:
            times.setdefault(host_of(url), []).append(when)
        return [
            Wait(host, "back-off", max(min(each) - now, 0), 0, len(each))
            for host, each in times.items()
            if host not in busy
        ]

    def _estimate(self, to_do: int, slowest_host: float, now: float) -> float | None:
        """No sooner than the slowest host is done, nor than all are at the best rate seen."""
        if not (to_do and self._best_rate):
            return None
        seconds, limits, elapsed = max(slowest_host, to_do / self._best_rate), self._limits, now - self._began
        if limits.max_bytes and (received := self._planner.received):
            seconds = min(seconds, elapsed * (limits.max_bytes / received - 1))
        return max(min(seconds, (limits.max_seconds or inf) - elapsed), 0.0)
