"""Enforces robots.txt. Turn it off, and robots.txt is neither requested nor obeyed.

Its gate also stands in front of the hosts' queues. So a scheduled request waits for robots.txt without
taking a download slot, and one that is refused costs its host no turn.
"""

import time
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from egor_scrapy.download.failures import refusal_error
from egor_scrapy.extensions.run import run_of
from egor_scrapy.fetcher.robots_gate import RobotsGate
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import normalize
from egor_scrapy.run.saved_requests import TICKET


class RobotsMiddleware:
    def __init__(self, gate: RobotsGate) -> None:
        self._gate = gate

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (gate := run_of(crawler).robots) is None:
            raise NotConfigured
        return cls(gate)

    def process_request(self, request: Request) -> None:
        """Refuse a URL that the gate has not passed, before a cache or a middleware can answer it."""
        ticket: Ticket | None = request.meta.get(TICKET)
        if ticket is not None and (ticket.url == request.url or ticket.kind is Kind.ROBOTS):
            return
        if request.meta.get("dont_obey_robotstxt"):
            return
        if (url := normalize(request.url)) and (known := self._gate.known(url, time.monotonic())):
            verdict = known.refusal(url)
            if verdict and verdict.reason is Reason.ROBOTS:
                raise refusal_error(verdict)
