"""A child process that reads documents, one at a time, within bounds on time and memory.

A crawl has one for the links of PDFs, `Document` one for the text of files, and an export one for each core.

A request is a pickle: a function, the arguments to call it with one by one, and the time that each call has.
Each answer is MessagePack: why the call failed, or "", and what it returned. The child has parsed hostile
input, so its answer is never a pickle.
"""

import os
import pickle
import resource
import signal
import subprocess
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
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
    receive_message,
    send_message,
)
from egor_scrapy.errors import EgorError

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")
MEMORY = 1 << 30
# The limit is on processor time, so that a busy machine gives the same result. This is for a stuck child.
_WAIT_FACTOR = 10


class NotRead(Exception):
    """The document could not be read. The message says why."""


class ReaderEnded(NotRead):
    """The document took the child with it, so the calls that were to follow get no answer."""

    def __init__(self, code: int, seconds: float) -> None:
        self.too_slow, self.cause = code in (-signal.SIGPROF, -signal.SIGALRM), describe_exit(code)
        slow, crashed = f"it takes over {seconds:g} s to read", f"it crashed its reader ({self.cause})"
        super().__init__(slow if self.too_slow else crashed)


class DocumentProcess:
    """The child starts with the first document, and again after one that ends it.

    `seconds` are for each document, of processor time unless `wall_clock`. For them and for `memory`, 0 is no
    limit. What the child prints is dropped, unless `output` names a descriptor for it.
    """

    def __init__(
        self,
        *,
        seconds: float = 20.0,
        memory: int = MEMORY,
        wall_clock: bool = False,
        env: Mapping[str, str] | None = None,
        output: int = subprocess.DEVNULL,
    ) -> None:
        self._seconds, self._memory, self._env, self._output = seconds, memory, env, output
        self._timer = signal.ITIMER_REAL if wall_clock else signal.ITIMER_PROF
        self._turn = threading.Lock()
        self._child: Child | None = None
        self._stop: Callable[[], object] = lambda: None

    def read(
        self, function: Callable[[_Argument], _Result], argument: _Argument, result: type[_Result]
    ) -> _Result:
        """`function(argument)`, run in the child. Both must be fit to pickle. Threads take turns."""
        with self._turn:
            if self._child and self._child.wait(0) is not None:
                self.close()
            try:
                self.submit(function, [argument])
                return self.receive(result)
            except NotRead:
                raise
            except BaseException:
                self.close()  # or its answer would be taken for the next document's
                raise

    def submit(
        self, function: Callable[[_Argument], object], arguments: Sequence[_Argument], *, timed: bool = True
    ) -> None:
        """Call `receive` for each argument before submitting more, so that both ends never wait to send."""
        request = pickle.dumps((function, arguments, self._timer, self._seconds * timed))
        channel = self._started().channel
        with suppress(OSError):  # `receive` finds that it has ended
            send_message(channel, request)

    def fileno(self) -> int:
        """It can be read when an answer is there."""
        return self._started().channel.fileno()

    def receive(self, result: type[_Result]) -> _Result:
        child = self._started()
        try:
            fault, value = msgspec.msgpack.decode(
                receive_message(child.channel), type=tuple[str, msgspec.Raw]
            )
            if not fault:
                return msgspec.msgpack.decode(value, type=result)
        except (OSError, EOFError, msgspec.DecodeError) as error:
            code = -signal.SIGALRM if isinstance(error, TimeoutError) else child.wait(1.0)
            self.close()
            raise ReaderEnded(code or 0, self._seconds) from None
        raise NotRead(fault)

    def close(self) -> None:
        """This also happens when the object is collected, or the program ends."""
        self._stop()
        self._child = None

    def _started(self) -> Child:
        if self._child is None:
            memory = {resource.RLIMIT_DATA: self._memory} if self._memory else {}
            self._child = Child(
                python_command(__name__),
                channel=[CHANNEL],
                limits={resource.RLIMIT_CORE: 0} | memory,
                env={
                    **(self._env or python_environment()),
                    "OPENBLAS_NUM_THREADS": "1",
                },  # each reserves memory
                stdout=self._output,
                stderr=self._output,
            )
            if self._seconds:
                self._child.channel.settimeout(max(self._seconds * _WAIT_FACTOR, 60.0))
            self._stop = weakref.finalize(self, _stop_own, self._child, os.getpid())
        return self._child


def _stop_own(child: Child, parent: int) -> None:
    if os.getpid() == parent:  # and not a fork of it
        child.stop()


def _answer(function: Callable[[Any], object], argument: object) -> bytes:
    try:
        return msgspec.msgpack.encode(("", function(argument)))
    except EgorError as error:
        fault = str(error)
    except MemoryError:
        fault = "it needs more memory than its reader may have (MemoryError)"
    except Exception as error:  # noqa: BLE001 - each parser has errors of its own for bad input
        fault = str(error)[:200] or type(error).__name__
    return msgspec.msgpack.encode((fault.encode(errors="replace").decode(), None))


def _serve(channel: socket) -> None:
    # A timer's signal ends the process, even inside native code. Timing here and not in the parent also
    # leaves out the time spent waiting for the parent to take an answer.
    for number in signal.SIGALRM, signal.SIGPROF:
        signal.signal(number, signal.SIG_DFL)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments, timer, seconds = pickle.loads(receive_message(channel))
            for argument in arguments:
                signal.setitimer(timer, seconds)
                answer = _answer(function, argument)
                signal.setitimer(timer, 0)
                send_message(channel, answer)


if __name__ == "__main__":
    _serve(channel_to_parent())
