"""Which program is the browser."""

import shutil
from pathlib import Path

from egor_scrapy.errors import BadInput

_NAMES = (
    "chromium-headless-shell",  # the headless shells take under half the CPU of a whole browser
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_INSTALL = "On Debian: sudo apt install chromium-headless-shell"


def find_browser(named: str | None = None) -> str:
    """The path of Chromium or Chrome. `named` is EGOR_BROWSER: a path, or a name on PATH."""
    if named:
        if found := shutil.which(Path(named).expanduser()):
            return str(Path(found).absolute())
        raise BadInput(
            f"EGOR_BROWSER is {named}, which is not a program that can be run. "
            f"Give the path of Chromium or Chrome. {_INSTALL}"
        )
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    raise BadInput(
        "Rendering needs Chromium or Chrome, and neither is on PATH. "
        f"Install one, or give its path as EGOR_BROWSER. {_INSTALL}"
    )
