"""A network with only loopback in it, for tests that run a browser."""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import contextmanager
from pathlib import Path

import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.web.browser.program import find_browser

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1


@contextmanager
def loopback_only():
    """Holds for this thread, and for the threads and processes that it starts meanwhile.

    So start the servers inside it. Commands follow, forked or not. It takes root on Linux. Elsewhere only the
    browser's own seal holds, so a test's pages must name no outside host.
    """
    ours, libc = Path("/proc/thread-self/ns/net"), ctypes.CDLL(None)
    if not ours.exists():
        yield
        return
    with ours.open("rb") as outside:
        if libc.unshare(_CLONE_NEWNET):
            yield
            return
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert libc.setns(outside.fileno(), _CLONE_NEWNET) == 0


def browser_program() -> str:
    try:
        return find_browser()
    except BadInput as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
