"""steering.jsonl: what `egor pause`, `resume`, `stop` and `set` have said, a line each, oldest first.

It is both the way to a running crawl and the log of the changes. Any process may append to it, with no
need of the job's lock. A line that a crash has cut short was never confirmed, and counts for nothing.
`Options.steered` says how many lines the job's options have taken in.
"""

import fcntl
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from egor_scrapy import files
from egor_scrapy.rules.options import Options

NAME = "steering.jsonl"
_VERSION = 1


class _Versioned(msgspec.Struct, frozen=True):
    format_version: int


class Steer(msgspec.Struct, frozen=True, omit_defaults=True):
    format_version: int = 0
    time: str = ""
    command: str = ""  # pause, resume, stop or set
    flags: str = ""  # to show
    run: int = 0  # the one to stop
    settings: dict[str, Any] = {}  # by name: those that are no field of Options
    options: dict[str, Any] = {}  # fields to replace
    add: dict[str, list[str]] = {}  # patterns, by field
    remove: dict[str, list[str]] = {}

    def __str__(self) -> str:
        return f"{self.command} {self.flags}".rstrip()


def run_mark(job: Path) -> int:
    """Tells the run that holds the job from every other. A process id may come again."""
    return (job / "lock").stat().st_mtime_ns


def append(job: Path, steer: Steer) -> None:
    line = msgspec.json.encode(msgspec.structs.replace(steer, format_version=_VERSION)) + b"\n"
    with (job / NAME).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        is_torn = file.tell() and os.pread(file.fileno(), 1, os.fstat(file.fileno()).st_size - 1) != b"\n"
        file.write(b"!\n" + line if is_torn else line)  # or a line that lacks only its end would count
    files.sync_file(job / NAME)
    files.sync_folder(job)


def size(job: Path) -> int:
    with suppress(FileNotFoundError, NotADirectoryError):
        return (job / NAME).stat().st_size
    return 0


def read_steering(job: Path) -> list[Steer]:
    """A line that cannot be read keeps its place, as an empty one."""
    steers = []
    for line in (job / NAME).read_bytes().split(b"\n")[:-1] if size(job) else ():
        try:
            version = msgspec.json.decode(line, type=_Versioned).format_version
            files.check_version(job / NAME, version, _VERSION)
            steers.append(msgspec.json.decode(line, type=Steer))
        except (msgspec.DecodeError, UnicodeDecodeError):
            steers.append(Steer())
    return steers


def paused_since(steers: Sequence[Steer]) -> str:
    """The time, or "" if the job is not paused."""
    since = ""
    for steer in steers:
        since = {"pause": since or steer.time, "resume": ""}.get(steer.command, since)
    return since


def settings_of(steers: Sequence[Steer]) -> dict[str, Any]:
    return {name: value for steer in steers for name, value in steer.settings.items()}


def steered(options: Options, steers: Sequence[Steer]) -> Options:
    """The options with the changes that they have not yet taken in."""
    for number, steer in enumerate(steers[options.steered :], options.steered + 1):
        changes = dict(steer.options)
        for name in steer.add.keys() | steer.remove.keys():
            kept = [each for each in getattr(options, name) if each not in steer.remove.get(name, ())]
            changes[name] = tuple(dict.fromkeys(kept + steer.add.get(name, [])))
        if changes:
            options = msgspec.structs.replace(options, **changes, steered=number)
    return options
