"""Counting what a job has left out, by the rows of rules/left_out.py."""

from collections import Counter
from collections.abc import Mapping

from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.rules.left_out import LEFT_OUT, NOFOLLOW, LeftOut
from egor_scrapy.rules.scope import Scope


class PartsLeftOut(Counter[str]):
    """The sum of `Visit.left_out` over each page's latest reading. No count is zero."""

    def swap(self, old: Visit | None, new: Visit) -> None:
        if new.left_out:
            self.update(new.left_out)
        if old and old.left_out:
            self.__isub__(Counter(old.left_out))


def count_nofollow(visit: Visit, scope: Scope) -> None:
    """Links to other sites would not have been followed anyway, so they are no loss."""
    if visit.nofollow or visit.left_out:
        visit.leave_out(NOFOLLOW, sum(not scope.site_refusal(link) for link in visit.nofollow))


def left_out_counts(summary: Summary, parts: Mapping[str, int]) -> dict[LeftOut, int]:
    counts = {
        row: parts.get(row.name, 0) + sum(each[r] for each in summary.reasons.values() for r in row.reasons)
        for row in LEFT_OUT
    }
    return {row: count for row, count in counts.items() if count}
