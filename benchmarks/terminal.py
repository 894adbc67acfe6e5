"""A command on a pseudo-terminal, and what that terminal shows."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

_MOVES = re.compile(r"(\r\n|\r|\x1b\[2?K|\x1b\[1A)")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    """It knows the few moves that Egor makes. Any other escape stays in the text."""

    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str], columns: int) -> None:
        self.output = b""
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, columns, 0, 0))
        env = {name: value for name, value in env.items() if name not in ("COLUMNS", "LINES", "NO_COLOR")}
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=env | {"TERM": "xterm-256color", "PYTHONUTF8": "1"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
        self.process.wait()
        os.close(self._fd)

    def read(self, seconds: float = 0.1) -> bool:
        """Until it has been quiet for so long. Gives whether the command is still there."""
        try:
            while select.select([self._fd], [], [], seconds)[0]:
                if not (data := os.read(self._fd, 2**16)):
                    return False
                self.output += data
        except OSError:
            return False
        return True

    def screen(self, *, colours: bool = False) -> str:
        lines = [""]
        for piece in _MOVES.split(self.output.decode(errors="replace")):
            if piece == "\r\n":
                lines.append("")
            elif piece == "\x1b[1A":
                lines.pop()
            elif piece.endswith("K") and _MOVES.fullmatch(piece):
                lines[-1] = ""
            elif piece != "\r":
                lines[-1] += piece
        text = "\n".join(lines)
        return text if colours else _COLOURS.sub("", text)
