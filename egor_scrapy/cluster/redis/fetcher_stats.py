"""Counting what each fetcher does, for `egor status` and the metrics."""

import os
from collections import OrderedDict, deque

from egor_scrapy.cluster.redis.messages import FetcherMessage
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store.cluster_stats import FetcherRow, Fetchers
from egor_scrapy.job.store.visit import Kind

_RATE_SECONDS = 10.0
_HOSTS_SHOWN = 100
_GONE_SHOWN = 20
_REMEMBERED = 100_000


class FetcherCounter:
    def __init__(self, before: Fetchers) -> None:
        self._requests, self._pages = before.requests, before.pages
        self._pages_by: dict[str, int] = {}  # in the order of joining
        self._requests_by: OrderedDict[tuple[str, int], int] = OrderedDict()  # session
        self._failing: OrderedDict[str, None] = OrderedDict()  # URLs that may be asked for again
        self._samples: deque[tuple[float, dict[str, int]]] = deque()

    def count_left_over(self, pages: int) -> None:
        self._requests += pages
        self._pages += pages

    def count(self, message: FetcherMessage, taken: list[Report]) -> None:
        """A fetcher's own count of its requests includes those whose Reports were lost, or are late."""
        counted = self._requests_by.pop(session := (message.fetcher, message.session), 0)
        self._requests_by[session] = max(counted, message.requests)
        self._requests += max(message.requests - counted, 0)
        for visit in (report.visit for report in taken):
            if visit.kind is Kind.PAGE and visit.requested:
                if self._failing.pop(visit.url, True):
                    self._pages += 1
                    self._pages_by[message.fetcher] = self._pages_by.get(message.fetcher, 0) + 1
                if visit.retryable:
                    self._failing[visit.url] = None
        while len(self._failing) > _REMEMBERED:
            self._failing.popitem(last=False)
        if len(self._requests_by) > _REMEMBERED:
            self._requests_by.popitem(last=False)

    def snapshot(self, live: dict[str, list[str]], now: float) -> Fetchers:
        """`live` has the hosts of each fetcher that holds a lease."""
        gone = [name for name in self._pages_by if name not in live][-_GONE_SHOWN:]
        self._pages_by = {name: self._pages_by.get(name, 0) for name in (*gone, *live)}
        self._samples.append((now, dict(self._pages_by)))
        while now - self._samples[0][0] > _RATE_SECONDS:
            self._samples.popleft()
        since, before = self._samples[0]
        rows = [FetcherRow(name, self._pages_by[name]) for name in gone]
        for name, hosts in live.items():
            pages = self._pages_by[name]
            rate = (pages - before.get(name, 0)) / (now - since) if now > since else 0.0
            rows.append(FetcherRow(name, pages, True, round(rate, 1), len(hosts), hosts[:_HOSTS_SHOWN]))
        rows.sort(key=lambda row: row.name)
        return Fetchers(process=str(os.getpid()), requests=self._requests, pages=self._pages, rows=rows)
