"""Two keys by which fetchers find their planner: its notice, and the mark that the crawl is over."""

import asyncio
import logging
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from egor_scrapy.cluster.redis.client import FAILURES, Link
from egor_scrapy.cluster.redis.messages import Notice, decode, encode
from egor_scrapy.errors import JobInUse, printable

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.2
_OVER_MILLISECONDS = 3600_000


def _age_of_process() -> float:
    try:
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0.0)
    except (OSError, AttributeError):
        return time.process_time()  # it has been busy importing


class Sight(NamedTuple):
    notice: Notice | None
    over_for: float | None  # seconds since the crawl ended, by Redis's clock


def look(client: Any, link: Link) -> Any:
    """Returns what `sight_of` takes, or an awaitable of it, as the client is blocking or not."""
    return client.pipeline(transaction=False).get(link.key("planner")).pttl(link.key("over")).execute()


def sight_of(answers: list[Any]) -> Sight:
    notice, left = answers
    return Sight(notice and decode(notice, Notice), (_OVER_MILLISECONDS - left) / 1000 if left >= 0 else None)


class Lookout:
    def __init__(self, link: Link, *, stay: bool) -> None:
        self._link, self._stay = link, stay
        self._born = time.monotonic() - _age_of_process()
        self._is_waiting = False

    def is_over(self, sight: Sight) -> bool:
        """A crawl that ended before this process began is not the one that it was started for."""
        return (
            not self._stay and sight.over_for is not None and sight.over_for < time.monotonic() - self._born
        )

    def planner(self, sight: Sight) -> Notice | None:
        notice = None if sight.notice is None or sight.notice.closing else sight.notice
        if notice is None and not self._is_waiting:
            logger.info('Waiting for a planner of the crawl "%s" at %s.', self._link.name, self._link.place)
        self._is_waiting = notice is None
        return notice

    def wait_for_planner(self) -> Notice | None:
        """Blocks, so it is for before the crawl has any parts. Returns None if the crawl is over."""
        with self._link.blocking_client() as client:
            while True:
                try:
                    sight = sight_of(look(client, self._link))
                except FAILURES as error:
                    self._link.failed(error)
                else:
                    self._link.answered()
                    if self.is_over(sight):
                        return None
                    if notice := self.planner(sight):
                        return notice
                time.sleep(LOOK_SECONDS)


class Discovery:
    """The planner's use of the keys."""

    def __init__(self, link: Link, notice: Notice) -> None:
        self._link, self._notice, self._key = link, notice, link.key("planner")
        self.is_ours = False

    async def _post(self, **conditions: bool) -> bool:
        lasts = int(self._notice.lease * 1000)
        return bool(await self._link.redis.set(self._key, encode(self._notice), px=lasts, **conditions))

    async def _rival(self) -> Notice | None:
        """Another job's planner. One of this job is dead, or we would not have the job's lock."""
        found = await self._link.redis.get(self._key)
        return other if found and (other := decode(found, Notice)).job != self._notice.job else None

    def _refusal(self, rival: Notice) -> JobInUse:
        self.is_ours = False
        return JobInUse(
            f'The crawl "{self._link.name}" on this Redis already has a planner, for {printable(rival.job)}. '
            "Stop that one, or give this crawl and its fetchers another name with --name (EGOR_CRAWL_NAME)."
        )

    async def await_vacancy(self) -> None:
        """A notice that is renewed has a live planner. One that is not will soon have gone."""
        least = None
        while rival := await self._rival():
            left = await self._link.redis.pttl(self._key)
            if least is None:
                logger.info("Waiting to see whether the planner of %s is alive.", printable(rival.job))
            elif (left > least or left == -1) and not rival.closing:
                raise self._refusal(rival)
            least = left
            await asyncio.sleep(LOOK_SECONDS / 4)

    async def renew(self) -> None:
        if not await self._post(nx=True):
            if rival := await self._rival():
                raise self._refusal(rival)
            await self._post()
        if not self.is_ours:
            await self._link.redis.delete(self._link.key("over"))
            self.is_ours = True

    async def announce_closing(self, *, over: bool) -> None:
        self._notice.closing = True
        await self.renew()
        if over:
            await self._link.redis.set(self._link.key("over"), self._notice.epoch, px=_OVER_MILLISECONDS)

    async def withdraw(self) -> None:
        await self._link.redis.delete(self._key)
