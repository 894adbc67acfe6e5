"""Traps that show in the URL alone."""

import re
from collections import Counter

from egor_scrapy.rules.outcomes import Reason

_QUERY_SEPARATOR = re.compile(r"[&;?]")
# Tiles, dates, versions and fan-out folders: /1/1/1/1.png, /01/01/01/01, /a/a/a/a/aaaa.
_COORDINATE = re.compile(r"[0-9]{1,4}|[0-9a-f]{2}|[A-Za-z]")


def url_trap(url: str, *, max_length: int, max_segments: int, max_repeats: int) -> Reason:
    """The rule that a normalised URL breaks, or Reason.NONE. A limit of 0 is off."""
    if max_length and len(url) > max_length:
        return Reason.TRAP_LONG_URL
    address, _, query = url.partition("?")
    depth = address.count("/") - 2 - (address[-1] == "/")
    if max_segments and depth > max_segments:
        return Reason.TRAP_DEEP_PATH
    if max_repeats and (
        (depth > max_repeats and _path_repeats(address.split("/")[3 : 3 + depth], max_repeats))
        or (query and _query_repeats(query, max_repeats))
    ):
        return Reason.TRAP_REPEATING_PATH
    return Reason.NONE


def _path_repeats(segments: list[str], limit: int) -> bool:
    if len(segments) - len(set(segments)) < limit:
        return False
    for segment, count in Counter(segments).items():
        # Short names repeat by chance, so they get twice the room.
        if count > (2 * limit if _COORDINATE.fullmatch(segment) else limit):
            return True
    return _run_repeats(segments, limit)


def _run_repeats(segments: list[str], limit: int) -> bool:
    """Whether a run of unlike segments, such as a/b, comes over `limit` times in a row."""
    for size in range(2, min(len(segments) // (limit + 1), 16) + 1):
        streak = 0
        for end in range(size, len(segments)):
            streak = streak + 1 if segments[end] == segments[end - size] else 0
            if streak >= size * limit and len(set(segments[end - size : end])) > 1:
                return True
    return False


def _query_repeats(query: str, limit: int) -> bool:
    """Whole pieces count, not names: `id=1&id=2&id=3&id=4` is a list."""
    if query.count("&") + query.count(";") + query.count("?") < limit:
        return False
    counts = Counter(filter(None, _QUERY_SEPARATOR.split(query)))
    return max(counts.values(), default=0) > limit
