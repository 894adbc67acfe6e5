"""A fetcher with no planner: whether it waits for one, or the crawl is over."""

import logging
import os
import time
from pathlib import Path

from egor_scrapy.cluster.redis import board
from egor_scrapy.cluster.redis.link import FAILURES, Link
from egor_scrapy.cluster.redis.messages import Notice

logger = logging.getLogger(__name__)


def _age_of_process() -> float:
    try:
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0.0)
    except (OSError, AttributeError):
        return time.process_time()  # it has been busy importing


class Lookout:
    def __init__(self, link: Link, *, stay: bool) -> None:
        self._link, self._stay = link, stay
        self._born = time.monotonic() - _age_of_process()
        self._is_waiting = False

    def is_over(self, sight: board.Sight) -> bool:
        """A crawl that ended before this process began is not the one that it was started for."""
        return (
            not self._stay and sight.over_for is not None and sight.over_for < time.monotonic() - self._born
        )

    def planner(self, sight: board.Sight) -> Notice | None:
        notice = None if sight.notice is None or sight.notice.closing else sight.notice
        if notice is None and not self._is_waiting:
            logger.info('Waiting for a planner of the crawl "%s" at %s.', self._link.name, self._link.place)
        self._is_waiting = notice is None
        return notice

    def wait_for_planner(self) -> Notice | None:
        """Blocks, so it is for before the crawl has any parts. Gives None if the crawl is over."""
        with self._link.blocking_client() as client:
            while True:
                try:
                    sight = board.sight_of(board.look(client, self._link))
                except FAILURES as error:
                    self._link.failed(error)
                else:
                    self._link.answered()
                    if self.is_over(sight):
                        return None
                    if notice := self.planner(sight):
                        return notice
                time.sleep(board.LOOK_SECONDS)
