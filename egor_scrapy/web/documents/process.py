"""A child process that reads documents, one at a time, within bounds on time and memory.

A request is two frames: the reading function as `module:name`, and the document. The answer is one frame
of MessagePack: why it failed, or "", and what the function returned. A frame is its length in 4 bytes, then
its bytes. The child has parsed hostile input, so its answer is never a pickle.
"""

import pkgutil
import resource
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from socket import socket
from typing import Any, TypeVar

import msgspec

from egor_scrapy.children import (
    CHANNEL,
    Child,
    channel_to_parent,
    describe_exit,
    python_command,
    python_environment,
)

_Result = TypeVar("_Result")
_MAX_FRAME = 256 << 20
# The limit is on processor time, so that a busy machine gives the same result. This is for a stuck child.
_WAIT_FACTOR = 10


class NotRead(Exception):
    """The document could not be read. The message says why."""


class DocumentProcess:
    """The child starts with the first document, and again after one that ends it. Threads take turns."""

    def __init__(self, *, seconds: float = 20.0, memory: int = 1 << 30) -> None:
        self._seconds, self._memory = seconds, memory
        self._turn = threading.Lock()
        self._child: Child | None = None
        self._stop: Callable[[], object] = lambda: None

    def read(self, function: Callable[[bytes], _Result], body: bytes, result: type[_Result]) -> _Result:
        """`function(body)`, run in the child. It must be at the top level of a module."""
        with self._turn:
            child = self._running_child()
            try:
                _send(child.channel, f"{function.__module__}:{function.__name__}".encode())
                _send(child.channel, body)
                fault, value = msgspec.msgpack.decode(_receive(child.channel), type=tuple[str, msgspec.Raw])
                if not fault:
                    return msgspec.msgpack.decode(value, type=result)
            except (OSError, EOFError, msgspec.DecodeError) as error:
                code = child.wait(1.0)
                self._stop()
                if code == -signal.SIGPROF or isinstance(error, TimeoutError):
                    raise NotRead(f"it takes over {self._seconds:g} s to read") from None
                raise NotRead(f"it crashed its reader ({describe_exit(code or 0)})") from None
            except BaseException:
                self._stop()  # or its answer would be taken for the next document's
                raise
            raise NotRead(fault)

    def close(self) -> None:
        """This also happens when the object is collected, or the program ends."""
        self._stop()

    def _running_child(self) -> Child:
        if self._child is None or self._child.wait(0) is not None:
            self._stop()
            self._child = Child(
                [*python_command(__name__), str(self._seconds)],
                channel=[CHANNEL],
                limits={resource.RLIMIT_AS: self._memory, resource.RLIMIT_CORE: 0},
                env=python_environment() | {"OPENBLAS_NUM_THREADS": "1"},  # each reserves address space
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            self._child.channel.settimeout(max(self._seconds * _WAIT_FACTOR, 60.0))
            self._stop = weakref.finalize(self, self._child.stop)
        return self._child


def _send(channel: socket, data: bytes) -> None:
    channel.sendall(len(data).to_bytes(4))
    channel.sendall(data)


def _receive(channel: socket) -> bytes:
    if (size := int.from_bytes(_exactly(channel, 4))) > _MAX_FRAME:
        raise EOFError
    return _exactly(channel, size)


def _exactly(channel: socket, size: int) -> bytes:
    pieces = []
    while size:
        if not (piece := channel.recv(min(size, 1 << 20))):
            raise EOFError
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def _serve(channel: socket, seconds: float) -> None:
    """Runs until the channel closes, which raises EOFError."""
    while True:
        function: Callable[[bytes], Any] = pkgutil.resolve_name(_receive(channel).decode())
        body = _receive(channel)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # SIGPROF ends the process, even inside native code
        try:
            answer = "", function(body)
        except Exception as error:  # noqa: BLE001 - each parser has errors of its own for bad input
            answer = str(error)[:200] or type(error).__name__, None
        signal.setitimer(signal.ITIMER_PROF, 0)
        _send(channel, msgspec.msgpack.encode(answer))


if __name__ == "__main__":
    _serve(channel_to_parent(), float(sys.argv[1]))
