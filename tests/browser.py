"""A real Chromium with no window, driven by its DevTools protocol over a pair of pipes."""

import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--no-first-run",
    # It must reach nothing by itself.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
)
_KEY_CODES = {"Tab": 9, "Enter": 13}
_SECONDS = 120


class Browser:
    """One tab. `events` has what the page has done since it was opened."""

    def __init__(self, folder: Path, *, loopback: bool = False, proxy: str = "") -> None:
        if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "chromium is not installed. On Debian: sudo apt install chromium"
            )
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it refuses to start otherwise
        names = "--host-resolver-rules=MAP * ~NOTFOUND" + ", EXCLUDE 127.*" * loopback
        way = (
            [f"--proxy-server={proxy}", "--proxy-bypass-list=<-loopback>"] if proxy else ["--no-proxy-server"]
        )
        profile = f"--user-data-dir={folder / 'profile'}"
        self._command = [program, *_FLAGS, *as_root, names, *way, profile, "about:blank"]
        self._log = folder / "chromium.log"
        self._ids, self._session, self._unread = count(1), {}, b""
        self.events: list[dict] = []

    def __enter__(self) -> "Browser":
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *self._command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        try:
            tab = self.call("Target.createTarget", url="about:blank")
            self._session = self.call("Target.attachToTarget", **tab, flatten=True)
            for domain in ("Page", "Network", "Runtime", "Log"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._process, suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _next(self) -> dict:
        pipe = self._process.stdout.fileno()
        while b"\0" not in self._unread:
            more = select.select([pipe], [], [], _SECONDS)[0] and os.read(pipe, 2**20)
            assert more, f"chromium does not answer:\n{self._log.read_text()[-3000:]}"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method: str, **params) -> dict:
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._next()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def heard(self, method: str) -> list[dict]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, page: Path | str, *, width: int = 1280, height: int = 900, scheme: str = "light") -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events = []
        self.call("Page.navigate", url=page if isinstance(page, str) else page.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.events.append(self._next())

    def run(self, script: str):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def press(self, key: str) -> None:
        codes = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **codes)
        self.call("Input.dispatchKeyEvent", type="keyUp", **codes)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)
