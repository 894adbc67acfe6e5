"""`egor fetcher --workers N`: the first process starts the others, each with its own command line."""

import atexit
import logging
import os
import sys
import threading
from typing import NoReturn

from egor_scrapy.children import Child, stop_with_parent

logger = logging.getLogger(__name__)

_FIRST = "EGOR_FIRST_FETCHER"  # in the environment of the others
_STOP_SECONDS = 15.0
_POLL_SECONDS = 1.0


def _own_command() -> list[str]:
    return [sys.executable, *sys.orig_argv[1:]]


def _start_one() -> Child:
    return Child(_own_command(), graceful=True, env=os.environ | {_FIRST: str(os.getpid())})


class FetcherProcesses:
    def __init__(self, count: int) -> None:
        self.is_first = _FIRST not in os.environ
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._others = [_start_one() for _ in range(count - 1)] if self.is_first else []
        if not self.is_first:
            stop_with_parent()
        elif self._others:
            threading.Thread(target=self._replace_killed, daemon=True).start()
            atexit.register(self._stop_others)

    def _replace_killed(self) -> None:
        """One that exits by itself has said why, and another would do the same."""
        while not self._stopping.wait(_POLL_SECONDS):
            with self._lock:
                for at, child in enumerate(self._others):
                    if (code := child.wait(0) or 0) < 0 and not self._stopping.is_set():
                        logger.warning(
                            "Fetcher process %d died of signal %d. Starting another.", child.pid, -code
                        )
                        child.stop()
                        self._others[at] = _start_one()

    def _stop_others(self) -> None:
        with self._lock:
            self._stopping.set()
        for child in self._others:
            child.ask_to_stop()
        for child in self._others:
            child.stop(_STOP_SECONDS)

    def restart(self) -> NoReturn:
        """Run this process's command line again, in its place."""
        self._stop_others()
        logging.shutdown()
        os.execv(sys.executable, _own_command())
