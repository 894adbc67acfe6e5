"""An agent's lease, as its fetchers keep it. It does no I/O and is told the time."""

from math import inf


class Lease:
    """Invariant: once it has run out, no request is sent until every earlier Task has gone back.

    A renewal alone would let a request leave that was on its way when the process was frozen.
    """

    def __init__(self) -> None:
        self._until = inf
        self.is_broken = False

    def holds(self, now: float) -> bool:
        self.is_broken |= now >= self._until
        return not self.is_broken

    def renew(self, until: float, now: float) -> None:
        self.holds(now)
        self._until = until

    def mend(self) -> None:
        """The fetcher has no Task, or only pages in the browser."""
        self.is_broken = False
