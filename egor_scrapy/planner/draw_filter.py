"""Which due URLs a run may still draw.

A URL is drawn once a run. One whose host was put off is drawn once more after each `resume_hosts`,
and so, if that is asked for, is one whose failure was transient.

No more is drawn of a host that is put off, unless it is dead and errbacks wait to be told so. Its
fetcher then declines each URL, and sends nothing.
"""

from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import FOR_SCRIPT, SEED, Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of

_PUT_OFF_ORIGINS = 100_000


class DrawFilter:
    def __init__(self, state: JobState) -> None:
        self.put_off: dict[str, Visit] = {}  # by origin
        self._for_errbacks: set[str] = set()  # those of them that are still drawn from
        self._state, self._journal = state, state.job.journal
        self._run_start = self._resumed_at = self._journal.next_serial
        self._retry_before = 0

    def allows(self, url: str, entry: Entry) -> bool:
        start = self._resumed_at if entry.state == State.PENDING else self._run_start
        if entry.flags & FOR_SCRIPT:
            return False  # it is fetched when a page asks for it
        is_wanted = entry.visit < start or self._was_made_due(entry) or self._may_have_recovered(entry)
        return is_wanted and url not in self._state.out

    def _may_have_recovered(self, entry: Entry) -> bool:
        if entry.state != State.FAILED or entry.visit >= self._retry_before:
            return False
        last = self._journal.get(entry.visit)
        return last.is_transient_failure or last.state is State.PENDING

    def _was_made_due(self, entry: Entry) -> bool:
        """By a recrawl, by the collection, which may take back a page, by a link to a script's file,
        because another agent's copy will not do, or by a seed that names a host whose address was refused."""
        if entry.state == State.PENDING and not entry.reason and entry.visit:
            last = self._journal.get(entry.visit)
            return last.reason is Reason.COLLECTION_CAP or last.for_script or last.kind is Kind.HELD
        if entry.reason == Reason.ADDRESS and entry.is_seed and not entry.hops:
            last = self._journal.get(entry.visit)
            return bool(last.hops) or not last.flags & SEED
        return entry.reason == Reason.DUE_AGAIN

    def put_off_origin(self, visit: Visit, *, for_errbacks: bool = False) -> None:
        if len(self.put_off) >= _PUT_OFF_ORIGINS:
            del self.put_off[oldest := next(iter(self.put_off))]
            self._for_errbacks.discard(oldest)
        self.put_off[origin := origin_of(visit.url)] = visit
        if for_errbacks:
            self._for_errbacks.add(origin)

    def is_closed(self, origin: str) -> bool:
        return origin in self.put_off and origin not in self._for_errbacks

    def resume_hosts(self, *, with_failures: bool = False) -> None:
        """Give the hosts that were put off another chance."""
        if with_failures:
            self._retry_before = self._journal.next_serial
        self.put_off.clear()
        self._for_errbacks.clear()
        self._resumed_at = self._journal.next_serial
        self._state.known.forget_draws()

    def start_over(self) -> None:
        """Let whatever is due be drawn once more, as in a new run."""
        self._run_start = self._journal.next_serial
        self.resume_hosts()
