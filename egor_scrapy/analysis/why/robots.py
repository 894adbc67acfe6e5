"""What a job's stored copy of a robots.txt says of a URL."""

from typing import NamedTuple

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.rules.robots import Robots, line_number
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.store.entry import Entry
from egor_scrapy.store.visit import Kind, Visit


class RobotsLine(NamedTuple):
    url: str  # of the file, after redirects
    number: int | None
    text: str

    def __str__(self) -> str:
        return f"{self.url}{f', line {self.number}' if self.number else ''}: {self.text}"


class StoredRobots:
    """Give it a job's Visits in order. It keeps the latest answer for one URL's robots.txt."""

    def __init__(self, job: Snapshot, url: str) -> None:
        self._job, self._url = job, url
        self._first = self._next = origin_of(url) + "robots.txt"
        self.answer: tuple[int, Visit] | None = None

    def note(self, serial: int, visit: Visit) -> None:
        if visit.kind is Kind.ROBOTS and visit.url in (self._first, self._next):
            self._next = visit.redirect or self._next
            if 200 <= visit.status < 500 and visit.status != 429 and not visit.redirect:
                self.answer = serial, visit

    def refusing_line(self, recorded: str = "") -> RobotsLine | None:
        """`recorded` is the line that a crawl has refused the URL for, if it has."""
        stored = self._job.stored(*self.answer, Entry()) if self.answer else None
        if stored is None:
            return RobotsLine(self._first, None, recorded) if recorded else None
        body, agent = stored.load().body, self._job.options.robots_agent
        if not (text := recorded):
            if (rules := Robots.parse(body, agent)).allows(self._url):
                return None
            text = rules.refusing_line(self._url)
        return RobotsLine(stored.url, line_number(body, agent, text), text)
