"""One process writes a job.

The lock is a POSIX record lock, which dies with its process and which no child inherits. Such a lock
does not keep out its own process, and goes when that process closes any descriptor of the file. So
the locks held here are also kept in a set, and their files are never opened a second time.
"""

import fcntl
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from egor_scrapy.errors import EgorError, JobInUse

_held: set[Path] = set()
_guard = threading.Lock()


def _try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.lockf(fd, mode | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _holder(fd: int) -> str:
    return os.pread(fd, 20, 0).decode("ascii", "replace").strip() or "?"


def writer_of(job: Path) -> str | None:
    """The id of the process that is writing the job, if any."""
    path = job.resolve() / "lock"
    with _guard:
        if path in _held:
            return str(os.getpid())
        try:
            fd = os.open(path, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return None if _try_lock(fd, fcntl.LOCK_SH) else _holder(fd)
        finally:
            os.close(fd)


def _in_use(job: Path, holder: str) -> JobInUse:
    return JobInUse(f"{job} is in use by process {holder}. Stop it, or use `egor add` to give it URLs.")


def refuse_if_in_use(job: Path) -> None:
    if holder := writer_of(job):
        raise _in_use(job, holder)


class JobLock:
    def __init__(self, job: Path) -> None:
        self._path = job.resolve() / "lock"
        with _guard:
            holder = str(os.getpid()) if self._path in _held else self._acquire()
        if holder:
            raise _in_use(job, holder)

    def _acquire(self) -> str | None:
        self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            for _ in range(10):  # `writer_of` holds the lock for an instant
                if _try_lock(self._fd, fcntl.LOCK_EX):
                    os.pwrite(self._fd, f"{os.getpid():<19}\n".encode(), 0)
                    _held.add(self._path)
                    return None
                time.sleep(0.02)
            return _holder(self._fd)
        finally:
            if self._path not in _held:
                os.close(self._fd)

    def refuse_if_moved(self, job: Path) -> None:
        """Files are written by name, so they would go into whatever folder has the job's name now."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat(os.fstat(self._fd), (job / "lock").stat()):
                return
        raise EgorError(
            f"{job} was moved, or it or its lock was removed, while this process was writing it. A job that "
            "was moved is safe as last committed: to go on, run the same command with its new name."
        )

    def release(self) -> None:
        with _guard:
            if self._fd >= 0:
                os.close(self._fd)
                _held.remove(self._path)
                self._fd = -1
