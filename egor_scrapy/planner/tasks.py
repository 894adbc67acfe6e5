"""The desk hands URLs out as Tasks and takes them back, whatever the order in which they are chosen.

Invariant: a URL is in `state.out` from the time it is drawn to its last Visit of the run. Meanwhile
it is either with a fetcher or waiting here for another try.
"""

import heapq
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from egor_scrapy.job.protocol.messages import Batch, Task
from egor_scrapy.job.sitemaps import FeedsIn
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import GUESSED_HTTPS, Entry, is_due
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.host_caps import HostCaps
from egor_scrapy.planner.mirrors.skipper import MirrorSkipper
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.keys import is_request_key
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import backoff
from egor_scrapy.rules.scope import Rules
from egor_scrapy.rules.urls import host_of, origin_of
from egor_scrapy.rules.watched import Watched
from egor_scrapy.web.pages.sitemaps import is_free
from egor_scrapy.web.warc.write import digest

_PUT_OFF_ORIGINS = 100_000
_REFUSALS_AT_ONCE = 30_000  # then the planner gets to commit, merge files and hear a stop
_LARGEST_DRAW = 2048


class Selection(Protocol):
    """Chooses what the desk hands out: by levels, or best first."""

    level: int
    wake_at: float

    @property
    def idle(self) -> bool: ...
    def select(self, now: float) -> None: ...
    def done(self, url: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Limits:
    """The planner's settings for one run."""

    delay: float = 1.0
    max_lag: float = 10.0
    round_size: int = 50_000
    retry_times: int = 2
    max_pages: int = 0
    max_bytes: int = 0
    max_seconds: float = 0.0
    put_off_seconds: float = 900.0
    stay: bool = False  # the run waits for more seeds where it would have finished
    scope_rules: Rules = ()
    selection: "Callable[[Tasks, Limits], Selection] | None" = None  # breadth first if not given
    feeds_in: FeedsIn = lambda *_: ()
    watched: tuple[str, ...] = ()  # if there are any, the run revisits these and fetches nothing else
    recrawl: Recrawl = field(default_factory=Recrawl)
    fingerprint: Callable[[bytes], str] = digest  # of a recorded reply: it differs if the page has changed


class Tasks:
    def __init__(self, state: JobState, limits: Limits, *, taken_over: float) -> None:
        self.state = state
        self.requests = 0  # of pages, in this run
        self._sitemaps = 0  # requests for those, in this run
        self.with_fetchers: set[str] = set()
        self.put_off: dict[str, Visit] = {}  # by origin
        self.prepare: Callable[[Task, Entry], None] = lambda *_: None  # for a URL that was visited before
        self.admits: Callable[[str, Entry], bool] = lambda *_: True  # to the collection
        self.only: Watched | None = None
        self._limits, self.taken_over = limits, taken_over
        self._batch: Batch = []
        self._refused = 0  # by draws for this batch
        self.retries: list[tuple[float, str]] = []  # a heap
        self._failures: Counter[str] = Counter()
        journal, options = state.job.journal, state.scope.options
        # A URL is drawn once a run, and one that was put off once more for each `resume_hosts`.
        self._run_start = self._call_start = journal.next_serial
        self._caps = HostCaps(options, journal) if any(options.host_caps) else None
        self.mirrors = MirrorSkipper(state, self.put_off) if options.skip_mirrors else None

    @property
    def budget_left(self) -> float:
        budget = self._limits.max_pages
        return budget - self.requests - len(self.with_fetchers) if budget else float("inf")

    @property
    def needs_a_break(self) -> bool:
        """If so, there is no room until the batch has been taken."""
        return self._refused >= _REFUSALS_AT_ONCE

    @property
    def room(self) -> int:
        if self.needs_a_break:
            return 0
        return int(min(self._limits.round_size - len(self.state.out), self.budget_left))

    @property
    def next_retry(self) -> float:
        return self.retries[0][0] if self.retries and self.budget_left > 0 else float("inf")

    def _wanted(self, url: str, entry: Entry) -> bool:
        if self.only is not None and url not in self.only:
            return False
        start = self._call_start if entry.state == State.PENDING else self._run_start
        # A pending URL with no reason was not put off: a refusal of it has been taken back.
        called = entry.reason == Reason.DUE_AGAIN or (
            entry.state == State.PENDING and not entry.reason and self._was_let_go(entry)
        )
        return (entry.visit < start or called) and url not in self.state.out

    def _was_let_go(self, entry: Entry) -> bool:
        return bool(entry.visit) and self.state.job.journal.get(entry.visit).reason is Reason.COLLECTION_CAP

    def draw(self, origin: str, max_depth: int, most: int) -> tuple[list[int], bool]:
        """Hand out URLs of an origin. Returns their depths, and whether it has no more within that depth."""
        if origin in self.put_off:
            return [], True
        depths: list[int] = []
        room = self._caps.room(host_of(origin)) if self._caps else most
        most, known, in_vain = most if room is None else min(most, room), self.state.known, 0
        while (lacking := most - len(depths)) > 0 and not self.needs_a_break:
            # Where a new rule refuses URLs by the million, small draws would be most of the cost.
            asked = max(lacking, min(in_vain, _LARGEST_DRAW))
            drawn = known.draw(origin, max_depth, asked, self._wanted)
            passed: dict[str, Entry] = {}
            is_dry = len(drawn) < asked
            for url, entry in drawn.items():
                if len(passed) == lacking:
                    known.put(url, entry, entry)  # to be drawn again
                    is_dry = False
                elif self._passes(url, entry, room is None):
                    passed[url] = entry
                else:
                    self._refused += 1
            in_vain = 0 if passed else in_vain + len(drawn)
            self.state.out.update(passed)
            self._hand_out(origin, passed)
            depths += [entry.depth for entry in passed.values()]
            self.state.bound_overlay()
            if is_dry:
                return depths, True
        return depths, False

    def due(self, origin: str, max_depth: int, most: int) -> dict[str, Entry]:
        """Draw URLs of an origin without handing them out, for a caller that will choose among them."""
        return {} if origin in self.put_off else self.state.known.draw(origin, max_depth, most, self._wanted)

    def take(self, origin: str, chosen: list[tuple[str, Entry]]) -> tuple[int, list[str]]:
        """Hand out URLs from `due`. Returns how many of the first are dealt with, and those that went out."""
        if origin in self.put_off:
            return len(chosen), []  # they are due again after `resume_hosts`
        room = self._caps.room(host_of(origin)) if self._caps else len(chosen)
        chosen = chosen if room is None else chosen[: max(room, 0)]
        due = dict(chosen)
        if self.state.scope.options.max_collection:  # a page may have been let go while it waited
            now = self.state.known.find(sorted(due))
            due = {url: now[url] for url in due if is_due(now[url].state, now[url].reason)}
        passed = {url: entry for url, entry in due.items() if self._passes(url, entry, room is None)}
        self._refused += len(due) - len(passed)
        self.state.out.update(passed)
        self._hand_out(origin, passed)
        self.state.bound_overlay()
        return len(chosen), list(passed)

    def _passes(self, url: str, entry: Entry, capped: bool) -> bool:
        """The rules may have changed since the URL was merged in, so it is judged once more."""
        reason = self.state.refusal(url, entry)
        if entry.reason == Reason.DUE_AGAIN:  # caps are on what a job takes, and it has this page
            if reason:
                last = self.state.job.journal.get(entry.visit)
                was = last.reason if last.state == entry.state else Reason.NONE
                self.state.put(url, entry._replace(reason=was), entry)
            return not reason
        if not reason and self.mirrors and self.mirrors.skips(url, entry):
            reason = Reason.MIRROR
        if not (reason or capped or self.admits(url, entry)):
            reason = Reason.COLLECTION_CAP
        if reason or capped:
            self.state.put(url, entry._replace(state=State.REFUSED, reason=reason or Reason.HOST_CAP), entry)
        return not (reason or capped)

    def _hand_out(self, origin: str, entries: dict[str, Entry]) -> None:
        host, state = host_of(origin), self.state
        named = state.scope.names(host)
        wait, crawl_delay = state.holds.owed(
            host, now=time.time(), taken_over=self.taken_over, delay=self._limits.delay
        )
        for url, entry in entries.items():
            guessed, again = bool(entry.flags & GUESSED_HTTPS), entry.state == State.FAILED
            last = self._failures.get(url, 0) >= self._limits.retry_times
            task = Task(url, entry.depth, named, guessed, again, last, wait, crawl_delay)
            if entry.flags:
                task.role = state.sitemaps.role(url, entry)
            if is_request_key(url):
                task.request = self._saved_request(url, entry)
            if entry.visit:
                self.prepare(task, entry)
            self._batch.append(task)
            if self._caps:
                self._caps.handed_out(host)
        self.with_fetchers.update(entries)

    def _saved_request(self, url: str, entry: Entry) -> str:
        return (self.state.job.journal.get(entry.parent).requests or {}).get(url, "") if entry.parent else ""

    def take_back(self, visit: Visit, now: float) -> bool:
        """Returns whether the URL is done with for this run."""
        url = visit.url
        self.with_fetchers.remove(url)
        if visit.requested and visit.is_sitemap and is_free(self._sitemaps, pages=self.requests):
            self._sitemaps += 1
        else:
            self.requests += visit.requested
        self._note(visit)
        if visit.state is State.PENDING:
            if len(self.put_off) >= _PUT_OFF_ORIGINS:
                del self.put_off[next(iter(self.put_off))]
            self.put_off[origin_of(url)] = visit
        elif visit.retryable and self._failures[url] < self._limits.retry_times:
            self._failures[url] += 1
            heapq.heappush(self.retries, (now + backoff(self._failures[url]), url))
            return False
        self._finish(url)
        return True

    def count_left_over(self, visit: Visit) -> None:
        if self._caps:
            self._caps.handed_out(host_of(visit.url))
        self._note(visit)

    def _note(self, visit: Visit) -> None:
        if self._caps:
            self._caps.visited(visit)
        if self.mirrors:
            self.mirrors.visited(self.state.out[visit.url].visit, visit)

    def _finish(self, url: str) -> None:
        self._failures.pop(url, None)
        del self.state.out[url]

    def retry(self, now: float) -> list[str]:
        """Hand out the retries whose time has come. Returns those that a host's cap has ruled out."""
        dropped = []
        while self.next_retry <= now:
            url = heapq.heappop(self.retries)[1]
            room = self._caps.room(host_of(url)) if self._caps else 1
            if room is None:
                self._finish(url)
                dropped.append(url)
            elif room > 0:
                self._hand_out(origin_of(url), {url: self.state.out[url]})
            else:
                heapq.heappush(self.retries, (now + 0.2, url))
        return dropped

    def resume_hosts(self) -> None:
        """Give the hosts that were put off another chance."""
        self.put_off.clear()
        self._call_start = self.state.job.journal.next_serial
        self.state.known.forget_draws()

    def start_over(self) -> None:
        """Let whatever is due be drawn once more, as in a new run."""
        self._run_start = self.state.job.journal.next_serial
        self.resume_hosts()

    def take_batch(self) -> Batch:
        batch, self._batch, self._refused = self._batch, [], 0
        return batch
