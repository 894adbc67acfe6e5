"""Telling copies by their sketches. Every table is bounded, and forgetting costs only requests."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.mirror_roots import name_of
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.web.pages.sketch import block_of, blocks_in, weight

_SAME = 0.9  # the share of their own text that copies have in common
_LEAST_WEIGHT = 5
_ANCHORS = 3
_REPEATED = 0  # in place of the hash of a name

_Value = TypeVar("_Value")


class Recent(Generic[_Value]):
    """Remembers at least the `size` keys that were put last."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._young: dict[Hashable, _Value] = {}
        self._old: dict[Hashable, _Value] = {}

    def get(self, key: Hashable) -> _Value | None:
        return self._young[key] if key in self._young else self._old.get(key)

    def put(self, key: Hashable, value: _Value) -> None:
        self._young[key] = value
        if len(self._young) > self._size:
            self._young, self._old = {}, self._young


def has_content(visit: Visit) -> bool:
    return bool(visit.digest) and 200 <= visit.status < 300 and visit.reason is not Reason.TRUNCATED


def _blocks(visit: Visit) -> tuple[int, ...]:
    """What has no sketch, such as a PDF or a page from a run without the option, is one block."""
    return blocks_in(visit.sketch) or (block_of(visit.content_digest),)


class CopyDetector:
    """A block that an origin has on pages of two names is its template, or its banner."""

    def __init__(self) -> None:
        self._names: Recent[int] = Recent(200_000)  # by origin and block

    def note(self, visit: Visit) -> list[int]:
        """Returns keys under which copies of the page are likely to be filed too."""
        origin, name = hash(origin_of(visit.url)), hash(name_of(visit.url))
        own = []
        for block in dict.fromkeys((*_blocks(visit), block_of(visit.content_digest))):
            first = self._names.get(origin ^ block) in (None, name)
            self._names.put(origin ^ block, name if first else _REPEATED)
            if first:
                own.append(name ^ block)
        return own[:-1][:_ANCHORS] + own[-1:]

    def same(self, first: Visit, second: Visit) -> bool | None:
        """None if they have too little of their own to tell by."""
        if first.content_digest == second.content_digest:
            ours = theirs = {*_blocks(first), *_blocks(second)}
        else:
            ours, theirs = set(_blocks(first)), set(_blocks(second))
        origins = [hash(origin_of(visit.url)) for visit in (first, second)]
        own = {
            block
            for block in ours | theirs
            if all(self._names.get(origin ^ block) != _REPEATED for origin in origins)
        }
        if weight(own & ours & theirs) < _SAME * weight(own):
            return False
        return True if weight(own) >= _LEAST_WEIGHT else None
