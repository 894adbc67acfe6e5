"""A progress bar for any long pass. It is off, and costs nothing, unless the `egor` command turns it on.

Rich draws it on stderr, between two items of a pass, with no thread. It is taken down before anything else
is written to the terminal. When passes are nested, only the outermost is shown.
"""

import io
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

_Item = TypeVar("_Item")
_FIRST_SECONDS = 0.5  # a quick command shows no bar, and does not import Rich
_SECONDS = 0.2
_ALOUD_SECONDS = 10


class _ProgressLine:
    def __init__(self, terminal: TextIO) -> None:
        self.owner = os.getpid(), threading.get_ident()
        self.in_use = self.mid_line = False
        self._terminal = terminal
        self._draw_at = time.monotonic() + _FIRST_SECONDS
        self._progress: Progress | None = None

    def track(
        self, items: Iterable[_Item], label: str, total: int, place: Callable[[_Item], int] | None
    ) -> Iterator[_Item]:
        if self.in_use:
            yield from items
            return
        self.in_use, clock = True, time.monotonic
        try:
            for number, item in enumerate(items):
                if clock() >= self._draw_at and not self.mid_line:
                    self._draw(label, place(item) if place else number, total)
                yield item
        finally:
            self.wipe()
            self.in_use, self._progress = False, None

    def wipe(self) -> None:
        if self._progress and self._progress.live.is_started:
            self._progress.stop()

    def _draw(self, label: str, done: int, total: int) -> None:
        progress = self._progress = self._progress or _new_progress(self._terminal, label, total)
        progress.update(progress.task_ids[0], completed=done)
        progress.start()
        progress.refresh()
        self._draw_at = time.monotonic() + _SECONDS


def _new_progress(terminal: TextIO, label: str, total: int) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    class CursorKeepingConsole(Console):
        def show_cursor(self, show: bool = True) -> bool:
            return False  # Rich would hide the cursor, and a kill would leave it hidden

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,}"),
        TimeRemainingColumn(),
        console=CursorKeepingConsole(file=terminal),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,  # Rich would wrap long lines of data, and move them to stderr
        redirect_stderr=False,
    )
    progress.add_task(label, total=total or None)
    return progress


class _WipingFile(io.FileIO):
    def write(self, data: Any, /) -> int:
        if _bar and len(data):
            _bar.wipe()
            _bar.mid_line = data[-1] != ord("\n")
        return super().write(data)


_bar: _ProgressLine | None = None


def on_terminal() -> bool:
    """Whether messages go to a terminal that can redraw a line, and this process is not in its background."""
    if not (os.isatty(2) and os.environ.get("TERM", "dumb") not in ("dumb", "unknown")):
        return False
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:  # it is not this process's controlling terminal
        return True


def _wiping(stream: TextIO) -> TextIO:
    file = io.BufferedWriter(_WipingFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True)


def turn_on() -> None:
    global _bar
    if on_terminal():
        _bar, sys.stderr = _ProgressLine(sys.stderr), _wiping(sys.stderr)
        if sys.stdout.isatty():
            sys.stdout = _wiping(sys.stdout)


def count_aloud(pages: Iterable[_Item], say: Callable[[str], None]) -> Iterator[_Item]:
    """Where there is no bar, as in a log, a line now and then says how far a pass has come."""
    said = time.monotonic()
    for count, page in enumerate(pages):
        if _bar is None and time.monotonic() - said > _ALOUD_SECONDS:
            said = time.monotonic()
            say(f"{count:,} pages so far")
        yield page


def wipe() -> None:
    if _bar:
        _bar.wipe()


def track(
    items: Iterable[_Item], label: str, total: int = 0, place: Callable[[_Item], int] | None = None
) -> Iterator[_Item]:
    """`place` says how far towards `total` an item is, if not by its number. With no total, it counts."""
    if _bar is None or _bar.owner != (os.getpid(), threading.get_ident()):
        return iter(items)
    return _bar.track(items, label, total, place)
