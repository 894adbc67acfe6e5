"""Visits counted under the names that Scrapy's stats use, gathered here as that is cheaper for each page."""

from collections import Counter

from scrapy.statscollectors import StatsCollector

from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.outcomes import Reason, State


class VisitStats:
    def __init__(self) -> None:
        self._counts: Counter[tuple[Kind, bool, int, State, Reason]] = Counter()
        self._bytes = 0

    def count(self, visit: Visit) -> None:
        self._counts[visit.kind, visit.requested, visit.status, visit.state, visit.reason] += 1
        self._bytes += visit.size

    def publish(self, stats: StatsCollector) -> None:
        for (kind, requested, status, state, reason), count in self._counts.items():
            names = []
            if requested:
                names += ["downloader/request_count"] + ["robotstxt/request_count"] * (kind is Kind.ROBOTS)
            if status:
                names += ["downloader/response_count", f"downloader/response_status_count/{status}"]
                if kind is Kind.ROBOTS:
                    names += ["robotstxt/response_count", f"robotstxt/response_status_count/{status}"]
            elif requested:
                names.append("downloader/exception_count")
            if reason is Reason.ROBOTS:
                names.append("robotstxt/forbidden")
            if kind is Kind.PAGE:
                names += [f"egor/{state.label}"] + [f"egor/{state.label}/{reason.label}"] * bool(reason)
            for name in names:
                stats.inc_value(name, count)
        if self._bytes:
            stats.inc_value("downloader/response_bytes", self._bytes)
        self._counts.clear()
        self._bytes = 0
