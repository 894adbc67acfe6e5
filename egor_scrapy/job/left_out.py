"""Counting what a job has left out, by the rows of rules/left_out.py."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.job.store.entry import EMBEDDED, NOT_DUE, Entry
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.summary import Summary
from egor_scrapy.rules.left_out import MISSED_EMBEDS, NOFOLLOW, LeftOut
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.scope import Scope
from egor_scrapy.rules.urls import host_of, origin_of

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


class LostEmbeds:
    """The embedded files that a job lacks, and has no way to get just now. It takes a pass over the list."""

    def __init__(self, known: KnownList, scope: Scope) -> None:
        self.refused: Counter[int] = Counter()  # by reason
        self.missed: Counter[str] = Counter()  # by origin: those that failed, and those that are put off
        # Pending at a host that is put off and that no seed names. A crawl is finished without them.
        self.put_off = 0
        may_have_any = any(state != State.FETCHED and reason for state, reason, _ in known.tally)
        if scope.options.types == "all" and may_have_any:
            self._count(known, scope)

    def _count(self, known: KnownList, scope: Scope) -> None:
        pending: Counter[str] = Counter()
        closed: set[str] = set()  # only the URLs that were handed out before it closed have the reason
        limit = NOT_DUE if scope.options.deepest is None else scope.options.depth_limit
        for urls, rows in known.blocks():
            state, embedded = rows["state"], rows["flags"] & EMBEDDED != 0
            self.refused.update(rows["reason"][embedded & (state == State.REFUSED)].tolist())
            self.missed.update(_origins(urls, embedded & (state == State.FAILED)))
            pending.update(_origins(urls, embedded & (state == State.PENDING) & (rows["depth"] <= limit)))
            closed.update(_origins(urls, (state == State.PENDING) & (rows["reason"] != 0)))
        for origin in closed & pending.keys():
            if not scope.names(host_of(origin)):
                self.missed[origin] += pending[origin]
                self.put_off += pending[origin]


def _origins(urls: Sequence[str], chosen: NDArray[np.bool_]) -> Iterator[str]:
    return (origin_of(urls[at]) for at in np.flatnonzero(chosen).tolist())


def left_out_of(summary: Summary, parts: Mapping[str, int], embeds: LostEmbeds) -> dict[LeftOut, int]:
    return summary.left_out({**parts, MISSED_EMBEDS.name: embeds.missed.total()}, embeds.refused)
