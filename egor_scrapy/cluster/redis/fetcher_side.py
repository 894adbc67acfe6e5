"""A fetcher's end of Redis: one session after another, for as long as the crawl goes on."""

import asyncio
import logging
import os
import secrets
import socket
import time
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate, count
from math import inf
from pathlib import Path

from egor_scrapy.cluster.fetcher_side import Outbound, RemoteCarrier
from egor_scrapy.cluster.planner_thread import HIGH_BACKLOG
from egor_scrapy.cluster.redis import discovery, streams
from egor_scrapy.cluster.redis.client import RedisClient
from egor_scrapy.cluster.redis.discovery import PlannerFinder
from egor_scrapy.cluster.redis.fetcher_session import DISMISSED, FetcherSession, heartbeat_seconds
from egor_scrapy.cluster.redis.loops import Loops, best_effort, wait_and_clear
from egor_scrapy.cluster.redis.messages import (
    Announcement,
    CrawlSpec,
    PlannerMessage,
    decode,
    encode,
    session_name,
)
from egor_scrapy.errors import EgorError
from egor_scrapy.job.incoming import RecentLinks
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.carrier import FAULT, FINISHED, GiveUp, lease_clock
from egor_scrapy.job.protocol.messages import Batch, Report

logger = logging.getLogger(__name__)

SPEC_CHANGED = "new_rules"
_GRACE_SECONDS = 3.0
_BYTES_AT_ONCE = 2**20  # a call that times out is repeated whole, so a slow link must be able to finish one
# Reasons to close that concern one fetcher. Any other is the spider's, which means to close the crawl.
_OWN_REASONS = (FINISHED, FAULT, SPEC_CHANGED, "shutdown", "closespider_", "memusage_")


