"""A real Redis on loopback, and fetchers that use it."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import redis

from tests.commands import start, wait_for


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Redis:
    def __init__(self, folder: Path, *options: object, password: str | None = None) -> None:
        if not shutil.which("redis-server"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "redis-server is not installed. On Debian and Ubuntu: sudo apt install redis-server"
            )
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=None, protocol=2)
        self._command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--dir", folder]
        self._command += ["--save", "", *options, *(["--requirepass", password] if password else [])]

    def __enter__(self) -> "Redis":
        self._process = subprocess.Popen(list(map(str, self._command)), stdout=subprocess.DEVNULL)
        try:
            wait_for(self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self._process.kill()
        self._process.wait()

    def _answers(self) -> bool:
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False

    def restart_empty(self) -> None:
        self.__exit__()
        self.__enter__()

    def fetcher(self, *words: object, **popen):
        return start("fetcher", "--redis", self.url, *words, **popen)


def says(process, words: str, times: int = 1) -> None:
    __tracebackhide__ = True
    wait_for(lambda: process.messages().count(words) >= times or process.poll() is not None, 60)
    assert process.messages().count(words) >= times, process.messages()[-3000:]
