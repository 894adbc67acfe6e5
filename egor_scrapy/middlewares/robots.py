"""Enforces robots.txt.

The middleware puts a gate in front of the scheduler's queues. So a request waits for robots.txt without
taking a download slot, and one that is refused costs its host no turn.
"""

import time
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from egor_scrapy.fetcher.fetcher import NotAsked
from egor_scrapy.fetcher.robots_gate import RobotsGate
from egor_scrapy.fetcher.ticket import Verdict, ticket_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import normalize
from egor_scrapy.run.run import run_of


class RobotsMiddleware:
    def __init__(self, gate: RobotsGate) -> None:
        self._gate = gate

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        if not run.config["ROBOTSTXT_OBEY"]:
            raise NotConfigured
        run.fetcher.robots = RobotsGate(
            agent=run.config["ROBOTSTXT_USER_AGENT"],
            retry_times=run.config.retry_times,
            put_off_seconds=run.config["EGOR_PUT_OFF_SECONDS"],
            ask=run.fetcher.ask_for_robots,
            admit=run.fetcher.admit,
        )
        return cls(run.fetcher.robots)

    def process_request(self, request: Request) -> None:
        """Refuse a request that went round the scheduler, before a cache or a middleware can answer it."""
        if ticket_of(request) is None and (url := normalize(request.url)):
            known = self._gate.known(url, time.monotonic())
            if known and isinstance(known.rules, Robots) and not known.rules.allows(url):
                raise NotAsked(Verdict(State.REFUSED, Reason.ROBOTS, known.rules.refusing_line(url)))
