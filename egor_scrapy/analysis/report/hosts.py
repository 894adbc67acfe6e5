"""Each host's URLs and requests, and the shortest pause between two requests to it.

Visits reach the journal as they finish, which is not always the order of their requests, and a job
may have millions of hosts. So the facts are sorted on disk, by host and then by when a request was sent.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from typing import IO

from egor_scrapy import progress
from egor_scrapy.analysis.report.top_rows import TopRows
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.urls import host_of

_URLS = b"urls"


@dataclass(slots=True)
class HostStats:
    name: str
    urls: list[int] = field(default_factory=lambda: [0] * len(State))  # by state
    requests: int = 0
    received: int = 0
    seconds: float = 0.0  # in requests
    pause: float = inf  # the least from the end of a reply to the next request; 0 if any overlapped
    overlapped: bool = False
    crawl_delay: float = 0.0  # the longest that its robots.txt has asked for


class HostLog:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._file, self._lines = scratch, 0

    def _write(self, line: str) -> None:
        self._lines += 1
        self._file.write(f"{line}\n".encode())

    def note_urls(self, host: str, by_state: list[int]) -> None:
        self._write(f"{host} urls {' '.join(map(str, by_state))}")

    def note_request(self, visit: Visit) -> None:
        """Times are in microseconds, and the first is padded so that it sorts as a number."""
        sent, ended = round((visit.time - visit.seconds) * 1e6), round(visit.time * 1e6)
        self._write(f"{host_of(visit.url)} {sent:018d} {ended} {visit.size} {visit.crawl_delay}")

    def hosts(self) -> Iterator[HostStats]:
        self._file.seek(0)
        lines = progress.track(sorted_lines(self._file), "Timing hosts", self._lines)
        for name, facts in groupby(map(bytes.split, lines), key=lambda words: words[0]):
            yield _host(name.decode(), facts)


def _host(name: str, facts: Iterable[list[bytes]]) -> HostStats:
    host, busy_until = HostStats(name), -inf
    for _, first, *rest in facts:
        if first == _URLS:
            host.urls = [before + int(more) for before, more in zip(host.urls, rest, strict=True)]
            continue
        sent, ended = int(first), int(rest[0])
        host.requests += 1
        host.received += int(rest[1])
        host.seconds += (ended - sent) / 1e6
        host.crawl_delay = max(host.crawl_delay, float(rest[2]))
        host.pause = min(host.pause, max(sent - busy_until, 0) / 1e6)
        host.overlapped |= sent < busy_until
        busy_until = max(busy_until, ended)
    return host


class Hosts:
    def __init__(self, log: HostLog) -> None:
        self.asked = 0
        self.largest: TopRows[HostStats] = TopRows(lambda host: (-host.urls[State.FETCHED], -sum(host.urls)))
        self.paused: TopRows[HostStats] = TopRows(lambda host: (host.pause, not host.overlapped))
        for host in log.hosts():
            self.asked += host.requests > 0
            if any(host.urls):
                self.largest.add(host)
            if host.requests > 1:
                self.paused.add(host)
