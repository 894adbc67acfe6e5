"""Regular expressions that pass over whole pages, compiled to machine code by PCRE2.

That is about five times as fast as `re`. But PCRE2 gives up on a very long match, and its compiler cannot
run where memory may not be made executable. Then `re` gives the same answer, so a pattern must suit both.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from itertools import islice
from typing import Any, TypeVar

try:
    import pcre2
except ImportError:  # it comes with the extra `fast`
    pcre2 = None

_MAX_BYTES = 4 << 20  # PCRE2 cannot be told to stop after so many matches
_Answer = TypeVar("_Answer")


class PagePattern:
    """A dot matches any byte."""

    def __init__(self, pattern: bytes) -> None:
        self._pattern = b"(?s)" + pattern
        self._native: Any = None
        if pcre2 is not None:
            with suppress(pcre2.LibraryError):
                self._native = pcre2.compile(self._pattern.replace(rb"\Z", rb"\z"), pcre2.ASCII, jit=True)

    @cached_property
    def _standard(self) -> re.Pattern[bytes]:
        return re.compile(self._pattern)

    def _ask(self, question: Callable[[re.Pattern[bytes]], _Answer]) -> _Answer:
        if self._native is not None:
            try:
                return question(self._native)
            except pcre2.LibraryError:
                pass
        return question(self._standard)

    def occurs_in(self, html: bytes) -> bool:
        return self._ask(lambda pattern: pattern.search(html) is not None)

    def findall(self, html: bytes) -> list[bytes]:
        return self._ask(lambda pattern: pattern.findall(html))

    def sub(self, replacement: bytes, html: bytes) -> bytes:
        """`replacement` holds no "$" or backslash."""
        return self._ask(lambda pattern: pattern.sub(replacement, html))

    def columns(self, html: bytes, groups: Sequence[int], most: int) -> list[list[str]]:
        """For each of `groups`, its text in the first `most` matches, which must leave no gaps.

        The text is read as UTF-8, with U+FFFD for a NUL as for a bad byte.
        """
        width = len(groups)
        cells = self._cells(html.replace(b"\0", b"\xff"), groups, most).decode("utf-8", "replace")
        parts = cells.split("\0", width * most)
        return [parts[column:-1:width] for column in range(width)]

    def _cells(self, html: bytes, groups: Sequence[int], most: int) -> bytes:
        """Each ends in a NUL. One call for all matches, as an object for each would cost the most."""
        if self._native is not None and len(html) <= _MAX_BYTES:
            try:
                return bytes(self._native.sub(b"$%d\0" * len(groups) % tuple(groups), html))
            except pcre2.LibraryError:
                pass
        out = BytesIO()
        for found in islice(self._standard.finditer(html), most):
            out.write(b"\0".join([*(found[group] or b"" for group in groups), b""]))
        return out.getvalue()
