"""Taking a job over from a run whose fetchers, on other machines, may have outlived it.

Invariant: nothing is handed out until none of them can ask a host again. What they fetched meanwhile is
stored, so that it need not be asked for twice.
"""

import logging
import time
from collections.abc import Callable
from math import inf

from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store.entry import Entry, is_due
from egor_scrapy.job.store.manifest import Leases
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.policy import Policies
from egor_scrapy.planner.tasks import Tasks
from egor_scrapy.rules.outcomes import State

logger = logging.getLogger(__name__)


class Takeover:
    def __init__(
        self,
        job: JobWriter,
        tasks: Tasks,
        policies: Policies,
        store: Callable[[Report], int],
        now: float,
        *,
        by_carrier: bool,
    ) -> None:
        """`store` puts a Report into the job, and returns its serial.

        With `by_carrier`, the carrier hears from those fetchers and will call `finish`. If not, their
        leases are waited out.
        """
        self._job, self._tasks, self._state, self._store = job, tasks, tasks.state, store
        self._policies, self._inherited = policies, job.manifest.leases
        self.is_done = not (by_carrier or self._inherited.sessions)
        self._waits_until = inf if by_carrier else now + self._inherited.seconds
        if self._inherited.sessions:
            logger.info("Waiting up to %g s for the last run's fetchers to stop.", self._inherited.seconds)

    def finish_if_due(self, now: float) -> bool:
        """Returns whether URLs may be handed out."""
        if not self.is_done and now >= self._waits_until:
            self.finish()
            self.commit(Leases())
        return self.is_done

    def finish(self) -> None:
        """No fetcher of an earlier run can ask any host again."""
        if self._inherited.sessions:
            self._tasks.take_over(time.time())
        self.is_done = True

    def commit(self, leases: Leases) -> None:
        """Make the Visits safe, and say whom the next run must wait for."""
        self._job.commit()
        if leases != self._job.manifest.leases:
            self._job.amend(leases=leases)

    def salvage(self, reports: list[Report]) -> int:
        """Before `finish`: store the pages fetched for the last run that are still due. Returns how many."""
        state, pages = self._state, 0
        for report in (each for each in reports if not each.recalled):
            visit = report.visit
            report.fresh = None  # it leaves out links that were reported to the last run
            if visit.kind is not Kind.PAGE:
                self._policies.on_visit(self._store(report), visit)
            elif (entry := self._entry_if_wanted(visit)) is None:
                state.waits.note(visit)
            else:
                with state.as_out(visit.url, entry):
                    serial = self._store(report)
                self._policies.on_hand_out(visit.url)
                self._policies.on_visit(serial, report.visit)
                pages += 1
        return pages

    def _entry_if_wanted(self, visit: Visit) -> Entry | None:
        if visit.state is not State.FETCHED or visit.for_script or visit.reused:
            return None
        if (entry := self._state.known.get(visit.url)) is None:  # another of them may have led to it
            self._state.merge(visit.depth)
            entry = self._state.known.get(visit.url)
        if entry is None or not is_due(entry.state, entry.reason):
            return None
        # The last run may have stored this very Visit, and a recrawl have made the page due again since.
        return None if entry.visit and self._job.journal.get(entry.visit).time == visit.time else entry
