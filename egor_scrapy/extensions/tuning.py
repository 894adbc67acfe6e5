"""Memory management for a process that does nothing but crawl. It is not a library's to change."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # A page leaves a few hundred objects in cycles, and the collector would go over all else each time.
    gc.freeze()
    gc.set_threshold(10_000, 10, 20)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Or glibc gives each page's tree back to the kernel, and faults the next one in.
        mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)
        mallopt(_M_MMAP_THRESHOLD, 2**20)
