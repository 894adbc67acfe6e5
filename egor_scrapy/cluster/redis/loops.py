"""Steps that run side by side on the event loop until they are stopped, and whose errors are faults."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from egor_scrapy.cluster.redis.client import FAILURES
from egor_scrapy.errors import EgorError, as_fault

Step = Callable[[], Awaitable[None]]

_BEST_EFFORT_SECONDS = 2.0


async def wait_and_clear(event: asyncio.Event, seconds: float | None = None) -> None:
    """Until the event is set, or for so long. It is then clear."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


async def best_effort(step: Step) -> None:
    """For the end of a run, which must not depend on Redis: whatever is left there expires."""
    with suppress(EgorError, *FAILURES):
        async with asyncio.timeout(_BEST_EFFORT_SECONDS):
            await step()


class Loops:
    def __init__(self, on_fault: Callable[[EgorError], None], job: Path) -> None:
        self._on_fault, self._job = on_fault, job
        self._tasks: set[asyncio.Task[None]] = set()

    def once(self, step: Step) -> None:
        self._tasks.add(asyncio.ensure_future(self._run(step, again=False)))

    def repeat(self, *steps: Step) -> None:
        self._tasks.update(asyncio.ensure_future(self._run(step, again=True)) for step in steps)

    async def _run(self, step: Step, *, again: bool) -> None:
        try:
            await step()
            while again:
                await step()
        except Exception as error:  # noqa: BLE001 - whatever it is, the crawl must stop and say so
            self._on_fault(as_fault(error, self._job))

    async def stop(self) -> None:
        # A library's timeout that ends at the same moment can swallow a cancellation.
        while running := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.1)
        self._tasks.clear()
