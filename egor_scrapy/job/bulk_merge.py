"""Merging sorted offers into the known list as rows, with no object for the many that change nothing."""

from collections.abc import Callable, Iterator
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.job.store.entry import EMBEDDED, GUESSED_HTTPS, SEED, SITEMAP, Entry, Rows, to_entries
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.listfile import Block
from egor_scrapy.rules.outcomes import Reason, State

_MANY_NEW = 25_000
_OTHER_FLAGS = 255 & ~(SEED | GUESSED_HTTPS | EMBEDDED | SITEMAP)


def _may_change(offers: Rows, olds: Rows) -> NDArray[np.bool_]:
    """Must be true wherever `JobState.merge_one` would change the old entry."""
    closer = (offers["depth"] < olds["depth"]) | (offers["hops"] < olds["hops"])
    flags = offers["flags"] & ~olds["flags"] | olds["flags"] & _OTHER_FLAGS
    changes: NDArray[np.bool_] = closer | (flags > 0) | (olds["reason"] == Reason.TRAP_SAME_PAGES)
    return changes


def changes_and_new(job: JobFiles, group: Block) -> tuple[list[tuple[str, Entry, Entry]], Block]:
    """The known URLs that an offer may change, each with that offer and its entry; and the other URLs."""
    urls, offers = group
    found, olds = job.known.rows_of(urls)
    places = (found & _may_change(offers, olds)).nonzero()[0]
    entries = to_entries(offers.take(places)), to_entries(olds.take(places))
    new = Block(list(compress(urls, (~found).tolist())), offers.compress(~found))
    return list(zip(map(urls.__getitem__, places.tolist()), *entries, strict=True)), new


def judge_new(new: Block, refusal: Callable[[str, Entry], Reason]) -> None:
    """`refusal` may look at an entry's flags and hops only."""
    urls, rows = new
    ways = (rows["flags"].astype(np.intp) << 8 | rows["hops"]).tolist()
    entries = {way: Entry(flags=way >> 8, hops=way & 255) for way in set(ways)}
    reasons = np.fromiter(map(refusal, urls, map(entries.__getitem__, ways)), np.uint8, len(urls))
    rows["state"][reasons > 0], rows["reason"][reasons > 0] = State.REFUSED, reasons[reasons > 0]


def add_new(job: JobFiles, groups: Iterator[Block]) -> None:
    """Many go straight to a file, which costs far less than the way through the overlay."""
    new: list[Block] = []
    for group in filter(lambda group: group.urls, groups):
        new.append(group)
        if sum(len(urls) for urls, _ in new) > _MANY_NEW:
            job.known.add_new(chain(new, groups), job.new_list_path())
            return
    for urls, rows in new:
        for url, entry in zip(urls, to_entries(rows), strict=True):
            job.known.put(url, entry, None)
