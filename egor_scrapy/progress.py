"""A progress bar for any long pass. It is off, and costs nothing, unless the `egor` command turns it on.

The bar is one line of stderr. It is drawn between two items of a pass, with no thread, and is wiped
before anything else is written to the terminal. Of passes inside each other, the outermost has it.
"""

import io
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO, TypeVar

from egor_scrapy import formatting

_Item = TypeVar("_Item")
_FIRST_SECONDS = 0.5  # a quick command shows no bar, and does not import Rich
_SECONDS = 0.2
_WIPE = "\r\x1b[K"


class _Line:
    def __init__(self) -> None:
        self.owner = os.getpid(), threading.get_ident()
        self.taken = self.is_drawn = self.mid_line = False
        self.draw_at = time.monotonic() + _FIRST_SECONDS

    def wipe(self) -> None:
        if self.is_drawn:
            self.is_drawn = False
            os.write(2, _WIPE.encode())

    def draw(self, label: str, done: int, total: int, seconds: float) -> None:
        from rich.console import Console
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        self.draw_at = time.monotonic() + _SECONDS
        if self.mid_line:
            return
        console, line = Console(stderr=True), Text(f"{label} ")
        if total:
            share = min(done / total, 1.0)
            if (width := min(console.width - len(label) - 26, 40)) >= 5:
                for part in console.render(ProgressBar(1.0, share, width)):
                    line.append(part.text, part.style)
                line.pad_right(len(label) + 1 + width - line.cell_len)
            line.append(f" {share:4.0%}")
            if share and seconds > 1:
                line.append(f"  {formatting.span(round(seconds / share - seconds))} left")
        else:
            line.append(f"{done:,}")
        with console.capture() as text:
            console.print(line, end="", no_wrap=True, overflow="crop", width=max(console.width - 3, 1))
        self.is_drawn = True
        os.write(2, (_WIPE + text.get()).encode())


class _Wiping(io.FileIO):
    def write(self, data: Any, /) -> int:
        if _line and len(data):
            _line.wipe()
            _line.mid_line = data[-1] != ord("\n")
        return super().write(data)


_line: _Line | None = None


def on_terminal() -> bool:
    """Whether messages go to a terminal that can redraw a line, and this process is not in its background."""
    if not (os.isatty(2) and os.environ.get("TERM", "dumb") not in ("dumb", "unknown")):
        return False
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:  # it is not this process's controlling terminal
        return True


def _wiping(stream: TextIO) -> TextIO:
    file = io.BufferedWriter(_Wiping(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True)


def turn_on() -> None:
    global _line
    if on_terminal():
        _line, sys.stderr = _Line(), _wiping(sys.stderr)
        if sys.stdout.isatty():
            sys.stdout = _wiping(sys.stdout)


def is_on() -> bool:
    return _line is not None


def wipe() -> None:
    if _line:
        _line.wipe()


def track(
    items: Iterable[_Item], label: str, total: int = 0, place: Callable[[_Item], int] | None = None
) -> Iterator[_Item]:
    """`place` says how far towards `total` an item is, if not by its number. With no total, it counts."""
    if _line is None or _line.owner != (os.getpid(), threading.get_ident()):
        return iter(items)
    return _tracked(_line, items, label, total, place)


def _tracked(
    line: _Line, items: Iterable[_Item], label: str, total: int, place: Callable[[_Item], int] | None
) -> Iterator[_Item]:
    if line.taken:
        yield from items
        return
    line.taken, clock = True, time.monotonic
    began = clock()
    try:
        for number, item in enumerate(items):
            if clock() >= line.draw_at:
                line.draw(label, place(item) if place else number, total, clock() - began)
            yield item
    finally:
        line.taken = False
        line.wipe()
