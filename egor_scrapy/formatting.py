"""Sizes, times, counts and commands, as a person reads them."""

import shlex
import sys
import time
from functools import lru_cache
from pathlib import Path


def size(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:,.{unit != 'bytes':d}f} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def span(seconds: float) -> str:
    """Such as "0.3 s", "45 s", "3 min 20 s" or "2 d 5 h"."""
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f} s".replace(".0 ", " ")
    whole = round(seconds)
    for large, large_name, small, small_name in (
        (86_400, "d", 3600, "h"),
        (3600, "h", 60, "min"),
        (60, "min", 1, "s"),
    ):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large:,} {large_name}" + (f" {rest} {small_name}" if rest else "")
    return f"{whole} s"


def iso_time(seconds: float) -> str:
    return _iso_second(seconds // 1)


@lru_cache(maxsize=16)  # a crawl asks for every page, and strftime makes a system call
def _iso_second(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain_command(*words: object) -> str:
    """For a page that is passed on to others, where `command` might name a script of this machine."""
    return shlex.join(["egor", *map(str, words)])


def command(*words: object) -> str:
    """An Egor command to paste into a shell. It goes through run.sh if that made this environment."""
    script, name = Path(sys.prefix).parent / "run.sh", "egor"
    if script.is_file():
        name = "./run.sh" if script.parent == Path.cwd() else str(script)
    return shlex.join([name, *map(str, words)])
