"""Traps that show only in the pages: calendars, and other endless families of near-identical pages."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.pages.links import Page
from egor_scrapy.web.pages.skeleton import Skeleton, skeleton_of

_MAX_GAP = 32  # at least one page in this many is sampled
_MAX_SHAPES = 16  # of one family
_MAX_LINKS_KEPT = 256
_CAPACITY = 20_000  # of each table

_Value = TypeVar("_Value")


@dataclass(slots=True)
class _Sampler:
    """Which pages of one host and URL shape are worth the cost of a skeleton."""

    skip: int  # pages to skip before the next sample
    gap: int = 1
    eager: int = 0  # samples left before the gap grows again

    def record(self, *, repeat: bool) -> None:
        self.eager = _MAX_GAP if repeat else max(self.eager - 1, 0)
        self.gap = 1 if self.eager else min(self.gap * 4, _MAX_GAP)
        self.skip = self.gap - 1


@dataclass(slots=True)
class _Family:
    """A host's pages with one skeleton."""

    latest: Skeleton
    pages: int = 0
    self_linked: int = 0  # those that a look-alike page linked to, as opposed to an index
    shapes: tuple[int, ...] = ()


class RepeatDetector:
    """Notices when a host keeps serving one page under new URLs. Every table is bounded."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._samplers: OrderedDict[Hashable, _Sampler] = OrderedDict()
        self._families: OrderedDict[Hashable, _Family] = OrderedDict()
        self._linked: OrderedDict[Hashable, None] = OrderedDict()  # links of look-alike pages
        self._endless: OrderedDict[Hashable, None] = OrderedDict()  # shapes past the limit

    def trapped(self, url: str, page: Page) -> list[str]:
        """The links not to follow, because the page is one of an endless family."""
        if not self._limit or not page.html or not page.links:
            return []
        host = host_of(url)
        shape = _shape(host, url)
        sampler = self._sampler(host, shape)
        if sampler.skip:
            sampler.skip -= 1
            return []
        if page.tree is None:
            return []
        family = self._family(host, skeleton_of(url, page.tree))
        repeat = family is not None and family.pages > 1
        sampler.record(repeat=repeat)
        if family is None or not repeat:
            return []
        family.self_linked += hash(url) in self._linked
        if shape not in family.shapes:
            family.shapes = (*family.shapes[1 - _MAX_SHAPES :], shape)
        if family.self_linked > self._limit:
            _get_or_add(self._endless, shape, lambda: None)
        near = [link for link in page.links if host_of(link) == host]
        for link in near[:_MAX_LINKS_KEPT]:
            _get_or_add(self._linked, hash(link), lambda: None)
        return self._links_to_cut(host, family, near)

    def _links_to_cut(self, host: str, family: _Family, links: list[str]) -> list[str]:
        if family.self_linked > 2 * self._limit or family.pages > 100 * self._limit:
            return links  # its URLs vary in shape, so only this ends it
        own = family.shapes if family.pages > self._limit else ()
        # Once a calendar's days have proved endless, its months' links to days are cut too.
        return [link for link in links if (shape := _shape(host, link)) in own or shape in self._endless]

    def _sampler(self, host: str, shape: int) -> _Sampler:
        # The first pages of all shapes share a sampler, or a site of many shapes would be read in full.
        known = shape in self._samplers
        own = _get_or_add(self._samplers, shape, self._new_sampler)
        return own if known else _get_or_add(self._samplers, host, self._new_sampler)

    def _new_sampler(self) -> _Sampler:
        return _Sampler(skip=min(self._limit // 10, _MAX_GAP))  # most hosts never get further

    def _family(self, host: str, skeleton: Skeleton) -> _Family | None:
        """Count the page in its family. None when it has the words of a family but numbers of its own."""
        family = _get_or_add(self._families, hash((host, skeleton.words)), lambda: _Family(skeleton))
        previous, family.latest = family.latest, skeleton
        if not skeleton.is_like(previous):
            return None
        family.pages += 1
        return family


def _get_or_add(table: OrderedDict[Hashable, _Value], key: Hashable, make: Callable[[], _Value]) -> _Value:
    """The entry for `key`, made if it is missing. A full table evicts its least recently used entry."""
    if key in table:
        table.move_to_end(key)
    else:
        table[key] = make()
        if len(table) > _CAPACITY:
            table.popitem(last=False)
    return table[key]


def _shape(host: str, url: str) -> int:
    """A hash of the host, the top folder or script, the depth, and the names in the query."""
    address, _, query = url.partition("?")
    segments = address.split("/")[3:]
    named = (query or len(segments) > 1) and segments[0].replace(".", "").isalpha()
    names = (
        frozenset(piece.partition("=")[0] for piece in query.split("&") if "=" in piece) if query else None
    )
    return hash((host, segments[0] if named else "", len(segments), names))
