"""Runs the reader of a file in a child process, which all of a program's documents share."""

import os
from collections.abc import Callable
from functools import partial

from egor_scrapy.analysis.readers.content import Content, Unreadable, reading
from egor_scrapy.web.documents.process import MEMORY, DocumentProcess, NotRead, ReaderEnded

SECONDS = 60

_process: DocumentProcess


def limit_time(seconds: float = SECONDS) -> None:
    """Of the processor, for each document from now on. 0 is no limit."""
    global _process
    _process = DocumentProcess(seconds=seconds)


limit_time()
os.register_at_fork(after_in_child=limit_time)  # a fork must not talk to its parent's child


def read_bounded(reader: Callable[[bytes], Content], body: bytes) -> Content:
    try:
        return _process.read(partial(_read, reader), body, Content)
    except NotRead as error:
        why = str(error)
        if isinstance(error, ReaderEnded) and not error.too_slow:  # native code aborts when it gets no memory
            why = f"it needs over {MEMORY >> 30} GiB of memory, or {why}"
        raise Unreadable(why) from None


def _read(reader: Callable[[bytes], Content], body: bytes) -> Content:
    with reading():
        return reader(body)
