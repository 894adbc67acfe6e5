"""When hosts that were put off are tried again: after EGOR_PUT_OFF_SECONDS, and then ever more rarely.

A run that ends does so only while other hosts give pages. One that does not end always does, and also
tries again the URLs whose failures were transient, as no next run will.
"""

from math import inf

from egor_scrapy import formatting
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.rules.outcomes import State

_MOST_DOUBLED = 32


class Outages:
    def __init__(self, draws: DrawFilter, first_pause: float, *, is_endless: bool) -> None:
        self._draws, self._is_endless = draws, is_endless
        self._pause = self._first_pause = max(first_pause, 1.0) if is_endless else first_pause
        self._resume_at, self._resumed_at = inf, -inf
        self._has_fetched = False  # these two are since the last resumption
        self._failed = 0

    def note(self, visit: Visit) -> None:
        """The last Visit of a URL that was drawn."""
        self._has_fetched |= visit.state is State.FETCHED
        self._failed += self._is_endless and visit.is_transient_failure

    def resume_if_due(self, now: float) -> None:
        if self._resume_at == inf and (self._draws.put_off or self._failed):
            if self._is_endless and now - self._resumed_at > _MOST_DOUBLED * self._first_pause:
                self._pause = self._first_pause  # the last outage is long over
            self._resume_at = now + self._pause
        if now >= self._resume_at and (self._has_fetched or self._is_endless):
            self._resume_at, self._resumed_at, self._has_fetched, self._failed = inf, now, False, 0
            self._pause = min(2 * self._pause, _MOST_DOUBLED * self._first_pause)
            self._draws.resume_hosts(with_failures=self._is_endless)

    def waiting(self, now: float) -> str:
        """A sentence on what will be tried again, or ""."""
        counts = (len(self._draws.put_off), "host", "put off"), (self._failed, "URL", "failed")
        if not (parts := [f"{formatting.counted(n, noun)} {what}" for n, noun, what in counts if n]):
            return ""
        seconds = min(self._resume_at - now, self._pause)
        return f"{' and '.join(parts)}: the next try is in {formatting.span(max(seconds, 0))}."
