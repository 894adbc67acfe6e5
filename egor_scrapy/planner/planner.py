"""The planner: one run of a job, as seen from the side that owns the known list."""

import dataclasses
import time
from collections import Counter
from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING

from msgspec.structs import replace

from egor_scrapy.job import reading
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.left_out import count_nofollow
from egor_scrapy.job.protocol.carrier import FINISHED
from egor_scrapy.job.protocol.messages import Batch, Report, Role
from egor_scrapy.job.protocol.rendering import Need, OnSupply
from egor_scrapy.job.runs import Runs
from egor_scrapy.job.seeds.intake import take_inbox
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import SEED
from egor_scrapy.job.store.manifest import RunKind
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.agents.ownership import Ownership
from egor_scrapy.planner.breadth_first import BreadthFirst
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.planner.host_caps import DomainCap, HostCaps
from egor_scrapy.planner.login import Login
from egor_scrapy.planner.memory import refuse_if_too_large
from egor_scrapy.planner.outages import Outages
from egor_scrapy.planner.policy import Policies, Policy
from egor_scrapy.planner.recrawl.recrawler import Recrawler
from egor_scrapy.planner.revisits import RevisitRecorder
from egor_scrapy.planner.seed_outcomes import SeedOutcomes
from egor_scrapy.planner.start import bring_up_to_date, policies_for
from egor_scrapy.planner.takeover import Takeover
from egor_scrapy.planner.tasks import Limits, Tasks
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of

if TYPE_CHECKING:
    from egor_scrapy.planner.agents.files import AgentFiles
    from egor_scrapy.planner.rendering.files import ScriptFiles

_COMMIT_SECONDS = 0.5


