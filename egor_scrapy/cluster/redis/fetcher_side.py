"""A fetcher's end of Redis: one session after another, for as long as the crawl goes on."""

import asyncio
import logging
import os
import secrets
import socket
import time
from abc import abstractmethod
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate, count
from pathlib import Path

from egor_scrapy.cluster.fetcher_side import RemoteCarrier
from egor_scrapy.cluster.planner_thread import HIGH_BACKLOG
from egor_scrapy.cluster.redis import discovery, streams
from egor_scrapy.cluster.redis.client import Link
from egor_scrapy.cluster.redis.discovery import Lookout
from egor_scrapy.cluster.redis.fetcher_session import DISMISSED, Session, beat_seconds
from egor_scrapy.cluster.redis.loops import Loops, briefly, pause
from egor_scrapy.cluster.redis.messages import Down, Notice, Rules, decode, encode, session_name
from egor_scrapy.errors import EgorError
from egor_scrapy.job.incoming import RecentLinks
from egor_scrapy.job.protocol import wire
from egor_scrapy.job.protocol.carrier import FAULT, FINISHED
from egor_scrapy.job.protocol.messages import Batch

logger = logging.getLogger(__name__)

NEW_RULES = "new_rules"
_GRACE_SECONDS = 3.0
_BYTES_AT_ONCE = 2**20  # a call that times out is repeated whole, so a slow link must be able to finish one
# Reasons to close that concern one fetcher. Any other is the spider's, which means to close the crawl.
_OWN_REASONS = (FINISHED, FAULT, NEW_RULES, "shutdown", "closespider_", "memusage_")


def lease_clock() -> float:
    """time.monotonic() stands still while a machine is suspended, and the planner's clock does not."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class RedisCarrier(RemoteCarrier):
    def __init__(self, link: Link, lookout: Lookout, rules: Rules) -> None:
        super().__init__(rules.terms)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._link, self._lookout, self._rules = link, lookout, rules
        self._session: Session | None = None
        self._numbers = count(1)
        self._unsent: list[bytes] = []
        self._to_say, self._changed = asyncio.Event(), asyncio.Event()
        self._loops, self._session_loops, self._speaker = (
            Loops(self._fail, Path("The job")) for _ in range(3)
        )

    @abstractmethod
    async def _let_go(self, grace: float) -> int:
        """Drop every Task, and cut off what is still under way after `grace`. Returns how many pages were."""

    @property
    def backlog(self) -> int:
        return self._session.backlog if self._session else 0

    def holds_lease(self) -> bool:
        if self._session is not None and self._session.holds(lease_clock()):
            return True
        self._changed.set()
        return False

    def start(self, on_batch: Callable[[Batch], None], on_change: Callable[[], None]) -> None:
        self._on_batch, self._on_change = on_batch, on_change
        self._loops.once(self._run)
        self._speaker.repeat(self._speak)

    def _fail(self, fault: EgorError) -> None:
        self.fault, self.ended = fault, FAULT
        self._on_change()

    async def _look(self) -> discovery.Sight:
        return discovery.sight_of(
            await self._link.persist(lambda: discovery.look(self._link.redis, self._link))
        )

    async def _run(self) -> None:
        while self.ended is None:
            sight = await self._look()
            if self._lookout.is_over(sight):
                self.ended = FINISHED
            elif (notice := self._lookout.planner(sight)) is None:
                await asyncio.sleep(discovery.LOOK_SECONDS)
            elif notice.rules != self._rules:
                logger.info("The planner has other rules now. Starting again, to take them up.")
                self.ended = NEW_RULES
            else:
                await self._work_for(notice)
        self._on_change()

    async def _work_for(self, notice: Notice) -> None:
        link, number = self._link, next(self._numbers)
        key = link.key("work", session_name(self.name, number))
        self._work = streams.Reader(link, key, self.name, seconds=2 * notice.lease + 10)
        await link.persist(self._work.create)
        session = self._session = Session(
            notice.epoch, self.name, number, lease=notice.lease, now=lease_clock()
        )
        self._recent = RecentLinks()  # what it has reported may not have arrived
        self._beat_seconds = beat_seconds(notice.lease)
        logger.info('Fetching for the crawl "%s" as %s.', link.name, self.name)
        self._session_loops.repeat(self._listen, self._beat, self._watch)
        while self.holds_lease():
            await pause(self._changed, min(session.start_by - lease_clock(), 1.0) + 0.001)
        level = logging.INFO if session.ended == DISMISSED else logging.WARNING
        logger.log(level, "This fetcher's session is over, as %s. It lets go of its hosts.", session.ended)
        cut_off = await self._let_go(min(session.finish_by - lease_clock(), _GRACE_SECONDS))
        session.requests += cut_off
        await self._session_loops.stop()
        self._say_last("")
        await link.persist(self._work.delete)
        await self._until_sent()

    async def _listen(self) -> None:
        session = self._session
        assert session is not None
        entries, was_high = await self._work.read(), self.backlog > HIGH_BACKLOG
        for _, message in entries:
            if batch := session.hear(decode(message, Down), lease_clock()):
                self._on_batch(batch)
        if self.holds_lease() and was_high:
            self._on_change()
        await self._work.acknowledge([entry for entry, _ in entries])

    async def _beat(self) -> None:
        self._transmit(self._results([], stats=self.take_stats()))
        await asyncio.sleep(self._beat_seconds)

    async def _watch(self) -> None:
        session = self._session
        assert session is not None
        await asyncio.sleep(self._beat_seconds)
        await self._link.persist(self._work.renew)
        sight = await self._look()
        if self._lookout.is_over(sight) or (sight.notice and sight.notice.epoch != session.epoch):
            session.end(DISMISSED)
            self._changed.set()

    def _transmit(self, results: wire.Results, *, last: bool = False) -> None:
        if self._session is not None:
            self._unsent.append(encode(self._session.say(results, lease_clock(), last=last)))
            self._to_say.set()

    def _say_last(self, closed: str) -> None:
        if self._session is not None:
            self._transmit(self._results([], stats=self.take_stats(), closed=closed), last=True)
            self._session = None

    async def _speak(self) -> None:
        await pause(self._to_say)
        while self._unsent:
            some = max(bisect(list(accumulate(map(len, self._unsent))), _BYTES_AT_ONCE), 1)
            await streams.append(self._link, [(self._link.key("results"), m) for m in self._unsent[:some]])
            del self._unsent[:some]

    async def _until_sent(self) -> None:
        while self._unsent:
            await asyncio.sleep(0.01)

    async def close(self, reason: str) -> None:
        await self._loops.stop()
        await self._session_loops.stop()
        if self._session is not None:
            self._say_last("" if reason.startswith(_OWN_REASONS) else reason)
            await briefly(self._work.delete)
        await briefly(self._until_sent)
        await self._speaker.stop()
        await briefly(self._link.close)
