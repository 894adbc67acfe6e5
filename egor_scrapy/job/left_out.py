"""Counting what a job has left out, by the rows of rules/left_out.py."""

from collections import Counter
from collections.abc import Mapping

from egor_scrapy.job.store.entry import EMBEDDED, Entry
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.rules.left_out import NOFOLLOW, LeftOut
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.scope import Scope

_MOST_VISITS, _MOST_LINKS = 10_000, 100_000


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


def missed_by_nofollow(job: JobFiles, scope: Scope, links: int) -> list[str] | None:
    """The URLs that only nofollow keeps out, sorted. None if the job is too large for a pass over it.

    `links` is the count of those held back. Most are often a menu, which other pages have too.
    """
    if job.journal.next_serial > _MOST_VISITS or links > _MOST_LINKS:
        return None
    targets: set[str] = set()
    for serial, visit in job.journal.visits():
        if visit.nofollow and job.journal.last_reading(job.known.get(visit.url) or Entry()) == serial:
            targets.update(link for link in visit.nofollow if not scope.site_refusal(link))
    unknown = targets - job.known.find(sorted(targets)).keys()
    return sorted(url for url in unknown if not scope.refusal(url, hops=0, seed=False))


def _refused_embeds(known: KnownList) -> Counter[int]:
    """By reason. It takes a pass over the list."""
    reasons: Counter[int] = Counter()
    if any(state == State.REFUSED for state, _, _ in known.tally):
        for _, rows in known.blocks():
            refused = (rows["state"] == State.REFUSED) & (rows["flags"] & EMBEDDED != 0)
            reasons.update(rows["reason"][refused].tolist())
    return reasons


def left_out_of(known: KnownList, options: Options, parts: Mapping[str, int]) -> dict[LeftOut, int]:
    embeds = _refused_embeds(known) if options.types == "all" else {}
    return Summary.of(known.tally, options.depth_limit).left_out(parts, embeds)
