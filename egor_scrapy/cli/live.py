"""A crawl's live display, at the foot of the terminal.

While it shows, stderr is a pipe, whose lines are printed above it. That holds for fetcher processes too,
which inherit the pipe. Only the display's thread writes to the terminal, so a slow one stalls no crawl. The
cursor is never hidden and no mode is changed, so even a kill leaves the terminal as it was.
"""

import os
import select
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console
from rich.control import Control
from rich.live_render import LiveRender

from egor_scrapy import progress
from egor_scrapy.cli.live_view import LiveView
from egor_scrapy.errors import printable
from egor_scrapy.planner.progress import RunProgress

_SECONDS = 0.5
_END = b"\0end\n"


class LiveDisplay:
    def __init__(self) -> None:
        self._status: RunProgress | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> Callable[[RunProgress | None], None]:
        """Returns the function that takes each RunProgress."""
        progress.wipe()
        sys.stderr.flush()
        self._terminal = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace")
        self._lines, writing = os.pipe()
        os.dup2(writing, 2)
        os.close(writing)
        self._thread = threading.Thread(target=self._run, name="egor-display", daemon=True)
        self._thread.start()
        return self._take

    def _take(self, status: RunProgress | None) -> None:
        self._status = status

    def stop(self) -> None:
        if self._thread is None:
            return
        sys.stderr.flush()
        os.write(2, _END)
        os.dup2(self._terminal.fileno(), 2)
        self._thread.join()
        self._thread = None
        os.close(self._lines)
        with suppress(OSError):
            self._terminal.close()

    def _run(self) -> None:
        console, frame = Console(file=self._terminal), LiveRender("", vertical_overflow="visible")
        rest, drawn, ended = b"", None, False
        while not ended:
            if select.select([self._lines], [], [], _SECONDS)[0]:
                rest += os.read(self._lines, 2**16)
            rest, end, _ = rest.partition(_END)
            ended = bool(end)
            *lines, rest = (rest.removesuffix(b"\n") + b"\n" if ended and rest else rest).split(b"\n")
            status = self._status if not ended and self._is_in_front() else None
            if lines or status is not drawn:
                with suppress(OSError), console:  # the terminal may have gone, and the crawl goes on
                    console.control(frame.position_cursor() if drawn else Control())
                    for line in lines:
                        console.out(printable(line.decode(errors="replace").expandtabs()), highlight=False)
                    if drawn := status:
                        frame.set_renderable(LiveView(status))
                        console.print(frame, end="")

    def _is_in_front(self) -> bool:
        """Not so after Ctrl-Z and `bg`."""
        try:
            return os.tcgetpgrp(self._terminal.fileno()) == os.getpgrp()
        except OSError:
            return True