class RedisCarrier(RemoteCarrier):
    def __init__(
        self, client: RedisClient, finder: PlannerFinder, spec: CrawlSpec, outbound: Outbound
    ) -> None:
        super().__init__(spec.fetcher_settings, outbound)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._client, self._finder, self._spec = client, finder, spec
        self._session: FetcherSession | None = None
        self._numbers = count(1)
        self._unsent: list[bytes] = []
        self._sent, self._lease = 0, inf
        self._to_send, self._changed = asyncio.Event(), asyncio.Event()
        self._loops, self._session_loops, self._send_loop = (
            Loops(self._fail, Path("The job")) for _ in range(3)
        )

    @property
    def backlog(self) -> int:
        return self._session.backlog if self._session else 0

    def holds_lease(self) -> bool:
        if self._session is not None and self._session.holds(lease_clock()):
            return True
        self._changed.set()
        return False

    def may_send(self) -> bool:
        """Between sessions there are no Tasks, only requests that a component makes for itself."""
        return self._session is None or self.holds_lease()

    def start(
        self, on_batch: Callable[[Batch], None], on_change: Callable[[], None], give_up: GiveUp
    ) -> None:
        self._on_batch, self._on_change, self._give_up = on_batch, on_change, give_up
        self._loops.once(self._run)
        self._send_loop.repeat(self._send_messages)

    def _fail(self, fault: EgorError) -> None:
        self.fault, self.ended = fault, FAULT
        self._on_change()

    async def _read_status(self) -> discovery.CrawlStatus:
        return discovery.parse_status(
            await self._client.retry(lambda: discovery.request_status(self._client.redis, self._client))
        )

    async def _run(self) -> None:
        while self.ended is None:
            status = await self._read_status()
            if self._finder.is_over(status):
                self.ended = FINISHED
            elif (announcement := self._finder.planner(status)) is None:
                await asyncio.sleep(discovery.POLL_SECONDS)
            elif announcement.spec != self._spec:
                logger.info("The planner has other rules now. Starting again, to apply them.")
                self.ended = SPEC_CHANGED
            else:
                await self._work_for(announcement)
        self._on_change()

    async def _work_for(self, announcement: Announcement) -> None:
        client, number = self._client, next(self._numbers)
        key = client.key("work", session_name(self.name, number))
        self._work = streams.GroupReader(client, key, self.name, seconds=2 * announcement.lease + 10)
        await client.retry(self._work.create)
        session = self._session = FetcherSession(
            announcement.epoch, self.name, number, lease=announcement.lease, now=lease_clock()
        )
        self._lease = announcement.lease
        self._needs.clear()
        self._recent = RecentLinks()  # what it has reported may not have arrived
        self._heartbeat_seconds = heartbeat_seconds(announcement.lease)
        logger.info('Fetching for the crawl "%s" as %s.', client.name, self.name)
        self._session_loops.repeat(self._read_messages, self._heartbeat, self._watch)
        while self.holds_lease():
            await wait_and_clear(self._changed, min(session.start_by - lease_clock(), 1.0) + 0.001)
        level = logging.INFO if session.ended == DISMISSED else logging.WARNING
        logger.log(level, "This fetcher's session is over, as %s. It releases its hosts.", session.ended)
        cut_off = await self._give_up(min(session.finish_by - lease_clock(), _GRACE_SECONDS))
        session.requests += cut_off
        await self._session_loops.stop()
        self._send_last("")
        await client.retry(self._work.delete)
        await self._until_sent()

    async def _read_messages(self) -> None:
        session = self._session
        assert session is not None
        entries, was_high = await self._work.read(), self.backlog > HIGH_BACKLOG
        for _, data in entries:
            batch = session.receive(message := decode(data, PlannerMessage), lease_clock())
            if message.number == session.received and message.directions not in (None, self.directions):
                self.directions = message.directions
                self._on_change()
            if batch:
                self._on_batch(batch)
            self._take_supplies(message.supplies)
        if self.holds_lease() and was_high:
            self._on_change()
        await self._work.acknowledge([entry for entry, _ in entries])

    async def _heartbeat(self) -> None:
        self._transmit(self._heartbeat_results())
        await asyncio.sleep(self._heartbeat_seconds)

    async def _watch(self) -> None:
        session = self._session
        assert session is not None
        await asyncio.sleep(self._heartbeat_seconds)
        await self._client.retry(self._work.renew)
        status = await self._read_status()
        if self._finder.is_over(status) or (
            status.announcement and status.announcement.epoch != session.epoch
        ):
            session.end(DISMISSED)
            self._changed.set()

    def _transmit(self, results: wire.Results, *, last: bool = False) -> None:
        if self._session is not None:
            self._unsent.append(encode(self._session.next_message(results, lease_clock(), last=last)))
            self._to_send.set()

    def send(self, reports: list[Report]) -> None:
        for report in reports:
            report.was_slow = time.time() - report.visit.time > self._lease / 4
        super().send(reports)

    def _test_of_sending(self) -> Callable[[], bool]:
        queued = self._sent + len(self._unsent)
        return lambda: self._sent >= queued

    def _send_last(self, closed: str) -> None:
        if self._session is not None:
            self._transmit(self._heartbeat_results(closed=closed), last=True)
            self._session = None

    async def _send_messages(self) -> None:
        await wait_and_clear(self._to_send)
        while self._unsent:
            some = max(bisect(list(accumulate(map(len, self._unsent))), _BYTES_AT_ONCE), 1)
            await streams.append(
                self._client, [(self._client.key("results"), m) for m in self._unsent[:some]]
            )
            del self._unsent[:some]
            self._sent += some

    async def _until_sent(self) -> None:
        while self._unsent:
            await asyncio.sleep(0.01)

    async def close(self, reason: str) -> None:
        await self._loops.stop()
        await self._session_loops.stop()
        if self._session is not None:
            self._send_last("" if reason.startswith(_OWN_REASONS) else reason)
            await best_effort(self._work.delete)
        await best_effort(self._until_sent)
        await self._send_loop.stop()
        await best_effort(self._client.close)
