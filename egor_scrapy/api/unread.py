"""Pages that a crawl has stored and the caller has not yet been given, first in, first out.

Only their places in the streams are kept, and beyond a thousand those go to a temporary file. So a
caller who begins to read late misses nothing, and one who never does pays little.
"""

import pickle
import tempfile
import weakref
from collections import deque
from io import SEEK_END
from typing import IO

from egor_scrapy.analysis.stored import StoredPage

_IN_MEMORY = 1000


class UnreadPages:
    """Not safe for threads by itself."""

    def __init__(self) -> None:
        self._oldest: deque[StoredPage] = deque()
        self._file: IO[bytes] | None = None  # has no name, so only this object can have written it
        self._in_file = self._read_at = 0

    def __len__(self) -> int:
        return len(self._oldest) + self._in_file

    def add(self, page: StoredPage) -> None:
        if self._file is None:
            if len(self._oldest) < _IN_MEMORY:
                self._oldest.append(page)
                return
            self._file, self._read_at = tempfile.TemporaryFile(), 0  # noqa: SIM115
            self._close = weakref.finalize(self, self._file.close)
        self._file.seek(0, SEEK_END)
        pickle.dump(page, self._file)
        self._in_file += 1

    def take(self) -> StoredPage:
        if self._oldest or self._file is None:
            return self._oldest.popleft()
        self._file.seek(self._read_at)
        page: StoredPage = pickle.load(self._file)
        self._read_at, self._in_file = self._file.tell(), self._in_file - 1
        if not self._in_file:
            self._close()
            self._file = None
        return page

    def clear(self) -> None:
        if self._file is not None:
            self._close()
        self._oldest, self._file, self._in_file = deque(), None, 0

    def drop_lost(self) -> None:
        """After a fault, which cuts the stream back to what was committed."""
        for _ in range(len(self)):
            page = self.take()
            stream, offset, length = page.location
            if stream.exists() and stream.stat().st_size >= offset + length:
                self.add(page)
