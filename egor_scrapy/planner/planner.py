"""The planner: one run of a job, as seen from the side that owns the known list."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from math import inf

from egor_scrapy.job.protocol.messages import Batch, Report
from egor_scrapy.job.runs import Runs
from egor_scrapy.job.seeds.intake import save, take_inbox
from egor_scrapy.job.state import OVERLAY_URLS, JobState, stays_in_domain
from egor_scrapy.job.store.entry import GUESSED_HTTPS, SEED
from egor_scrapy.job.store.folder import JobWriter
from egor_scrapy.job.store.manifest import RunKind
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.breadth_first import BreadthFirst
from egor_scrapy.planner.recrawl.recrawler import Recrawler
from egor_scrapy.planner.recrawl.watching import Watching
from egor_scrapy.planner.revisits import Versions
from egor_scrapy.planner.takeover import Takeover
from egor_scrapy.planner.tasks import Limits, Tasks
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import normalize, origin_of

logger = logging.getLogger(__name__)

_COMMIT_SECONDS = 0.5
# A journal this long is taken into the known list, which bounds the time to replay it.
_JOURNAL_VISITS, _JOURNAL_BYTES = 30_000, 24 * 2**20
_SEED_WARNINGS = 10


class Planner:
    """It has no thread or timer: its caller gives it the time, which is monotonic, and calls at `wake_at`."""

    def __init__(self, job: JobWriter, options: Options, limits: Limits, now: float) -> None:
        self.job, self._limits = job, limits
        self.outcomes: Counter[State] = Counter()  # of the URLs done with in this run
        self.received = 0  # bytes
        self.began = now
        self.lost_seeds: list[Visit] = []  # the first few that failed, were refused or are gone
        self.on_visit: Callable[[Visit], None] = lambda _: None  # called once it is in the known list
        self.state = JobState(job)
        kind: RunKind = "watch" if limits.watched else "recrawl" if limits.recrawl.mode else "crawl"
        self._runs = Runs(job, self.state, kind)
        self.state.change_options(options, limits.scope_rules)
        if options.sitemaps and not job.manifest.options.sitemaps:
            self.state.sitemaps.turn_on(limits.feeds_in)
        quiet_since = job.manifest.quiet_since
        taken_over = time.time() if quiet_since is None else min(quiet_since, time.time())
        take_inbox(job, self.state)
        save(job, self.state, quiet_since=None)
        self.tasks = Tasks(self.state, limits, taken_over=taken_over)
        # The stream of a single round is handed over alone, and its links are read from its bodies.
        self._versions = Versions(job, limits.fingerprint, share_bodies=options.follows_links)
        self.tasks.prepare = self._versions.prepare
        self.recrawler = Recrawler(job, self.tasks, limits)
        self._watching = Watching(self.tasks, limits.watched) if limits.watched else None
        self.order = (limits.selection or BreadthFirst)(self.tasks, limits)
        self._deadline = now + (limits.max_seconds or inf)
        self._commit_at = self._housework_at = now + _COMMIT_SECONDS
        self._put_off_seconds = limits.put_off_seconds
        self._resume_at = inf
        self._fetched_at_call = 0
        self._handed_out = self._is_through = False
        self._seed_warnings = 0
        self.takeover = Takeover(job, self.tasks, self.recrawler, self._store, now)

    @property
    def idle(self) -> bool:
        return self.takeover.is_done and self.order.idle

    def _store(self, report: Report) -> int:
        """Returns the Visit's serial. If it is of a page, that page must be in `state.out`."""
        visit, fresh, records = report.visit, report.fresh, report.records
        if is_page := visit.kind is Kind.PAGE:
            entry = self.state.out[visit.url]
            if entry.depth != visit.depth:
                fresh = None
            visit.note_entry(entry)
            if entry.flags & SEED and not self.job.journal.last_answer(entry.visit):
                self._mind_seed(visit)
            records = self._versions.take(visit, entry, records)
            if visit.not_modified:
                fresh = None
        self.state.settle(serial := self.job.record(visit, records), visit, fresh)
        self.on_visit(visit)
        if self._watching and is_page:
            self._watching.follow(visit)
        return serial

    def report(self, report: Report, now: float) -> None:
        visit = report.visit
        if (is_page := visit.kind is Kind.PAGE) and visit.url not in self.tasks.with_fetchers:
            return  # late: it was settled by another fetcher
        self.received += visit.size
        serial = self._store(report)
        if is_page and self.tasks.take_back(visit, now):
            self.outcomes[visit.state] += 1
            self.order.done(visit.url)
            lost = (
                visit.state in (State.FAILED, State.REFUSED) or visit.status >= 400
            ) and not visit.redirect
            if lost and visit.flags & SEED and len(self.lost_seeds) < _SEED_WARNINGS:
                self.lost_seeds.append(visit)
        self.recrawler.note(serial, visit)
        if visit.pause > 2 * _COMMIT_SECONDS and (visit.kind is Kind.ROBOTS or visit.retryable):
            self._commit_at = now  # a kill must not make us forget what the host has just asked for

    def _mind_seed(self, visit: Visit) -> None:
        if visit.flags & GUESSED_HTTPS and {visit.reason, visit.cause} & {Reason.CONNECT, Reason.TLS}:
            visit.state, visit.reason, visit.retryable = State.REFUSED, Reason.NO_HTTPS, False
            visit.redirect = normalize("http" + visit.url.removeprefix("https")) or ""
        elif (
            visit.redirect
            and self._seed_warnings < _SEED_WARNINGS
            and not stays_in_domain(visit.url, visit.redirect)
            and self.state.scope.site_refusal(visit.redirect)
        ):
            self._seed_warnings += 1
            logger.warning(
                "The seed %s redirects to another site, %s, which is out of scope. "
                "To crawl that site, use this seed instead: %s",
                *(visit.url, origin_of(visit.redirect), visit.redirect),
            )

    def next_batch(self, now: float) -> Batch:
        if self.cap_reached(now) or not self.takeover.finish_if_due(now):
            return []
        self._resume_hosts(now)
        for url in self.tasks.retry(now):
            self.order.done(url)
        self.order.select(now)
        if self.order.idle and take_inbox(self.job, self.state):
            self.order.select(now)
        while self.order.idle and self.tasks.mirrors and self.tasks.mirrors.review():
            self.order.select(now)
        if self._handed_out:  # a pass may end just as the next falls due
            self._turn_runs()
        while self.recrawler.make_due(idle=self.order.idle):
            self.order.select(now)
        self._turn_runs()
        self._is_through = self.order.idle
        batch = self.tasks.take_batch()
        self._handed_out |= bool(batch)
        return batch

    def _turn_runs(self) -> None:
        if self._limits.recrawl.continuous:
            interval = self.job.manifest.revisits.interval
            self._runs.go_on(idle=self.order.idle, interval=interval, rest=self.recrawler.rest)
        elif self._limits.stay:
            self._runs.go_on(idle=self.order.idle)

    def _resume_hosts(self, now: float) -> None:
        """Hosts that were put off are tried again, ever more rarely, while other hosts give pages."""
        if self.tasks.put_off and self._resume_at == inf:
            self._resume_at = now + self._put_off_seconds
        if now >= self._resume_at and self.outcomes[State.FETCHED] > self._fetched_at_call:
            self._fetched_at_call, self._resume_at = self.outcomes[State.FETCHED], inf
            self._put_off_seconds = min(2 * self._put_off_seconds, 32 * self._limits.put_off_seconds)
            self.tasks.resume_hosts()

    def commit_if_due(self, now: float) -> None:
        if now >= self._commit_at:
            self._commit_at = now + _COMMIT_SECONDS
            self.job.commit()

    def keep_house(self, now: float) -> None:
        """Commit, look into the inbox, and make a checkpoint, when their time has come."""
        self.commit_if_due(now)
        if now < self._housework_at:
            return
        self._housework_at = now + _COMMIT_SECONDS
        job, journal = self.job, self.job.journal
        if not take_inbox(job, self.state) and (
            journal.next_serial - journal.first > _JOURNAL_VISITS
            or journal.open_size > _JOURNAL_BYTES
            or len(job.known.overlay) > OVERLAY_URLS
            or job.has_spilled
        ):
            save(job, self.state)

    @property
    def wake_at(self) -> float:
        return min(self._commit_at, self.tasks.next_retry, self.order.wake_at, self._deadline)

    @property
    def finished(self) -> bool:
        """After `next_batch`: whether the run has nothing more to fetch, now or later."""
        return self.idle and not self._limits.recrawl.continuous

    def cap_reached(self, now: float) -> str | None:
        """The name of a cap on this run that leaves no more to do."""
        if 0 < self._limits.max_pages <= self.tasks.requests:
            return "max_pages"
        if 0 < self._limits.max_bytes <= self.received:
            return "max_bytes"
        return "max_time" if now >= self._deadline else None

    def _has_just_finished(self) -> bool:
        """A run whose last page was also the last that a cap allowed."""
        self.state.merge()
        summary = Summary.of(self.job.known.tally, self.state.scope.options.depth_limit)
        return not (summary.to_fetch or summary.reasons[State.FETCHED][Reason.DUE_AGAIN])

    def close(self) -> None:
        """End the run. No fetcher may be at work."""
        through = self._is_through or (self._handed_out and self._has_just_finished())
        save(
            self.job,
            self.state,
            last=True,
            recrawl=0 if through and not self._watching else self.job.manifest.recrawl,
            quiet_since=time.time() if self._handed_out else self.tasks.taken_over,
            **(self._runs.completion() if through else {}),
        )
