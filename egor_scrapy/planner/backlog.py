"""Estimating how many URLs each host has left, for the display of progress."""

from bisect import bisect_left
from collections import Counter
from itertools import islice

from egor_scrapy.job.store.entry import deepest_due
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of, origin_of

_OVERLAY_URLS = 4000
_BLOCKS = 6  # of each file
_BLOCK_URLS = 256
_PENDING, _AGAIN = int(State.PENDING), int(Reason.DUE_AGAIN)


def backlog_by_host(known: KnownList, depth_limit: int | None) -> Counter[str]:
    """Roughly how many URLs each host still has to give, at a cost that does not grow with the list.

    A small job is counted exactly. In a large one, the hosts with the most URLs are counted from a sample,
    and small ones may be missed.
    """
    limit, counts = deepest_due(depth_limit), Counter[str]()
    step = len(known.overlay) // _OVERLAY_URLS + 1
    for url, entry in islice(known.overlay.items(), 0, None, step):
        if (entry.state == _PENDING or entry.reason == _AGAIN) and entry.depth <= limit:
            counts[host_of(url)] += step
    for place, file in enumerate(known.files):
        numbers = [number for number, info in enumerate(file.blocks) if info.due_depth <= limit]
        stride = len(numbers) // (_BLOCKS + 1) + 1
        for number in numbers[stride // 2 :: stride]:
            urls, rows = file.cached(number)
            due = (
                ((rows["state"] == _PENDING) | (rows["reason"] == _AGAIN)) & (rows["depth"] <= limit)
            ).nonzero()[0]
            step = len(due) // (_BLOCK_URLS + 1) + 1
            sample = [urls[at] for at in due[::step].tolist()]
            outdated = known.find(sample, above=place)
            for origin, count in Counter(origin_of(url) for url in sample if url not in outdated).items():
                # A block stands for those that were passed over, but an origin for no more than it spans.
                spanned = bisect_left(file.lasts, origin[:-1] + "0") - bisect_left(file.lasts, origin) + 1
                counts[host_of(origin)] += count * step * min(stride, spanned)
    return counts
