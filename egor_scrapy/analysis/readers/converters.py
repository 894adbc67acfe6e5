"""Formats that another program reads: PostScript, RTF and the Office formats before 2007.

A converter gets a file with a fixed name in an empty folder, no shell, none of the caller's
environment, and limits on its time, memory and output.
"""

import re
import shutil
import tempfile
from pathlib import Path
from resource import RLIMIT_AS, RLIMIT_CORE, RLIMIT_CPU, RLIMIT_FSIZE
from subprocess import DEVNULL
from typing import NamedTuple

from egor_scrapy.analysis.readers.content import (
    MAX_TEXT,
    MAX_UNPACKED,
    Content,
    NotInstalled,
    Unreadable,
    one_line,
)
from egor_scrapy.children import Child

_SECONDS = 120
_LIMITS = {RLIMIT_CPU: _SECONDS, RLIMIT_AS: 2**31, RLIMIT_FSIZE: MAX_UNPACKED, RLIMIT_CORE: 0}
_TITLE = re.compile(rb"^%%Title:[ \t]*\(?([^\r\n]*?)\)?[ \t]*\r?$", re.M)  # Document Structuring Conventions


class _Format(NamedTuple):
    name: str
    package: str
    commands: tuple[str, ...]  # tried in order; each prints UTF-8


_CATDOC = "catdoc -w -d utf-8"
_GHOSTSCRIPT = "gs -q -dSAFER -dBATCH -dNOPAUSE -P- -sDEVICE=txtwrite -sstdout=%stderr -sOutputFile=- -f"
_FORMATS = {
    "ps": _Format("PostScript", "ghostscript", (_GHOSTSCRIPT,)),
    "doc": _Format("Word 97", "catdoc", ("antiword -w 0 -m UTF-8.txt", _CATDOC)),
    "rtf": _Format("RTF", "catdoc", (_CATDOC,)),
    "ppt": _Format("PowerPoint 97", "catdoc", ("catppt -d utf-8",)),
    "xls": _Format("Excel 97", "catdoc", ("xls2csv -q 0 -c \t -d utf-8",)),
}


def convert(kind: str, body: bytes) -> Content:
    name, package, commands = _FORMATS[kind]
    split = [command.split(" ") for command in commands]
    installed = [[path, *flags] for program, *flags in split if (path := shutil.which(program))]
    if not installed:
        raise NotInstalled(
            f"Reading {name} needs the program {split[-1][0]}. Install it, as with `apt install {package}`."
        )
    try:
        text = _run(installed[0], body)
    except Unreadable:
        if len(installed) == 1:
            raise
        text = _run(installed[1], body)
    if kind != "ps":
        return Content(text)
    title = found[1].decode(errors="replace") if (found := _TITLE.search(body, 0, 8192)) else ""
    # Ghostscript pads the text with spaces to where it stood on the page.
    unpadded = "\n".join(filter(None, map(one_line, text.splitlines())))
    return Content(
        unpadded.ljust(MAX_TEXT + 1) if len(text) > 4 * MAX_TEXT else unpadded, title
    )  # it was cut


def _run(command: list[str], body: bytes) -> str:
    program = Path(command[0]).name
    with tempfile.TemporaryDirectory(prefix="egor-") as folder, tempfile.TemporaryFile() as out:
        Path(folder, "document").write_bytes(body)
        env = {"HOME": folder, "TMPDIR": folder, "LC_ALL": "C.UTF-8"}
        with Child(
            [*command, "document"], limits=_LIMITS, env=env, cwd=folder, stdout=out, stderr=DEVNULL
        ) as child:
            code = child.wait(_SECONDS)
        if code is None:
            raise Unreadable(f"{program} took more than {_SECONDS} s")
        if code:
            raise Unreadable(f"{program} failed on it, with exit code {code}")
        out.seek(0)
        return out.read(4 * MAX_TEXT + 4).decode(errors="replace")