class Planner:
    """It has no thread or timer: its caller gives it the time, which is monotonic, and calls at `wake_at`."""

    def __init__(
        self,
        job: JobWriter,
        options: Options,
        limits: Limits,
        now: float,
        policies: Iterable[Policy] = (),
        *,
        carrier_takes_over: bool = False,
    ) -> None:
        """`policies` come after those that the options and the limits call for.

        `carrier_takes_over` is `Takeover`'s `by_carrier`.
        """
        limits = dataclasses.replace(limits, sites=options.sites)
        self.job, self.limits = job, limits
        self.outcomes: Counter[State] = Counter()  # of the URLs done with in this run
        self.received = 0  # bytes
        self.began = now
        self.seeds = SeedOutcomes()
        if options.renders:
            limits.narrow_for_rendering()
        refuse_if_too_large(job, options, limits)
        self.state = JobState(job)
        kind: RunKind = "watch" if limits.watched else "recrawl" if limits.recrawl.mode else "crawl"
        self._runs = Runs(job, self.state, kind)
        quiet_since = job.manifest.quiet_since
        taken_over = time.time() if quiet_since is None else min(quiet_since, time.time())
        if quiet_since is None:  # the last run was killed
            self.state.waits.assume_asked(self.state.waits.by_host, taken_over)
        bring_up_to_date(job, self.state, replace(options, reader_version=reading.READER_VERSION), limits)
        self._draws = DrawFilter(self.state)
        self.recrawler = Recrawler(job, self.state, self._draws, limits.recrawl, limits.put_off_seconds)
        self._login = Login(job, self.state, self._draws, limits.cookies) if options.logs_in else None
        self.ownership = Ownership(self.state, self._draws, limits.recrawl) if self.state.share else None
        chosen = policies_for(
            job, self.state, options, limits, self._draws, ownership=self.ownership, login=self._login
        )
        self.policies = Policies([self.recrawler, *chosen, *policies])
        self.policies.start(job.journal)
        self._save_policies()
        # The stream of a single round is handed over alone, and its links are read from its bodies.
        self._revisits = RevisitRecorder(job, share_bodies=options.follows_links)
        self.tasks = Tasks(
            self.state, limits, self._draws, self.policies, self._revisits, taken_over=taken_over
        )
        self._files: ScriptFiles | None = None
        self.agent_files: AgentFiles | None = None  # the same, for an agent
        if options.renders:
            self.serve_scripts()
        self.order = (limits.selection or BreadthFirst)(self.tasks, limits)
        self._deadline = now + (limits.max_seconds or inf)
        self._commit_at = self._maintain_at = now + _COMMIT_SECONDS
        is_endless = limits.stay or limits.recrawl.continuous
        self.outages = Outages(self._draws, limits.put_off_seconds, is_endless=is_endless)
        self._handed_out = self._is_complete = False
        self.takeover = Takeover(
            job, self.tasks, self.policies, self._store, now, by_carrier=carrier_takes_over
        )

    def serve_scripts(self) -> None:
        """From now on. Another agent may ask for a file before this one has heard that pages are rendered."""
        if self._files is not None:
            return
        from egor_scrapy.planner.agents.files import AgentFiles
        from egor_scrapy.planner.rendering import files, gains

        self.limits.narrow_for_rendering()
        if self.ownership is not None:
            self.agent_files = AgentFiles(self.job, self.tasks, self.limits.retry_times, self.ownership)
        self._files = self.agent_files or files.ScriptFiles(self.tasks, self.limits.retry_times)
        self._gains = gains.GainJudge(self.state)

    def change_options(self, options: Options) -> None:
        """While the run goes. Only patterns, the depth, the caps and rendering may differ."""
        job, old = self.job, self.state.scope.options
        self.state.change_options(options, self.limits.scope_rules)
        save(job, self.state)
        self._save_policies()
        if options.host_caps != old.host_caps:
            self._swap_caps(HostCaps(job, options))
        if options.domain_max_pages != old.domain_max_pages:
            self._swap_caps(DomainCap(job, options))
        if options.render != old.render:
            from egor_scrapy.planner.rendering.choice import RenderChoice

            self.serve_scripts()
            choice = RenderChoice(job, self.state, self.limits) if options.renders else None
            self.policies.swap(RenderChoice, choice, job.journal)
        if options.deepest != old.deepest:
            job.known.forget_draws()

    def _swap_caps(self, caps: Policy) -> None:
        tasks = self.tasks
        self.policies.swap(type(caps), caps, self.job.journal)
        for url in tasks.with_fetchers:
            if url not in tasks.aside or tasks.aside[url][1] is not Role.FILE:
                caps.on_hand_out(url)

    def _save_policies(self) -> None:
        self.job.commit()
        self.job.policy_state.save(self.policies.tables)
        self._policies_saved = self.job.journal.next_serial

    @property
    def idle(self) -> bool:
        return self.takeover.is_done and self.order.idle and (self._files is None or self._files.idle)

    def _store(self, report: Report) -> int:
        """Returns the Visit's serial. If it is of a page, that page must be in `state.out`."""
        visit, fresh, records = report.visit, report.fresh, report.records
        if visit.kind is Kind.PAGE:
            entry = self.state.out[visit.url]
            if self._login is not None and (failure := self._login.judge(visit, entry, records)):
                report.visit = visit = failure
                fresh, records, report.additions = None, b"", None
            if entry.depth != visit.depth:
                fresh = None
            visit.note_entry(entry)
            visit.own_links = self.state.scope.options.link_source != "page"
            if entry.flags & SEED and not self.job.journal.last_answer(entry.visit):
                self.seeds.check(visit, self.state.scope)
            records = self._revisits.compare(visit, entry, records)
            if visit.not_modified:
                fresh = None
            count_nofollow(visit, self.state.scope)
            if report.additions is not None and self._files is not None:
                visit.gained = self._gains.has_gained(visit.url, report.additions)
        self.state.settle(serial := self.job.record(visit, records), visit, fresh)
        return serial

    def report(self, report: Report, now: float) -> None:
        visit = report.visit
        if report.cookies:
            self.policies.on_cookies(report.cookies)
        if (is_page := visit.kind is Kind.PAGE) and visit.url not in self.tasks.with_fetchers:
            return  # late: it was settled by another fetcher
        if report.recalled:
            self.tasks.recall(visit.url)
            if self._files is not None:
                self._files.on_recall(visit.url)
            return
        self.received += visit.size
        if visit.requests:
            self.tasks.note_requests(visit.requests)
        if is_page and self._files is not None:
            self._files.before_store(visit)
        serial = self._store(report)
        visit = report.visit
        if is_page and self.tasks.take_back(visit, now):
            self.outcomes[visit.state] += 1
            self.outages.note(visit)
            self.order.done(visit.url)
            if visit.flags & SEED:
                self.seeds.note_done(visit)
        self.policies.on_visit(serial, visit)
        if is_page and self._files is not None:
            self._files.on_visit(serial, visit, now)
        if visit.pause > 2 * _COMMIT_SECONDS and (
            visit.kind is Kind.ROBOTS or visit.retryable or visit.retry_after
        ):
            self._commit_at = now  # a kill must not make us forget what the host has just asked for

    def take_in(self, visit: Visit) -> None:
        """One that another agent has sent."""
        self.state.settle(serial := self.job.record(visit, b""), visit)
        self.policies.on_visit(serial, visit)

    def ask(self, need: Need, answer: OnSupply) -> None:
        """`answer` is called at once if the job holds the file, and else when its Report has come."""
        if self._files is not None:
            self._files.ask(need, answer)

    def next_batch(self, now: float) -> Batch:
        if self.cap_reached(now) or not self.takeover.finish_if_due(now):
            return []
        self.outages.resume_if_due(now)
        for url in self.tasks.retry(now):
            self.order.done(url)
        if self._files is not None:
            self._files.retry(now)
        self.order.select(now)
        if self.order.idle and take_inbox(self.job, self.state):
            self.order.select(now)
        while self.order.idle and self.policies.on_idle():
            self.order.select(now)
        if self._handed_out:  # a pass may end just as the next falls due
            self._advance_runs()
        while self.policies.on_tick(idle=self.order.idle) or (self.order.idle and self.policies.on_idle()):
            self.order.select(now)
        self._advance_runs()
        self._is_complete = self.order.idle and not self._awaits_agents
        batch = self.tasks.take_batch()
        self._handed_out |= bool(batch)
        return batch

    def _advance_runs(self) -> None:
        if self.limits.recrawl.continuous:
            interval = self.job.manifest.revisits.interval
            self._runs.advance(
                idle=self.order.idle, interval=interval, quiet_seconds=self.recrawler.quiet_seconds
            )
        elif self.limits.stay:
            self._runs.advance(idle=self.order.idle)

    def commit_if_due(self, now: float) -> None:
        if now >= self._commit_at:
            self._commit_at = now + _COMMIT_SECONDS
            self.job.commit()

    def maintain(self, now: float) -> None:
        """Commit, read the inbox, and make a checkpoint, when their time has come."""
        self.commit_if_due(now)
        if now < self._maintain_at:
            return
        self._maintain_at = now + _COMMIT_SECONDS
        if not take_inbox(self.job, self.state) and self.job.needs_checkpoint:
            save(self.job, self.state)
        if self._policies_saved < self.job.journal.first:
            self._save_policies()

    @property
    def wake_at(self) -> float:
        return min(self._commit_at, self.tasks.next_retry, self.order.wake_at, self._deadline)

    @property
    def finished(self) -> bool:
        """After `next_batch`: whether the run has nothing more to fetch, now or later."""
        return self.idle and not (self.limits.recrawl.continuous or self._awaits_agents)

    @property
    def _awaits_agents(self) -> bool:
        return self.ownership is not None and self.ownership.ended != FINISHED

    def cap_reached(self, now: float) -> str | None:
        """The name of a cap on this run that leaves no more to do."""
        if self.ownership is not None:  # the caps are for all agents together
            if (why := self.ownership.ended) and not (why == FINISHED and self.idle):
                return "shutdown" if why == FINISHED else why
        elif 0 < self.limits.max_pages <= self.tasks.requests:
            return "max_pages"
        elif 0 < self.limits.max_bytes <= self.received:
            return "max_bytes"
        return "max_time" if now >= self._deadline else None

    def _has_just_finished(self) -> bool:
        """A run whose last page was also the last that a cap allowed."""
        self.state.merge()
        summary = Summary.of(self.job.known.tally, self.state.scope.options.deepest)
        return not (summary.to_fetch or summary.reasons[State.FETCHED][Reason.DUE_AGAIN])

    def close(self) -> None:
        """End the run. No fetcher may be at work."""
        complete = self._is_complete or (
            self._handed_out and not self._awaits_agents and self._has_just_finished()
        )
        self.state.waits.assume_asked(map(host_of, self.tasks.with_fetchers), time.time())
        save(
            self.job,
            self.state,
            last=True,
            recrawl=0 if complete and not self.limits.watched else self.job.manifest.recrawl,
            quiet_since=time.time() if self._handed_out else self.tasks.taken_over,
            **(self._runs.completion() if complete else {}),
        )
        self._save_policies()
