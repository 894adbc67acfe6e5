"""Time for which the event loop was held up, as by a slow callback. No server is to blame for that."""

import asyncio
from collections.abc import Callable

_TICK = 0.05
LEAST_STALL = 0.2


class StallMeter:
    """Timers fire in order, so it hears of a stall before any time-out that fell due during it."""

    def __init__(self, on_stall: Callable[[float], None], is_needed: Callable[[], bool]) -> None:
        self._on_stall, self._is_needed = on_stall, is_needed
        self._loop: asyncio.AbstractEventLoop | None = None  # while it watches
        self._seen_at = self._total = 0.0

    def watch(self) -> None:
        """Until it is no longer needed."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._seen_at = self._loop.time()
            self._loop.call_later(_TICK, self._tick)

    def so_far(self) -> float:
        """The seconds of all stalls, with one that is just ending."""
        if self._loop is not None:
            now = self._loop.time()
            late, self._seen_at = now - self._seen_at - _TICK, now
            if late >= LEAST_STALL:
                self._total += late
                self._on_stall(late)
        return self._total

    def _tick(self) -> None:
        self.so_far()
        if self._loop is not None and self._is_needed():
            self._loop.call_later(_TICK, self._tick)
        else:
            self._loop = None
