"""Faults at the system calls that change a disk. The product has no hook for them."""

import os
import signal
import stat
import traceback
import warnings
from collections.abc import Callable
from itertools import count
from pathlib import Path

STEPS = ("write", "fsync", "ftruncate", "replace", "unlink")


def killed_at(step: int, work: Callable[[], object]) -> bool:
    """Runs `work` in a child that kills itself before its Nth step. Gives whether it came so far."""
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


Image = tuple[tuple[str, bytes | None], ...]  # None is a folder


class Disk:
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


def restore(image: Image, folder: Path) -> Path:
    folder.mkdir()
    for name, data in image:
        (folder / name).mkdir() if data is None else (folder / name).write_bytes(data)
    return folder
