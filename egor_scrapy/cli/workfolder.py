"""EXISTING-round: where `egor process` works until both of its outputs are whole.

lock    held by the process that works here
job/    the scratch job
inputs  which files the job was made from. Once this is there, a stopped round can go on
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egor_scrapy import files
from egor_scrapy.errors import BadInput, JobInUse
from egor_scrapy.job.store.lock import JobLock

_OURS = {"lock", "job", "inputs", "inputs.tmp", "draft"}


def _stamp(path: Path | None) -> str:
    if path is not None and not path.exists():
        return "absent"
    if path is None or not path.is_file():
        return os.urandom(16).hex()  # a pipe is never the same twice
    found = path.stat()
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"


class WorkFolder:
    def __init__(self, existing: Path, incoming: Path | None) -> None:
        self.path = existing.with_name(existing.name + "-round")
        self.job, self._inputs = self.path / "job", self.path / "inputs"
        self._stamps = f"version 1\n{_stamp(existing)}\n{_stamp(incoming)}\n".encode()

    def __enter__(self) -> "WorkFolder":
        if self.path.exists() and (self.path.is_file() or {p.name for p in self.path.iterdir()} - _OURS):
            raise BadInput(f"{self.path} is in the way: a round is worked on there. Move it.")
        self.path.mkdir(exist_ok=True)
        try:
            self._lock = JobLock(self.path)
        except JobInUse:
            raise JobInUse(f"Another `egor process` is at work in {self.path}. Wait for it.") from None
        self.was_left = self._inputs.exists()
        self.resumes = self.was_left and self._inputs.read_bytes() == self._stamps
        if not self.resumes:
            self._inputs.unlink(missing_ok=True)
            shutil.rmtree(self.job, ignore_errors=True)
        return self

    def job_is_made(self) -> None:
        files.replace(self._inputs, self._stamps)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None or not any(self.job.glob("streams/*")):
            self._inputs.unlink(missing_ok=True)
            shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()

    @contextmanager
    def draft_of(self, target: Path) -> Iterator[Path]:
        """A file to write and sync, which then replaces `target` at once."""
        target = target.resolve()
        same_disk = target.parent.stat().st_dev == self.path.stat().st_dev
        draft = self.path / "draft" if same_disk else target.with_name(f".{target.name}.draft")
        try:
            yield draft
            draft.replace(target)
            files.sync_folder(target.parent)
        finally:
            draft.unlink(missing_ok=True)
