"""Faults at the system calls that change a disk. The product has no hook for them."""

import errno
import os
import signal
import stat
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

STEPS = ("write", "fsync", "ftruncate", "replace", "unlink")


def killed_at(step: int, work: Callable[[], object]) -> bool:
    """Runs `work` in a child that kills itself before its Nth step. Returns whether it got that far."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # fork, beside threads
        child = os.fork()
    if child == 0:
        steps = count()

        def deadly(name, call):
            def wrapped(*arguments, **named):
                if next(steps) == step:
                    if name == "write":
                        call(arguments[0], arguments[1][: len(arguments[1]) // 2])
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*arguments, **named)

            return wrapped

        try:
            for name in STEPS:
                setattr(os, name, deadly(name, getattr(os, name)))
            work()
            os._exit(0)
        except BaseException:  # noqa: BLE001 - the child must never return into pytest
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def until_it_fits(work: Callable[[], object], check: Callable[[], object]) -> int:
    """Runs `work` on a disk that is full after 0 writes, then 1, and so on. Returns how many it needs.

    `check` is called after each failure.
    """
    write = os.write
    for room in count():
        writes = count()

        def limited(fd, data, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(fd, data)

        with pytest.MonkeyPatch.context() as patch, suppress(OSError):
            patch.setattr(os, "write", limited)
            work()
            break
        check()
    return room


Image = tuple[tuple[str, bytes | None], ...]  # None is a folder


def kills(root: Path, work: Callable) -> dict[Image, set]:
    """Each state that `killed_at` could leave under `root`, with what `work` had acknowledged by then.

    A kill leaves the files just as they are, so one run that is looked at before each step gives them all.
    """
    images, acknowledged, one_thread = {}, set(), threading.Lock()

    def look():
        paths = sorted(root.rglob("*"))
        image = tuple((str(p.relative_to(root)), None if p.is_dir() else p.read_bytes()) for p in paths)
        images[image] = set(acknowledged)

    def watched(name, call):
        def wrapped(*arguments, **named):
            with one_thread:
                if name != "write":
                    look()
                    return call(*arguments, **named)
                fd, data = arguments
                half = call(fd, data[: len(data) // 2])
                look()
                return half + call(fd, data[half:])

        return wrapped

    with pytest.MonkeyPatch.context() as patch:
        for name in STEPS:
            patch.setattr(os, name, watched(name, getattr(os, name)))
        work(acknowledged.update)
    look()
    return images


class _Disk:
    """Stands in for fsync, and knows what a power cut would leave under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._data: dict[int, bytes] = {}  # by inode
        self._names: dict[int, dict[str, tuple[int, bool]]] = {}
        self._pins: dict[int, int] = {}  # open descriptors, so that no inode is used twice
        for path in [root, *root.rglob("*")]:
            self._keep(path)

    def _list(self, folder: Path) -> dict[str, tuple[int, bool]]:
        return {
            path.name: (self._pin(path), path.is_dir()) for path in folder.iterdir() if path.name != "lock"
        }

    def _pin(self, path: Path) -> int:
        if (inode := path.stat().st_ino) not in self._pins:
            self._pins[inode] = os.open(path, os.O_RDONLY)
        return inode

    def _keep(self, path: Path) -> None:
        if stat.S_ISDIR(path.stat().st_mode):
            names = self._list(path)
            for folder, others in self._names.items():  # a rename is atomic: a file is never in two folders
                self._names[folder] = {name: it for name, it in others.items() if it not in names.values()}
            self._names[self._pin(path)] = names
        else:
            self._data[self._pin(path)] = path.read_bytes()

    def fsync(self, fd: int) -> None:
        inode = os.fstat(fd).st_ino
        for path in [self.root, *self.root.rglob("*")]:
            if path.stat().st_ino == inode:
                self._keep(path)

    def image(self, *, names_survive: bool) -> Image:
        """Unsynced bytes are dropped. Unsynced changes of names are too, or else all are kept."""

        def walk(folder, inode):
            names = self._list(self.root / folder) if names_survive else self._names.get(inode, {})
            for name, (child, is_folder) in sorted(names.items()):
                yield str(folder / name), None if is_folder else self._data.get(child, b"")
                if is_folder:
                    yield from walk(folder / name, child)

        return tuple(walk(Path(), self.root.stat().st_ino))

    def close(self) -> None:
        for fd in self._pins.values():
            os.close(fd)


def power_cuts(root: Path, work: Callable) -> dict[Image, set]:
    """Each state that a cut could leave under `root`, with what `work` had acknowledged by then."""
    images, acknowledged = {}, set()
    with closing(_Disk(root)) as disk, pytest.MonkeyPatch.context() as patch:

        def cut():
            for names_survive in (False, True):
                images[disk.image(names_survive=names_survive)] = set(acknowledged)

        patch.setattr(os, "fsync", lambda fd: (cut(), disk.fsync(fd)))
        work(acknowledged.update)
        cut()
    return images


def restore(image: Image, folder: Path) -> Path:
    folder.mkdir()
    for name, data in image:
        (folder / name).mkdir() if data is None else (folder / name).write_bytes(data)
    return folder
