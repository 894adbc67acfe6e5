"""The policy that keeps a job fresh: it makes pages due again, and the usual order fetches them.

Invariant: while `Manifest.recrawl` names a serial, a recrawl that began there is unfinished. Whatever has
been visited since is left alone, so the same command resumes it.
"""

import logging
import time
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from egor_scrapy import formatting
from egor_scrapy.job.mark_due import mark, mark_all
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import is_due
from egor_scrapy.job.store.manifest import Revisits
from egor_scrapy.job.store.visit import Change, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.planner.policy import Policy
from egor_scrapy.planner.recrawl.rates import DAY, LEAST_PAUSE, REST_FACTOR, Recrawl
from egor_scrapy.rules.outcomes import State

if TYPE_CHECKING:  # a plain crawl has no use for it
    from egor_scrapy.planner.recrawl.schedule import Schedule

logger = logging.getLogger(__name__)

_WORTH_LOGGING = 60.0  # seconds of sleep


def _in_words(revisits: Revisits) -> str:
    if revisits.budget:
        return f"{revisits.budget:,.0f} revisits a day" + ", weighed by rank" * revisits.by_rank
    return f"each page every {formatting.span(revisits.interval)}"


def _log_next_due(due: float, now: float) -> None:
    logger.info("Nothing is due for %s.", formatting.span(due - now))


class Recrawler(Policy):
    def __init__(
        self, job: JobWriter, state: JobState, draws: DrawFilter, recrawl: Recrawl, put_off_seconds: float
    ) -> None:
        self._recrawl = recrawl
        self.revisits = dict.fromkeys(Change, 0)  # in this run
        self._job, self._state, self._draws = job, state, draws
        self._put_off_seconds = put_off_seconds
        self._mark = partial(mark, state)
        self._schedule: Schedule | None = None
        self._has_hints = False
        now = recrawl.clock()
        self._choose_at = self._rest_until = self._logged_until = -inf
        self._resume_at, self._new_day_at = now + put_off_seconds, now + DAY
        if recrawl.mode == "due" or recrawl.continuous:
            from egor_scrapy.planner.recrawl.schedule import empty_schedule

            given = Revisits(recrawl.interval, recrawl.budget, recrawl.by_rank)
            if not recrawl.keeps_policy and given != job.manifest.revisits:
                job.amend(revisits=given)
            self._schedule, self.replay_from = empty_schedule(job, recrawl), 1
            logger.info("The policy: %s.", _in_words(job.manifest.revisits))

    def replay(self, serial: int, visit: Visit) -> None:
        assert self._schedule is not None
        self._schedule.replay(serial, visit)

    def start(self) -> None:
        job, recrawl, now = self._job, self._recrawl, self._recrawl.clock()
        if not recrawl.mode or (recrawl.mode == "due" and recrawl.continuous):
            return
        if not (resumed := bool(job.manifest.recrawl)):
            job.amend(recrawl=job.journal.next_serial)
        if self._schedule and recrawl.mode == "due":
            count = self._schedule.choose(now, self._mark, before=job.manifest.recrawl)
        else:
            count = mark_all(self._state, before=job.manifest.recrawl)
        tally = job.known.tally.items()
        failed = sum(n for (state, why, _), n in tally if state == State.FAILED and is_due(state, why))
        again = f", and {failed:,} that failed to try again" if failed and recrawl.mode == "all" else ""
        logger.info(
            "%s: %s to revisit%s", "Resuming the recrawl" if resumed else "Recrawl", f"{count:,}", again
        )
        if self._schedule and not count:
            _log_next_due(self._schedule.next_due(now), now)

    def on_visit(self, serial: int, visit: Visit) -> None:
        if visit.previous and visit.is_answer and not visit.is_sitemap and not visit.is_rendered_late:
            self.revisits[visit.change] += 1
        if self._schedule:
            self._schedule.history.note(serial, visit)
            self._has_hints |= bool(visit.hints)
            self._choose_at = min(self._choose_at, self._rest_until)

    @property
    def quiet_seconds(self) -> float:
        """In a continuous run: how long nothing will fall due, as far as is known yet."""
        return self._choose_at - self._recrawl.clock()

    def on_tick(self, *, idle: bool) -> bool:
        if not self._schedule:
            return False
        now = self._recrawl.clock()
        if self._recrawl.continuous:
            return self._continue(self._schedule, now, idle)
        if not (self._has_hints and (idle or now >= self._rest_until)):
            return False
        began, self._has_hints = time.thread_time(), False
        count = self._schedule.choose(now, self._mark, before=self._job.manifest.recrawl, only_announced=True)
        self._rest_until = now + REST_FACTOR * (time.thread_time() - began)
        return bool(count)

    def _continue(self, schedule: "Schedule", now: float, idle: bool) -> bool:
        job, draws, more = self._job, self._draws, False
        if idle and job.manifest.recrawl:
            job.commit()
            job.amend(recrawl=0)
        if now >= self._new_day_at:  # what has failed gets the try that a next run would give it
            self._new_day_at, more = now + DAY, True
            draws.start_over()
        if now >= self._resume_at:
            self._resume_at = now + max(self._put_off_seconds, LEAST_PAUSE)
            if draws.put_off:
                draws.resume_hosts()
                more = True
        if now >= self._choose_at:
            began = time.thread_time()
            more |= bool(schedule.choose(now, self._mark, before=inf))
            self._rest_until = now + max(REST_FACTOR * (time.thread_time() - began), LEAST_PAUSE)
            self._choose_at = max(schedule.next_due(now), self._rest_until)
        if idle and not more and self._logged_until < now < self._choose_at - _WORTH_LOGGING:
            self._logged_until = self._choose_at
            _log_next_due(self._choose_at, now)
        return more

    def summary(self) -> str:
        found = self.revisits
        if not (total := sum(found.values())):
            return ""
        changed, gone, back = found[Change.CHANGED], found[Change.GONE], found[Change.BACK]
        return f"Revisited {total:,}: {changed:,} changed, {gone:,} gone, {back:,} back."
