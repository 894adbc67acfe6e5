"""Handing URLs out as Tasks and taking them back, whatever the order in which they are chosen.

Invariant: a URL is in `state.out` from the time it is drawn to its last Visit of the run. Meanwhile
it is either with a fetcher or waiting here for another try.
"""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from egor_scrapy.job.mark_due import unmark
from egor_scrapy.job.protocol.messages import Batch, Role, SiteCookies, Task
from egor_scrapy.job.protocol.rendering import FileRequest
from egor_scrapy.job.sitemaps import role_of
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import GUESSED_HTTPS, Entry, deepest_due, is_due
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.planner.policy import Policies
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.planner.referrers import Referrers
from egor_scrapy.planner.request_options import options_of
from egor_scrapy.planner.revisits import RevisitRecorder
from egor_scrapy.rules.keys import is_route_key
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import backoff
from egor_scrapy.rules.scope import Rules
from egor_scrapy.rules.sites import Sites, rule_of
from egor_scrapy.rules.urls import host_of, origin_of
from egor_scrapy.web.pages.sitemaps import is_exempt_from_budget

STEERED_LIMITS = {"DOWNLOAD_DELAY": "delay", "EGOR_MAX_PAGES": "max_pages", "EGOR_MAX_BYTES": "max_bytes"}
_REFUSALS_AT_ONCE = 30_000  # then the planner gets to commit, merge files and see a request to stop
_EMPTY_DRAWS_AT_ONCE = 1000  # likewise, as a sweep may find thousands of origins that are done already
_LARGEST_DRAW = 2048
_RENDERED_ROUND = 1000  # each URL that is out may be a reply in a fetcher's memory, waiting for the browser


class Selection(Protocol):
    """Chooses which URLs are handed out: by levels, or best first."""

    level: int
    wake_at: float

    @property
    def idle(self) -> bool: ...
    def select(self, now: float) -> None: ...
    def done(self, url: str) -> None: ...


@dataclass(slots=True)
class Limits:
    """The planner's settings for one run. Only its own methods change them."""

    delay: float = 1.0
    host_delays: Mapping[str, float] = field(default_factory=dict)  # of hosts that have their own
    sites: Sites = field(default_factory=dict)
    max_lag: float = 10.0
    round_size: int = 50_000
    retry_times: int = 2
    max_pages: int = 0
    max_bytes: int = 0
    max_seconds: float = 0.0
    put_off_seconds: float = 900.0
    stay: bool = False  # the run waits for more seeds where it would have finished
    scope_rules: Rules = ()
    cookies: Mapping[str, SiteCookies] = field(default_factory=dict, repr=False)  # the user's, by site
    selection: "Callable[[Tasks, Limits], Selection] | None" = None  # breadth first if not given
    watched: tuple[str, ...] = ()  # if there are any, the run revisits these and fetches nothing else
    contact: str = ""
    flagged: frozenset[str] = frozenset()  # the settings that were given for this very run
    recrawl: Recrawl = field(default_factory=Recrawl)

    def delay_of(self, host: str) -> float:
        return float(rule_of(self.sites, host, "delay", self.host_delays.get(host, self.delay)))

    def steer(self, settings: Mapping[str, Any]) -> None:
        """Take those of `egor set`'s settings that are limits."""
        for name in settings.keys() & STEERED_LIMITS:
            setattr(self, STEERED_LIMITS[name], settings[name])

    def narrow_for_rendering(self) -> None:
        self.round_size = min(self.round_size, _RENDERED_ROUND)


