"""Two keys by which fetchers find their planner: its announcement, and the mark that the crawl is over."""

import asyncio
import logging
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from egor_scrapy.cluster.redis.client import FAILURES, RedisClient
from egor_scrapy.cluster.redis.messages import Announcement, decode, encode
from egor_scrapy.errors import JobInUse, printable

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
_OVER_MILLISECONDS = 3600_000


def _age_of_process() -> float:
    try:
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0.0)
    except (OSError, AttributeError):
        return time.process_time()  # it has been busy importing


class CrawlStatus(NamedTuple):
    announcement: Announcement | None
    over_for: float | None  # seconds since the crawl ended, by Redis's clock


def request_status(redis: Any, client: RedisClient) -> Any:
    """Returns what `parse_status` takes, or an awaitable of it, as `redis` is blocking or not."""
    return redis.pipeline(transaction=False).get(client.key("planner")).pttl(client.key("over")).execute()


def parse_status(answers: list[Any]) -> CrawlStatus:
    announcement, left = answers
    return CrawlStatus(
        announcement and decode(announcement, Announcement),
        (_OVER_MILLISECONDS - left) / 1000 if left >= 0 else None,
    )


class PlannerFinder:
    def __init__(self, client: RedisClient, *, stay: bool) -> None:
        self._client, self._stay = client, stay
        self._started_at = time.monotonic() - _age_of_process()
        self._is_waiting = False

    def is_over(self, status: CrawlStatus) -> bool:
        """A crawl that ended before this process began is not the one that it was started for."""
        return (
            not self._stay
            and status.over_for is not None
            and status.over_for < time.monotonic() - self._started_at
        )

    def planner(self, status: CrawlStatus) -> Announcement | None:
        found = status.announcement
        announcement = None if found is None or found.closing else found
        if announcement is None and not self._is_waiting:
            logger.info(
                'Waiting for a planner of the crawl "%s" at %s.', self._client.name, self._client.address
            )
        self._is_waiting = announcement is None
        return announcement

    def wait_for_planner(self) -> Announcement | None:
        """Blocks, so it is for before the crawl has any parts. Returns None if the crawl is over."""
        with self._client.blocking_client() as blocking:
            while True:
                try:
                    status = parse_status(request_status(blocking, self._client))
                except FAILURES as error:
                    self._client.failed(error)
                else:
                    self._client.answered()
                    if self.is_over(status):
                        return None
                    if announcement := self.planner(status):
                        return announcement
                time.sleep(POLL_SECONDS)


class Announcer:
    """The planner's use of the keys."""

    def __init__(self, client: RedisClient, announcement: Announcement) -> None:
        self._client, self._announcement, self._key = client, announcement, client.key("planner")
        self.is_ours = False

    async def _publish(self, **conditions: bool) -> bool:
        lasts = int(self._announcement.lease * 1000)
        return bool(
            await self._client.redis.set(self._key, encode(self._announcement), px=lasts, **conditions)
        )

    async def _other_planner(self) -> Announcement | None:
        """Another job's planner. One of this job is dead, or we would not have the job's lock."""
        found = await self._client.redis.get(self._key)
        return (
            other if found and (other := decode(found, Announcement)).job != self._announcement.job else None
        )

    def _name_in_use(self, other: Announcement) -> JobInUse:
        self.is_ours = False
        return JobInUse(
            f'The crawl "{self._client.name}" on this Redis already has a planner, '
            f"for {printable(other.job)}. Stop that one, or give this crawl and its fetchers another name "
            "with --name (EGOR_CRAWL_NAME)."
        )

    async def wait_for_free_name(self) -> None:
        """An announcement that is renewed has a live planner. Any other will soon expire."""
        least = None
        while other := await self._other_planner():
            left = await self._client.redis.pttl(self._key)
            if least is None:
                logger.info("Waiting to see whether the planner of %s is alive.", printable(other.job))
            elif (left > least or left == -1) and not other.closing:
                raise self._name_in_use(other)
            least = left
            await asyncio.sleep(POLL_SECONDS / 4)

    async def renew(self) -> None:
        if not await self._publish(nx=True):
            if other := await self._other_planner():
                raise self._name_in_use(other)
            await self._publish()
        if not self.is_ours:
            await self._client.redis.delete(self._client.key("over"))
            self.is_ours = True

    async def announce_closing(self, *, over: bool) -> None:
        self._announcement.closing = True
        await self.renew()
        if over:
            await self._client.redis.set(
                self._client.key("over"), self._announcement.epoch, px=_OVER_MILLISECONDS
            )

    async def withdraw(self) -> None:
        await self._client.redis.delete(self._key)
