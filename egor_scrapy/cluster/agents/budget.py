"""An agent's part of the run's cap on pages.

Invariant: the parts that agents may use add up to no more than the cap. An agent writes a claim and reads
the others' in one transaction, and may use what those leave, so of two claims the later sees the earlier.
"""

from math import ceil, inf

from egor_scrapy.cluster.agents.messages import Presence


class Budget:
    def __init__(self) -> None:
        self._claim = self._granted = 0

    def granted(self, cap: int) -> float:
        return self._granted if cap else inf

    def confirm(self, cap: int, others: list[Presence]) -> None:
        """With the Reading that answers the last claim."""
        self._granted = max(self._granted, min(self._claim, cap - sum(other.claim for other in others)))

    def claim(self, cap: int, others: list[Presence], *, made: int, out: int, wants_more: bool) -> int:
        """One that `wants_more` keeps an equal part of what is left in hand."""
        left = cap - made - sum(other.requests for other in others)
        busy = 1 + sum(not other.is_idle for other in others)
        wanted = made + ceil(left / busy) if wants_more else 0
        free = cap - sum(other.claim for other in others)
        self._claim = max(made + out, min(wanted, max(free, self._granted))) if cap else made
        self._granted = min(self._granted, self._claim)
        return self._claim
