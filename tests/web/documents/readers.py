"""A reader that misbehaves as its document says."""

import os
import signal


def act(body):
    if body == b"raise":
        raise ValueError("bad input")
    if body == b"hog":
        return len(bytearray(1 << 30))
    if body == b"crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    while body == b"spin":
        pass
    return os.getpid()
