import os
import signal

import pytest

from egor_scrapy.web.documents.process import DocumentProcess, NotRead
from tests.web.documents.readers import act


def test_one_child_serves_until_a_document_ends_it_and_none_is_left():
    process = DocumentProcess(seconds=0.3, memory=300 << 20)
    first = process.read(act, b"pid", int)
    for body, said in (b"raise", "bad input"), (b"hog", "MemoryError"):
        with pytest.raises(NotRead, match=said):
            process.read(act, body, int)
    assert process.read(act, b"pid" + b" " * 3_000_000, int) == first != os.getpid()
    for body, said in (b"crash", signal.strsignal(signal.SIGSEGV)), (b"spin", "over 0.3 s"):
        with pytest.raises(NotRead, match=said):
            process.read(act, body, int)
    last = process.read(act, b"pid", int)
    process.close()
    for pid in first, last:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