class Tasks:
    def __init__(
        self,
        state: JobState,
        limits: Limits,
        draws: DrawFilter,
        policies: Policies,
        revisits: RevisitRecorder,
        *,
        taken_over: float,
    ) -> None:
        self.state, self.put_off, self.taken_over = state, draws.put_off, taken_over
        self._limits, self._draws, self._policies, self._revisits = limits, draws, policies, revisits
        self.is_closed = draws.is_closed
        self._referrers = Referrers(state.job)
        self.requests = 0  # of pages, in this run
        self.edition = 0  # of the rules
        self._recalls = 0
        self._sitemaps = 0  # requests for those, in this run
        self.with_fetchers: set[str] = set()
        self.aside: dict[str, tuple[FileRequest, Role]] = {}  # those of them that scripts are waiting for
        self._batch: Batch = []
        self._refused = self._empty_draws = 0  # by draws for this batch
        self.retries: list[tuple[float, str]] = []  # a heap
        self._failures: Counter[str] = Counter()
        self._own_retry_times: dict[str, int] = {}  # of the Requests that are out and name one
        self.has_priorities = False  # whether any Request of this run has one
        self._has_errbacks = state.scope.options.link_source == "requests"  # whether any may have one

    @property
    def depth_limit(self) -> int:
        return deepest_due(self.state.scope.deepest)  # steering may change it

    @property
    def budget_left(self) -> float:
        budget = min(self._limits.max_pages or float("inf"), self._policies.allowance())
        return budget - self.requests - len(self.with_fetchers) + len(self.aside)

    @property
    def must_yield(self) -> bool:
        """If so, there is no room until the batch has been taken."""
        return self._refused >= _REFUSALS_AT_ONCE or self._empty_draws >= _EMPTY_DRAWS_AT_ONCE

    @property
    def room(self) -> int:
        if self.must_yield:
            return 0
        return int(min(self._limits.round_size - len(self.state.out), self.budget_left))

    @property
    def next_retry(self) -> float:
        return self.retries[0][0] if self.retries and self.budget_left > 0 else float("inf")

    def note_new_rules(self) -> None:
        self.edition += 1

    def _passes_over(self, origin: str) -> bool:
        return self.is_closed(origin) or self._policies.diverts(origin)

    def is_past_cap(self, origin: str) -> bool:
        return self._policies.room(host_of(origin)) is None

    def _wanted(self, url: str, entry: Entry) -> bool:
        return self._draws.allows(url, entry) and self._policies.covers(url)

    def draw(self, origin: str, max_depth: int, most: int) -> tuple[list[int], bool]:
        """Hand out URLs of an origin. Returns their depths, and whether it has no more within that depth."""
        if self._passes_over(origin):
            return [], True
        depths: list[int] = []
        room = self._policies.room(host_of(origin))
        most, known, refused_in_a_row = most if room is None else min(most, room), self.state.known, 0
        while (lacking := most - len(depths)) > 0 and not self.must_yield:
            # Where a new rule refuses URLs by the million, small draws would be most of the cost.
            asked = max(lacking, min(refused_in_a_row, _LARGEST_DRAW))
            drawn = known.draw(origin, max_depth, asked, self._wanted)
            self._empty_draws += not drawn
            passed: dict[str, Entry] = {}
            exhausted = len(drawn) < asked
            for url, entry in drawn.items():
                if len(passed) == lacking:
                    known.put(url, entry, entry)  # to be drawn again
                    exhausted = False
                elif self._passes(url, entry):
                    passed[url] = entry
                else:
                    self._refused += 1
            refused_in_a_row = 0 if passed else refused_in_a_row + len(drawn)
            self.state.mark_out(passed)
            self._hand_out(origin, passed)
            depths += [entry.depth for entry in passed.values()]
            self.state.job.bound_overlay()
            if exhausted:
                return depths, True
        return depths, False

    def due(self, origin: str, max_depth: int, most: int) -> dict[str, Entry]:
        """Draw URLs of an origin without handing them out, for a caller that will choose among them."""
        return (
            {} if self._passes_over(origin) else self.state.known.draw(origin, max_depth, most, self._wanted)
        )

    def take(self, origin: str, chosen: list[tuple[str, Entry]]) -> tuple[int, list[str]]:
        """Hand out URLs from `due`. Returns how many of the first are dealt with, and those that went out."""
        if self._passes_over(origin):
            return len(chosen), []  # they are due again after `resume_hosts`
        room = self._policies.room(host_of(origin))
        chosen = chosen if room is None else chosen[: max(room, 0)]
        due = dict(chosen)
        options = self.state.scope.options
        if options.max_collection or options.renders:  # it may have been evicted or fetched meanwhile
            due = {url: entry for url, entry in due.items() if url not in self.aside}
            now = self.state.known.find(sorted(due))
            due = {url: now[url] for url in due if is_due(now[url].state, now[url].reason)}
        passed = {url: entry for url, entry in due.items() if self._passes(url, entry)}
        self._refused += len(due) - len(passed)
        self.state.mark_out(passed)
        self._hand_out(origin, passed)
        self.state.job.bound_overlay()
        return len(chosen), list(passed)

    def _passes(self, url: str, entry: Entry, *, was_admitted: bool = False) -> bool:
        """The rules may have changed since the URL was merged in, so it is judged once more."""
        if self.edition and (limit := self.state.scope.deepest) is not None and entry.depth > limit:
            return False  # it stays as it is
        reason = self.state.judge.refusal(url, entry)
        if entry.reason == Reason.DUE_AGAIN:  # policies limit what a job takes, and it has this page
            if reason:
                unmark(self.state, url, entry)
        elif reason := reason or (Reason.NONE if was_admitted else self._policies.refusal(url, entry)):
            self.state.put(url, entry._replace(state=State.REFUSED, reason=reason), entry)
        return not reason

    def take_over(self, now: float) -> None:
        """An earlier run's fetchers may have asked any host until now."""
        self.taken_over = now
        self.state.waits.assume_asked(self.state.waits.by_host, now)

    def _hand_out(self, origin: str, entries: dict[str, Entry]) -> None:
        host, state = host_of(origin), self.state
        named, favoured = state.scope.names(host), self._policies.favours(host)
        wait, crawl_delay = state.waits.owed(
            host, now=time.time(), taken_over=self.taken_over, delay=self._limits.delay_of(host)
        )
        address_waits = state.waits.owed_by_address(time.time()) or None
        has_callbacks = state.scope.options.has_callbacks
        for url, entry in entries.items():
            guessed, again = bool(entry.flags & GUESSED_HTTPS), entry.state == State.FAILED
            last = self._failures.get(url, 0) >= self._limits.retry_times
            task = Task(url, entry.depth, named, guessed, again, last, wait, crawl_delay, favoured=favoured)
            task.address_waits, address_waits, task.edition = address_waits, None, self.edition
            if entry.flags:
                task.role = role_of(url, entry, state.scope)
                task.referer = self._referrers.referer_of(url, entry)
            task.request = state.job.journal.saved_request(url, entry, links_too=has_callbacks)
            if task.request or has_callbacks:
                self._prepare_request(task)
            if entry.visit:
                self._revisits.prepare(task, entry)
            self._batch.append(task)
            if url in self.aside:
                task.file, task.role = self.aside[url]
                task.request, task.referer, task.last = "", "", True
            else:
                self._policies.prepare(task, entry)
            if task.role is not Role.FILE:
                self._policies.on_hand_out(url)
        self.with_fetchers.update(entries)

    def _prepare_request(self, task: Task) -> None:
        task.tries = self._failures.get(task.url, 0)
        if not task.request:
            return
        options = options_of(task.request)
        task.priority = options.priority + options.priority_gain
        task.has_errback = bool(options.errback or options.unsaved)
        self._has_errbacks |= task.has_errback
        task.skips_robots = bool(options.meta.dont_obey_robotstxt)
        self.has_priorities |= bool(options.priority)
        if isinstance(most := options.meta.max_retry_times, int):
            self._own_retry_times[task.url], task.last = most, task.tries >= most

    def note_requests(self, saved: Mapping[str, str]) -> None:
        self.has_priorities = self.has_priorities or any(options_of(each).priority for each in saved.values())

    def hand_out_aside(self, key: str, entry: Entry, request: FileRequest, role: Role) -> None:
        """For a page in the browser. No order drew it, no budget counts it, and the caller retries it."""
        self.aside[key] = request, role
        self.state.mark_out({key: entry})
        self._hand_out(origin_of(key), {key: entry})

    def take_back(self, visit: Visit, now: float) -> bool:
        """Returns whether a URL that the order drew is done with for this run."""
        url = visit.url
        self.with_fetchers.remove(url)
        if self.aside.pop(url, None):
            self._finish(url)
            return False
        if (
            visit.requested
            and visit.is_sitemap
            and is_exempt_from_budget(self._sitemaps, pages=self.requests)
        ):
            self._sitemaps += 1
        else:
            self.requests += visit.requested or (bool(visit.reused) and is_route_key(url))
        if visit.state is State.PENDING:
            is_dead = visit.cause not in (Reason.NONE, Reason.HTTP_STATUS)
            self._draws.put_off_origin(visit, for_errbacks=is_dead and self._has_errbacks)
        elif visit.retryable and self._failures[url] < self._own_retry_times.get(
            url, self._limits.retry_times
        ):
            self._failures[url] += 1
            heapq.heappush(self.retries, (now + backoff(self._failures[url]), url))
            return False
        self._finish(url)
        return True

    def recall(self, url: str) -> None:
        """It waits as a retry does, but goes before those, in the order in which it came back."""
        self.with_fetchers.remove(url)
        self._policies.on_recall(url)
        if self.aside.pop(url, None):  # whoever waits for it asks again
            self._give_back(url, self.state.known.get(url))
            return
        self._recalls += 1
        heapq.heappush(self.retries, (-1 / self._recalls, url))

    def _finish(self, url: str) -> None:
        self._failures.pop(url, None)
        self._own_retry_times.pop(url, None)
        self.state.mark_back(url)

    def _give_back(self, url: str, entry: Entry | None) -> None:
        """It may be drawn again, if it is due. A script's file has no entry until its first Visit."""
        self._finish(url)
        if entry:
            self.state.known.put(url, entry, entry)

    def retry(self, now: float) -> list[str]:
        """Hand out the retries whose time has come. Returns those that a policy has ruled out."""
        dropped = []
        while self.next_retry <= now:
            url = heapq.heappop(self.retries)[1]
            room = self._policies.room(host_of(url))
            entry = self.state.out[url]
            if self._policies.diverts(origin_of(url)):
                self._give_back(url, entry)
                dropped.append(url)
            elif self.edition and not self._passes(url, entry, was_admitted=True):
                self._finish(url)
                dropped.append(url)
            elif room is None:
                if entry.state == State.FAILED:
                    self._finish(url)
                else:  # it was recalled, and is refused when it is drawn again
                    self._give_back(url, entry)
                dropped.append(url)
            elif room > 0:
                self._hand_out(origin_of(url), {url: entry})
            else:
                heapq.heappush(self.retries, (now + 0.2, url))
        return dropped

    def take_batch(self) -> Batch:
        batch, self._batch = self._batch, []
        self._refused = self._empty_draws = 0
        return batch
