"""Reads pages on all cores and yields their rows in order, with a bounded number in memory."""

import os
import signal
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from resource import RLIMIT_CORE, RLIMIT_DATA

from egor_scrapy import children
from egor_scrapy.analysis.export.fields import Row, RowSpec
from egor_scrapy.analysis.readers.content import Unreadable
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import EgorError

Outcome = Row | EgorError
_Task = tuple[int, StoredPage]

_GROUP_PAGES, _GROUP_BYTES = 16, 2**18  # sent to a worker at once; the bytes are as stored
_GROUPS_AHEAD = 4  # for each worker, of the oldest page that is not done
_MEMORY = 4 * 2**30


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _ExportWorker:
    """It is sent pages only when it has none, so the two ends never both wait to send."""

    def __init__(self, spec: RowSpec, scratch: str) -> None:
        self.tasks: deque[_Task] = deque()
        self.ready = False
        self._seconds = spec.seconds
        # An extractor may be in the current folder, and may need any amount of memory.
        paths, memory = ([os.curdir], {}) if spec.extractors else ([], {RLIMIT_DATA: _MEMORY})
        self._child = children.Child(
            children.python_command("egor_scrapy.analysis.export.worker"),
            channel=[children.CHANNEL],
            limits={RLIMIT_CORE: 0} | memory,
            env=children.python_environment(*paths) | {"TMPDIR": scratch},
            stdout=2,  # what a library prints is not data
        )
        self.pipe = Connection(self._child.channel.detach())
        self.pipe.send(spec)

    def give(self, tasks: list[_Task]) -> None:
        self.tasks.extend(tasks)
        with suppress(ConnectionError):  # the next read finds that it has died
            self.pipe.send([stored for _, stored in tasks])

    def await_ready(self) -> None:
        try:
            error = self.pipe.recv()
        except (EOFError, OSError):
            raise EgorError(
                "A process for reading documents ended as it started. See above for why."
            ) from None
        if error:
            raise error
        self.ready = True

    def cause_of_death(self) -> Unreadable:
        if (code := self.close()) == -signal.SIGALRM:
            return Unreadable(f"reading it took more than {self._seconds:g} s; --timeout allows more")
        return Unreadable(f"its reader crashed ({children.describe_exit(code)})")

    def close(self) -> int:
        code = self._child.stop()
        self.pipe.close()
        return code


def _groups(pages: Iterable[StoredPage]) -> Iterator[list[_Task]]:
    group, size = [], 0
    for task in enumerate(pages):
        group.append(task)
        size += task[1].location.length
        if len(group) == _GROUP_PAGES or size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def read_rows(
    pages: Iterable[StoredPage], spec: RowSpec, processes: int
) -> Generator[tuple[StoredPage, Outcome]]:
    groups = _groups(pages)
    waiting: deque[list[_Task]] = deque()
    workers: list[_ExportWorker] = []
    done: dict[int, tuple[StoredPage, Outcome]] = {}
    taken = given = 0  # pages from `groups`, and to the caller
    with tempfile.TemporaryDirectory(prefix="egor-", ignore_cleanup_errors=True) as scratch:
        try:
            while True:
                while taken - given < processes * _GROUPS_AHEAD * _GROUP_PAGES and (
                    group := next(groups, [])
                ):
                    waiting.append(group)
                    taken += len(group)
                if given == taken:
                    return
                for worker in workers:
                    if waiting and worker.ready and not worker.tasks:
                        worker.give(waiting.popleft())
                while len(workers) < processes and sum(not each.ready for each in workers) < len(waiting):
                    workers.append(_ExportWorker(spec, scratch))
                if given in done:
                    yield done.pop(given)
                    given += 1
                _collect(workers, done, waiting, block=given < taken and given not in done)
        finally:
            for worker in workers:
                worker.close()


def _collect(
    workers: list[_ExportWorker],
    done: dict[int, tuple[StoredPage, Outcome]],
    waiting: deque[list[_Task]],
    *,
    block: bool,
) -> None:
    """Take one message from each worker that has one. What a dead worker had not begun waits again."""
    busy = [worker for worker in workers if worker.tasks or not worker.ready]
    readable = wait([worker.pipe for worker in busy], None if block else 0) if busy else []
    for worker in (worker for worker in busy if worker.pipe in readable):
        if not worker.ready:
            worker.await_ready()
            continue
        place, stored = worker.tasks.popleft()
        try:
            done[place] = stored, worker.pipe.recv()
        except (EOFError, OSError):
            done[place] = stored, worker.cause_of_death()
            workers.remove(worker)
            if worker.tasks:
                waiting.appendleft(list(worker.tasks))
