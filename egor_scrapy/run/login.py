"""A spider's `egor_log_in` method, which a fetcher awaits before the first page of each run."""

import asyncio
import logging
from collections.abc import Callable

from scrapy.utils.defer import ensure_awaitable

from egor_scrapy.errors import EgorError
from egor_scrapy.fetcher.fetcher import Fetcher
from egor_scrapy.job.protocol.messages import Batch

logger = logging.getLogger(__name__)

HOOK = "egor_log_in"


class LoginGate:
    def __init__(
        self, hook: Callable[[], object], fetcher: Fetcher, on_fault: Callable[[EgorError], None]
    ) -> None:
        self._hook, self._fetcher, self._on_fault = hook, fetcher, on_fault
        self._login: asyncio.Task[None] | None = None
        self._held: Batch = []

    def take(self, batch: Batch) -> None:
        if self._login is None:
            self._login = asyncio.ensure_future(self._log_in())
        if self._login.done():
            self._fetcher.take(batch)
            return
        self._held += batch
        self._fetcher.note_hosts(batch)

    def drop_tasks(self) -> None:
        """They go to the fetcher, which is about to drop all its own."""
        held, self._held = self._held, []
        self._fetcher.take(held)

    async def _log_in(self) -> None:
        try:
            await ensure_awaitable(self._hook())
        except Exception as error:
            if not self._fetcher.stopped:
                logger.exception("The spider's %s has failed", HOOK)
                self._on_fault(EgorError(f"The spider's {HOOK} raised {error!r}, so no page was fetched."))
        held, self._held = self._held, []
        self._fetcher.take(held)
