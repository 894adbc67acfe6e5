"""EGOR_WORKERS on a fetcher: more processes with the same command line, which end with the first."""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_FIRST = "EGOR_FIRST_FETCHER"  # in the environment of the others
_STOP_SECONDS = 15.0
_others: list[subprocess.Popen[bytes]] = []


def start_siblings(count: int) -> bool:
    """Gives whether this process is the first. One that is not starts none."""
    if _FIRST in os.environ:
        threading.Thread(target=_stop_with_first, daemon=True).start()
        return False
    command, environment = [sys.executable, *sys.orig_argv[1:]], os.environ | {_FIRST: str(os.getpid())}
    _others.extend(
        subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, process_group=0)
        for _ in range(count)
    )
    atexit.register(stop_siblings)
    return True


def _stop_with_first() -> None:
    """Its stdin ends when the first process does, however that happens."""
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def stop_siblings() -> None:
    for process in _others:
        assert process.stdin is not None
        process.stdin.close()
    for process in _others:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        process.kill()
