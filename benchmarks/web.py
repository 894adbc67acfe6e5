"""A generated web on loopback, in a process of its own: `python -m benchmarks.web --help`.

The process prints its port, then answers each line on stdin ("report", "reset" or "fetched") with JSON.
It stops when stdin ends, as it does when the parent goes, however that happens.
"""

import argparse
import asyncio
import json
import os
import signal
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Self, get_args

import uvloop

from benchmarks.pages import Kind, Pages, path_of
from benchmarks.server import Connection, Report, Server, listen

NETWORK = "127.96.0.0/12"
MOST_HOSTS = 10_000


def address_of(host: int) -> str:
    return f"127.{99 + host // 62_500}.{host // 250 % 250}.{host % 250 + 1}"


def cores() -> tuple[int, int]:
    """A core for the server and one for the crawler; the same one if there is no other."""
    usable = sorted(os.sched_getaffinity(0))
    return usable[0], usable[-1]


@dataclass
class Web:
    """Runs the server, on the first of `cores()`, while the `with` block runs."""

    hosts: int = 100
    pages: int = 100  # on each host
    latency: float = 0.0  # seconds
    kind: Kind = "full"
    first: int = 0  # its first host's number, so that several webs can have hosts of their own
    port: int = field(default=0, init=False)

    def __enter__(self) -> Self:
        options = [
            f"--{name}={getattr(self, name)}" for name in ("hosts", "pages", "latency", "kind", "first")
        ]
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.web", f"--core={cores()[0]}", *options],
            cwd=Path(__file__).resolve().parent.parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            self.port = json.loads(self._line())["port"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def url(self, host: int, page: int = 0) -> str:
        return f"http://{address_of(self.first + host)}:{self.port}{path_of(page)}"

    def homes(self) -> list[str]:
        return [self.url(host) for host in range(self.hosts)]

    def content(self) -> Pages:
        origins = [home.rstrip("/") for home in self.homes()]
        return Pages(kind=self.kind, pages=self.pages, origins=origins, seed=1 + self.first)

    def fetched(self) -> list[str]:
        print("fetched", file=self._process.stdin, flush=True)
        return [self.url(host, page) for host, page in json.loads(self._line())]

    def report(self) -> Report:
        return self._ask("report")

    def reset(self) -> None:
        self._ask("reset")

    def _ask(self, command: str) -> Report:
        print(command, file=self._process.stdin, flush=True)
        return Report(**json.loads(self._line()))

    def _line(self) -> str:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return str(line)
        raise RuntimeError("The generated web has stopped; its message is above.")


async def serve(web: Web) -> None:
    listeners = listen([address_of(web.first + host) for host in range(web.hosts)])
    web.port = listeners[0].getsockname()[1]
    server = Server(web.content(), hosts=web.hosts, pages=web.pages, latency=web.latency)
    loop = asyncio.get_running_loop()
    for host, listener in enumerate(listeners):
        await loop.create_server(partial(Connection, server, host), sock=listener, backlog=256)
    print(json.dumps({"port": web.port, "home": web.url(0)}), flush=True)
    while command := await asyncio.to_thread(sys.stdin.readline):
        if command.strip() == "reset":
            server.reset()
        answer = server.fetched() if command.strip() == "fetched" else asdict(server.report)
        print(json.dumps(answer), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hosts", type=int, default=Web.hosts, help=f"1 to {MOST_HOSTS:,}")
    parser.add_argument("--pages", type=int, default=Web.pages, help="on each host")
    parser.add_argument("--latency", type=float, default=Web.latency, help="seconds before each reply")
    parser.add_argument(
        "--kind", choices=get_args(Kind), default=Web.kind, help="full is 30 KB with 76 links"
    )
    parser.add_argument("--first", type=int, default=0, help="the first host's number")
    parser.add_argument("--core", type=int, help="run on this core only")
    options = parser.parse_args()
    if not 1 <= options.hosts <= MOST_HOSTS or options.pages < 1 or options.latency < 0:
        parser.error(f"give 1 to {MOST_HOSTS:,} hosts, at least one page, and a latency of 0 or more")
    if options.core is not None:
        os.sched_setaffinity(0, {options.core})
    # Ctrl-C would otherwise wait for the thread that is reading stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    uvloop.run(serve(Web(options.hosts, options.pages, options.latency, options.kind, options.first)))


if __name__ == "__main__":
    main()
