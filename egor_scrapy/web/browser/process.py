"""The browser's process, started so that it can reach nothing, and a watch on what its pages use."""

import asyncio
import fcntl
import mmap
import os
import shutil
import signal
import socket
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from egor_scrapy.children import Child
from egor_scrapy.errors import EgorError, printable
from egor_scrapy.web.browser.devtools import DevTools, Fields
from egor_scrapy.web.browser.messages import RenderFailed, RenderLimits

_PROFILE = "egor-browser-"
_ANSWER_SECONDS = 120
_WATCH_SECONDS = 0.2
# Interception misses WebSocket, WebTransport, WebRTC, prefetches and name look-ups. With a proxy that
# refuses, these stop them all.
_SEAL = (
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-startup-window",
    "--mute-audio",
    "--hide-scrollbars",
    "--block-new-web-contents",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--blink-settings=lazyLoadEnabled=false",
    # A page and its frames are one process, which is then what the limits apply to. Pages share none.
    "--disable-site-isolation-trials",
    "--disable-features=IsolateSandboxedIframes,SpareRendererForSitePerProcess,BackForwardCache,MediaRouter",
)


def _remove_stale_profiles() -> None:
    """After kill -9 the browser ends, but its folder stays. One that is in use is locked."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PROFILE}*"):
        with suppress(OSError), (folder / "log").open("rb") as log:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


def _megabytes(pid: int) -> float:
    """A process's own memory, or 0 on a system that has no /proc."""
    try:
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_bytes().split())
    except (OSError, ValueError):
        return 0.0
    return (resident - shared) * mmap.PAGESIZE / 2**20


class BrowserProcess:
    def __init__(self, program: str, limits: RenderLimits) -> None:
        self.devtools = DevTools()
        self._program, self._limits = program, limits
        self._cleanup = ExitStack()
        self._killed: dict[int, str] = {}  # pages' processes, and why, until their tabs ask

    async def start(self) -> None:
        try:
            await self._start()
        except BaseException:
            self.stop()
            raise

    async def _start(self) -> None:
        _remove_stale_profiles()
        folder = Path(tempfile.mkdtemp(prefix=_PROFILE))
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        log = self._cleanup.enter_context((folder / "new").open("wb"))
        fcntl.flock(log, fcntl.LOCK_EX)
        (folder / "new").rename(folder / "log")
        proxy = self._cleanup.enter_context(socket.socket())
        proxy.bind(("127.0.0.1", 0))  # and never listens
        command = [
            self._program,
            *_FLAGS,
            *_SEAL,
            f"--proxy-server=127.0.0.1:{proxy.getsockname()[1]}",
            f"--user-data-dir={folder / 'profile'}",
            f"--js-flags=--max-old-space-size={self._limits.megabytes}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it refuses to start otherwise
        ]
        env = os.environ | {"TMPDIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
        self._child = self._cleanup.enter_context(
            Child(command, channel=(3, 4), env=env, stdout=log, stderr=log)
        )
        await asyncio.get_running_loop().create_unix_connection(
            lambda: self.devtools, sock=self._child.channel.dup()
        )
        self._cleanup.callback(self.devtools.close)
        try:
            await self.call("Browser.getVersion")
        except RenderFailed:
            lines = (folder / "log").read_text(errors="replace").strip().splitlines() or ["nothing"]
            said = next((line for line in lines if "FATAL" in line or "sandbox" in line), lines[-1])
            raise EgorError(
                f"The browser {self._program} did not start, and said: {printable(said[:400])}\n"
                "Mend that, or give the path of another Chromium or Chrome as EGOR_BROWSER."
            ) from None

    async def call(self, method: str, **params: Any) -> Fields:
        """Of the browser itself, which no page can keep busy. One that hangs counts as ended."""
        with suppress(TimeoutError):
            return await asyncio.wait_for(self.devtools.call(method, **params), _ANSWER_SECONDS)
        self.devtools.close()
        raise RenderFailed(f"the browser did not answer in {_ANSWER_SECONDS} s")

    async def enforce_limits(self) -> None:
        """Kill each page's process that is over a limit. Typed arrays pass the browser's own heap limit."""
        limits = self._limits
        with suppress(RenderFailed):
            while True:
                await asyncio.sleep(_WATCH_SECONDS)
                for each in (await self.devtools.call("SystemInfo.getProcessInfo"))["processInfo"]:
                    if each["type"] != "renderer":
                        continue
                    if each["cpuTime"] > limits.seconds:
                        self._kill(each["id"], f"it took over {limits.seconds:g} s of CPU")
                    elif _megabytes(each["id"]) > limits.megabytes:
                        self._kill(each["id"], f"it took over {limits.megabytes} MB of memory")

    def _kill(self, pid: int, why: str) -> None:
        with suppress(OSError):
            if os.getpgid(pid) == self._child.pid:  # a browser in a container numbers them its own way
                os.kill(pid, signal.SIGKILL)
                self._killed[pid] = why

    def why_crashed(self) -> str:
        """For a tab whose process has just ended. Tabs hear of that in the order of the kills."""
        if self._killed:
            return self._killed.pop(next(iter(self._killed)))
        return f"it crashed, as a page does that takes over {self._limits.megabytes} MB of memory"

    def stop(self) -> None:
        self._cleanup.close()
