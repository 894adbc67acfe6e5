"""A job's URLs counted by what became of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from egor_scrapy.rules.left_out import LEFT_OUT, LeftOut
from egor_scrapy.rules.outcomes import Reason, State


def shown_reason(state: int, reason: int, depth: int, depth_limit: int | None) -> Reason:
    """The depth limit is not in the entries, so that it can change without a pass over the list."""
    if state == State.PENDING and depth_limit is not None and depth > depth_limit:
        return Reason.DEPTH_LIMIT
    return Reason(reason)


@dataclass(slots=True)
class Summary:
    reasons: dict[State, Counter[Reason]] = field(default_factory=lambda: {s: Counter() for s in State})

    @classmethod
    def of(cls, tally: Mapping[tuple[int, int, int], int], depth_limit: int | None) -> "Summary":
        summary = cls()
        for (state, reason, depth), count in tally.items():
            summary.reasons[State(state)][shown_reason(state, reason, depth, depth_limit)] += count
        return summary

    def count(self, state: State) -> int:
        return self.reasons[state].total()

    @property
    def known(self) -> int:
        return sum(map(self.count, State))

    @property
    def to_fetch(self) -> int:
        return self.count(State.PENDING) - self.reasons[State.PENDING][Reason.DEPTH_LIMIT]

    def causes(self, state: State) -> str:
        """Such as "12 scope, 3 robots"."""
        return ", ".join(f"{n:,} {reason.label}" for reason, n in self.reasons[state].most_common() if reason)

    def left_out(self, parts: Mapping[str, int], refused_embeds: Mapping[int, int]) -> dict[LeftOut, int]:
        """The rows that count anything. `parts` are by a row's name, and `refused_embeds` by reason."""
        urls, counts = sum(self.reasons.values(), Counter[Reason]()), {}
        for row in LEFT_OUT:
            by_reason = (refused_embeds.get(r, 0) if row.embedded else urls[r] for r in row.reasons)
            if count := parts.get(row.name, 0) + sum(by_reason):
                counts[row] = count
        return counts

    def __str__(self) -> str:
        parts = (State.FETCHED, State.PENDING, State.FAILED, State.REFUSED)
        return ", ".join(
            f"{self.count(state):,} {state.label}"
            + (f" ({causes})" if (causes := self.causes(state)) else "")
            for state in parts
        )
