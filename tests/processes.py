"""Starting Python in another process: forked from a server that has done the imports, or afresh."""

import atexit
import itertools
import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tests import forkserver

ROOT = Path(__file__).resolve().parent.parent
# Elsewhere than on Linux, a fork is not safe once the system's libraries are loaded.
FORKS = Path("/proc/thread-self/ns/net").exists() and not os.environ.get("FRESH_INTERPRETERS")
_SERVERS = 2  # taken in turn, so that a job is not read with the hash seed that it was written with
_ADDRESSES = "FORK_SERVERS"
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ")
_HEEDED_BY_FORKS = ("PYTHONPATH", "PYTHONWARNINGS")

_turns, _lock = itertools.cycle(range(_SERVERS)), threading.Lock()


def environment(extra: dict[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    return kept | {"PYTHONWARNINGS": "error::DeprecationWarning", "PYTHONPATH": str(ROOT)} | extra


def fork_servers() -> list[str]:
    """Their addresses. They start on first use and end with this process, whose children share them."""
    with _lock:
        if _ADDRESSES not in os.environ:
            os.environ[_ADDRESSES] = os.pathsep.join(_start_server() for _ in range(_SERVERS))
    return os.environ[_ADDRESSES].split(os.pathsep)


def _next_server() -> str:
    return fork_servers()[next(_turns)]


def python(*arguments: object) -> list[str]:
    """A command line that acts as `python -m ...` or `python -c ...`, for another program to run."""
    return [*(forkserver.stand_in(_next_server()) if FORKS else [sys.executable]), *map(str, arguments)]


def write_script(path: Path, command: list[str]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)


def _start_server() -> str:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    with socket.create_server(address := f"{folder}/socket", family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", forkserver.__file__, "serve", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=environment({}),
            start_new_session=True,
        )
    atexit.register(server.communicate)
    return address


def _read_at_start(env) -> dict[str, str]:
    return {name: env[name] for name in env.keys() - _HEEDED_BY_FORKS if name.startswith(_READ_AT_START)}


_AS_SERVED = _read_at_start(environment({}))


class Python(subprocess.Popen):
    """`python -m ...` or `python -c ...`, as the leader of a new session.

    It is forked, unless `fresh` is true or it is given what only a new interpreter would heed.
    """

    _connection = None

    def __init__(self, arguments, *, env=None, cwd=None, fresh=False, **popen) -> None:
        env = {name: str(value) for name, value in environment(env or {}).items()}
        self._forks = (
            FORKS
            and not fresh
            and popen.keys() <= {"stdin", "stdout", "stderr", "text"}
            and _read_at_start(env) == _AS_SERVED
            and str(ROOT) in env["PYTHONPATH"].split(os.pathsep)
        )
        self._request = [*map(str, arguments)], str(Path(cwd or "").resolve()), env
        super().__init__(
            [sys.executable, *self._request[0]], env=env, cwd=cwd, start_new_session=True, **popen
        )

    def _execute_child(self, *arguments) -> None:
        if not self._forks:
            return super()._execute_child(*arguments)
        pipes = arguments[10:16]  # both ends for stdin, stdout and stderr; -1 where it is inherited
        streams = {n: n if end < 0 else end for n, end in enumerate((pipes[0], pipes[3], pipes[5]))}
        self._connection, self.pid = forkserver.ask(_next_server(), *self._request, streams)
        return self._close_pipe_fds(*pipes)

    def poll(self) -> int | None:
        return self._exit_code(0) if self._forks else super().poll()

    def wait(self, timeout=None) -> int:
        if not self._forks:
            return super().wait(timeout)
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _exit_code(self, timeout) -> int | None:
        if self.returncode is None:
            poller = select.poll()
            poller.register(self._connection, select.POLLIN)
            if poller.poll(None if timeout is None else max(timeout, 0) * 1000):
                with self._connection:
                    self.returncode = forkserver.receive_number(self._connection)
        return self.returncode
