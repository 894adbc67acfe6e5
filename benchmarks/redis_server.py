"""A real Redis on loopback, and what it has counted."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import redis


@dataclass(frozen=True, slots=True)
class RedisServer:
    client: redis.Redis
    url: str
    pid: int

    def info(self, name: str) -> float:
        return float(self.client.execute_command("INFO")[name])  # type: ignore[no-untyped-call, unused-ignore]

    def await_clients(self, count: int) -> None:
        """Besides this one."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(redis.ConnectionError):
                if self.info("connected_clients") > count:
                    return
            time.sleep(0.05)
        raise RuntimeError("Redis or a fetcher has not started.")


@contextmanager
def redis_server(folder: Path) -> Iterator[RedisServer]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder), "--save", ""]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL))
        stack.callback(process.kill)
        client = stack.enter_context(redis.Redis("127.0.0.1", port))
        server = RedisServer(client, f"redis://127.0.0.1:{port}", process.pid)
        server.await_clients(0)
        yield server
