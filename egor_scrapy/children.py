"""Child processes: starting one within limits, stopping it, and making sure that none outlives its parent."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Self

CHANNEL = 3  # the descriptor on which one of Egor's own children talks to its parent
LENGTH_BYTES = 4  # before each message on a channel
_MAX_MESSAGE = 512 << 20

# Prepares the new process, then becomes the command. A preexec_fn is not safe in a program with threads.
_LAUNCHER = """
import os, resource, sys
from signal import SIG_DFL, SIGKILL, SIGPIPE, SIGXFSZ, signal
parent, end, channel, limits = %s
if parent and sys.platform == "linux":
    import ctypes
    ctypes.CDLL(None).prctl(1, SIGKILL)  # PR_SET_PDEATHSIG
    if os.getppid() != parent:
        sys.exit(1)
for descriptor in channel:
    os.dup2(end, descriptor)
if channel and end not in channel:
    os.close(end)
for kind, most in limits:
    try:
        resource.setrlimit(kind, (most, most))
    except (ValueError, OSError):
        pass  # already lower, or not on this system
for number in SIGPIPE, SIGXFSZ:  # Python ignores them, and the command would inherit that
    signal(number, SIG_DFL)
try:
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    sys.exit(f"Cannot run {sys.argv[1]}: {error.strerror}.")
"""


def _start_in_lasting_thread(
    start: Callable[[], subprocess.Popen[bytes]], stopped: threading.Event
) -> subprocess.Popen[bytes]:
    """PR_SET_PDEATHSIG fires when the *thread* that started a child ends, and the caller's may end early."""
    if threading.current_thread() is threading.main_thread():
        return start()
    started: Future[subprocess.Popen[bytes]] = Future()

    def start_and_stay() -> None:
        try:
            started.set_result(start())
        except Exception as error:  # noqa: BLE001 - it is raised in the caller's thread
            started.set_exception(error)
        else:
            stopped.wait()

    threading.Thread(target=start_and_stay, daemon=True).start()
    return started.result()


class Child:
    """A process in a group of its own, so that Ctrl-C reaches only the parent, which stops it in good order.

    If the parent dies, Linux kills the child, even one that is stuck. On other systems the child must exit
    when its channel closes.

    A `graceful` child is not killed so: it calls `stop_with_parent`, and gets time to finish.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        channel: Sequence[int] = (),
        graceful: bool = False,
        limits: Mapping[int, int] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        stdout: int | IO[bytes] | None = None,
        stderr: int | IO[bytes] | None = None,
    ) -> None:
        """The child gets the other end of the socket `self.channel` under each descriptor in `channel`.

        `limits` maps `resource.RLIMIT_*` to values.
        """
        self.channel, theirs = socket.socketpair()
        setup = [0 if graceful else os.getpid(), theirs.fileno(), [*channel], [*(limits or {}).items()]]
        self._stopped = threading.Event()

        def start() -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _LAUNCHER % json.dumps(setup), *command],
                stdin=subprocess.PIPE if graceful else subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()] if channel else [],
                env=env,
                cwd=cwd,
                process_group=0,
            )

        try:
            self._process = _start_in_lasting_thread(start, self._stopped)
        except BaseException:
            self.channel.close()
            raise
        finally:
            theirs.close()
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait(self, seconds: float | None = None) -> int | None:
        """Returns the exit code, which is negative for a signal, or None if the child is still running."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def ask_to_stop(self) -> None:
        """A graceful child gets SIGTERM, once, however often this is called."""
        if self._process.stdin is not None:
            self._process.stdin.close()

    def kill(self) -> None:
        """Kills the child's own children too."""
        if self._process.returncode is None:  # until it is waited for, its id cannot be given to another
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def stop(self, grace: float | None = 0) -> int:
        """Kill the child unless it exits within `grace` seconds, and close its channel. Returns its code."""
        self.ask_to_stop()
        try:
            if grace != 0:
                self.wait(grace)
        finally:
            self.kill()
            self.channel.close()
            code = self._process.wait()
            self._stopped.set()
        return code


def python_command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def python_environment(*more_paths: str) -> dict[str, str]:
    """Ours, and such that the child can import whatever this process can."""
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(path or os.curdir for path in (*sys.path, *more_paths))
    }


def describe_exit(code: int) -> str:
    return signal.strsignal(-code) or f"signal {-code}" if code < 0 else f"exit code {code}"


def channel_to_parent() -> socket.socket:
    """In a child that was started with `channel=[CHANNEL]`."""
    os.set_inheritable(CHANNEL, False)
    return socket.socket(fileno=CHANNEL)


def send_message(channel: socket.socket, data: bytes) -> None:
    """As its length, then its bytes."""
    channel.sendall(len(data).to_bytes(LENGTH_BYTES))
    channel.sendall(data)


def receive_message(channel: socket.socket) -> bytes:
    """Blocks, and reads no further than the message. Raises EOFError unless a whole one comes."""
    if (size := int.from_bytes(_exactly(channel, LENGTH_BYTES))) > _MAX_MESSAGE:
        raise EOFError
    return _exactly(channel, size)


def _exactly(channel: socket.socket, size: int) -> bytes:
    pieces = []
    while size:
        if not (piece := channel.recv(min(size, 1 << 20))):
            raise EOFError
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def stop_with_parent() -> None:
    """In a graceful child: raise SIGTERM when stdin ends, as it does when the parent asks, or dies."""

    def wait_for_end() -> None:
        while os.read(0, 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_for_end, daemon=True).start()
