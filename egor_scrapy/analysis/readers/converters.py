"""Formats that another program reads: PostScript, RTF and the Office formats before 2007.

A converter gets a file with a fixed name in an empty folder, no shell, none of the caller's
environment, and limits on its time, memory and output.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from egor_scrapy.analysis.readers.content import MAX_UNPACKED, Content, NotInstalled, Unreadable, one_line

_SECONDS = 120
_MEMORY = 2**31
# Sets the limits and becomes the converter. A preexec_fn is not safe in a program with threads.
_LIMITED = f"""
import os, resource as r, sys
for kind, most in (r.RLIMIT_CPU, {_SECONDS}), (r.RLIMIT_FSIZE, {MAX_UNPACKED}), (r.RLIMIT_CORE, 0), (
    r.RLIMIT_AS, {_MEMORY}
):
    try:
        r.setrlimit(kind, (most, most))
    except (ValueError, OSError):
        pass  # already lower, or not on this system
os.execv(sys.argv[1], sys.argv[1:])
"""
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
    return Content("\n".join(filter(None, map(one_line, text.splitlines()))), title)


def _run(command: list[str], body: bytes) -> str:
    program = Path(command[0]).name
    with tempfile.TemporaryDirectory(prefix="egor-") as folder, tempfile.TemporaryFile() as out:
        Path(folder, "document").write_bytes(body)
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", "-c", _LIMITED, *command, "document"],
                cwd=folder,
                env={"HOME": folder, "TMPDIR": folder, "LC_ALL": "C.UTF-8"},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Unreadable(f"{program} took more than {_SECONDS} s") from None
        if done.returncode:
            raise Unreadable(f"{program} failed on it, with exit code {done.returncode}")
        out.seek(0)
        return out.read().decode(errors="replace")
