"""EGOR_WORKERS on a fetcher: more processes with the same command line, which end with the first."""

import atexit
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

logger = logging.getLogger(__name__)

_FIRST = "EGOR_FIRST_FETCHER"  # in the environment of the others
_STOP_SECONDS = 15.0
_LOOK_SECONDS = 1.0
_others: list[subprocess.Popen[bytes]] = []
_changing = threading.Lock()
_stopping = threading.Event()


def start_siblings(count: int) -> bool:
    """Gives whether this process is the first. One that is not starts none."""
    if _FIRST in os.environ:
        threading.Thread(target=_stop_with_first, daemon=True).start()
        return False
    if count:
        _others.extend(_start_one() for _ in range(count))
        threading.Thread(target=_replace_the_killed, daemon=True).start()
        atexit.register(stop_siblings)
    return True


def _start_one() -> subprocess.Popen[bytes]:
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {_FIRST: str(os.getpid())}
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, process_group=0)


def _replace_the_killed() -> None:
    """One that exits by itself has said why, and another would do the same."""
    while not _stopping.wait(_LOOK_SECONDS):
        with _changing:
            for at, process in enumerate(_others):
                if (code := process.poll() or 0) < 0 and not _stopping.is_set():
                    logger.warning(
                        "Fetcher process %d died of signal %d. Starting another.", process.pid, -code
                    )
                    process.communicate()
                    _others[at] = _start_one()


def _stop_with_first() -> None:
    """Its stdin ends when the first process does, however that happens."""
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def stop_siblings() -> None:
    with _changing:
        _stopping.set()
    for process in _others:
        assert process.stdin is not None
        process.stdin.close()
    for process in _others:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        process.kill()
