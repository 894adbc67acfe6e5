"""The part of a run that keeps a job fresh: it makes pages due again, and the usual order fetches them.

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
from egor_scrapy.job.store.folder import JobWriter
from egor_scrapy.job.store.manifest import Revisits
from egor_scrapy.job.store.visit import Change, Kind, Visit
from egor_scrapy.planner.recrawl.rates import DAY
from egor_scrapy.planner.tasks import Limits, Tasks

if TYPE_CHECKING:  # a plain crawl has no use for it
    from egor_scrapy.planner.recrawl.policy import Policy

logger = logging.getLogger(__name__)

_LEAST_PAUSE = 0.5
_WORTH_SAYING = 60.0  # seconds of sleep
_REST = 20  # a choice is a pass over every page, so it is followed by this many times its cost of rest


def _in_words(policy: Revisits) -> str:
    if policy.budget:
        return f"{policy.budget:,.0f} revisits a day" + ", weighed by rank" * policy.by_rank
    return f"each page every {formatting.span(policy.interval)}"


def _say_when(due: float, now: float) -> None:
    logger.info("Nothing is due for %s.", formatting.span(due - now))


class Recrawler:
    def __init__(self, job: JobWriter, tasks: Tasks, limits: Limits) -> None:
        recrawl, state = limits.recrawl, tasks.state
        self.revisits = dict.fromkeys(Change, 0)  # in this run
        self._job, self._tasks, self._recrawl, self._limits = job, tasks, recrawl, limits
        self._mark = partial(mark, state)
        self._policy: Policy | None = None
        self._has_hints = False
        now = recrawl.clock()
        self._choose_at = self._rest_until = self._review_at = self._said_until = -inf
        self._resume_at, self._new_day_at = now + limits.put_off_seconds, now + DAY
        self.collection = None
        if state.scope.options.max_collection:
            from egor_scrapy.planner.recrawl.collection_cap import Collection

            self.collection = Collection(job, state, recrawl.clock)
            tasks.admits = self.collection.admits
        if recrawl.mode == "due" or recrawl.continuous:
            from egor_scrapy.planner.recrawl.policy import policy_of

            given = Revisits(recrawl.interval, recrawl.budget, recrawl.by_rank)
            if not recrawl.keeps_policy and given != job.manifest.revisits:
                job.amend(revisits=given)
            self._policy = policy_of(job, recrawl)
            logger.info("The policy: %s.", _in_words(job.manifest.revisits))
        if recrawl.mode == "all" or (recrawl.mode and not recrawl.continuous):
            self._begin(now)

    def _begin(self, now: float) -> None:
        job = self._job
        if not (resumed := bool(job.manifest.recrawl)):
            job.amend(recrawl=job.journal.next_serial)
        if self._policy and self._recrawl.mode == "due":
            count = self._policy.choose(now, self._mark, before=job.manifest.recrawl)
        else:
            count = mark_all(self._tasks.state, before=job.manifest.recrawl)
        logger.info("%s: %s to revisit", "Resuming the recrawl" if resumed else "Recrawl", f"{count:,}")
        if self._policy and not count:
            _say_when(self._policy.next_due(now), now)

    def note(self, serial: int, visit: Visit) -> None:
        if visit.kind is Kind.PAGE and visit.previous and visit.is_answer and not visit.is_sitemap:
            self.revisits[visit.change] += 1
        if self._policy:
            self._policy.history.note(serial, visit)
            self._has_hints |= bool(visit.hints)
            self._choose_at = min(self._choose_at, self._rest_until)
        if self.collection:
            self.collection.note(visit)

    @property
    def rest(self) -> float:
        """In a continuous run: the seconds in which nothing falls due, as far as is known yet."""
        return self._choose_at - self._recrawl.clock()

    def make_due(self, *, idle: bool) -> bool:
        """Returns whether there may be more to fetch."""
        if not (self._policy or self.collection):
            return False
        now, continuous, more = self._recrawl.clock(), self._recrawl.continuous, False
        if continuous:
            more = self._go_on(now, idle)
        elif self._policy and self._has_hints and (idle or now >= self._rest_until):
            began, self._has_hints = time.thread_time(), False
            before = self._job.manifest.recrawl
            more = bool(self._policy.choose(now, self._mark, before=before, only_announced=True))
            self._rest_until = now + _REST * (time.thread_time() - began)
        collection = self.collection
        if collection and not collection.is_reviewed and (now >= self._review_at if continuous else idle):
            began = time.thread_time()
            more |= bool(collection.review())
            self._review_at = now + max(_REST * (time.thread_time() - began), _LEAST_PAUSE)
        return more

    def _go_on(self, now: float, idle: bool) -> bool:
        assert self._policy is not None
        job, tasks, more = self._job, self._tasks, False
        if idle and job.manifest.recrawl:
            job.commit()
            job.amend(recrawl=0)
        if now >= self._new_day_at:  # what has failed gets the try that a next run would give it
            self._new_day_at, more = now + DAY, True
            tasks.start_over()
            if self.collection:
                self.collection.forget_invitations()
        if now >= self._resume_at:
            self._resume_at = now + max(self._limits.put_off_seconds, _LEAST_PAUSE)
            if tasks.put_off:
                tasks.resume_hosts()
                more = True
        if now >= self._choose_at:
            began = time.thread_time()
            more |= bool(self._policy.choose(now, self._mark, before=inf))
            self._rest_until = now + max(_REST * (time.thread_time() - began), _LEAST_PAUSE)
            self._choose_at = max(self._policy.next_due(now), self._rest_until)
        if idle and not more and self._said_until < now < self._choose_at - _WORTH_SAYING:
            self._said_until = self._choose_at
            _say_when(self._choose_at, now)
        return more
