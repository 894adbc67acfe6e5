"""What the known list holds about one URL, as a tuple and as packed columns."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egor_scrapy.rules.outcomes import Reason, State

SEED = 1  # given by the user, or where such a URL redirected to within its registered domain
GUESSED_HTTPS = 2  # a seed that was typed with no scheme
EMBEDDED = 4  # a page needs it for replay, or such a URL redirects to it
PROBE = 32  # taken from a barren family, to see whether anything lies below it
SITEMAP = 64  # named as a sitemap or feed; in a Visit, fetched as one and so not a page
FOR_SCRIPT = 8  # only a page in the browser has asked for it; in a Visit, fetched so, and not a page
NAMED = 128  # in a bare list: a seed that the user gave, and not a redirect

NOT_DUE = 2**32 - 1  # stands for a depth, and is greater than any


class Entry(NamedTuple):
    state: int = State.PENDING
    reason: int = Reason.NONE
    flags: int = 0
    hops: int = 0  # links in a row that added no depth: redirects, and what a page embeds
    status: int = 0  # of the latest reply
    depth: int = 0
    visit: int = 0  # serial number of the latest Visit, if any
    parent: int = 0  # serial number of the Visit that gave the URL its depth, if any
    cause: int = Reason.NONE  # for a URL that was put off: the failure that led to it
    reread: int = 0  # serial number of the latest Visit of the kind REREAD, if any

    @property
    def is_seed(self) -> bool:
        return bool(self.flags & SEED)

    @property
    def is_sitemap(self) -> bool:
        """Whether something named the URL as a sitemap or feed."""
        return bool(self.flags & SITEMAP)

    def as_sitemap(self) -> "Entry":
        return self._replace(flags=self.flags | SITEMAP)

    def merged_flags(self, offer: "Entry") -> int:
        """The flags once the URL has been found again. A new seed replaces what says how it was typed."""
        if offer.is_seed and not self.is_seed:
            return offer.flags | self.flags & (SITEMAP | EMBEDDED)
        return self.flags | offer.flags & EMBEDDED


# A list file names its columns, so one can be added here: older files give it zeros.
_TYPES = ("u1", "u1", "u1", "u1", "<u2", "<u4", "<u8", "<u8", "u1", "<u8")
COLUMNS = np.dtype(list(zip(Entry._fields, _TYPES, strict=True)))
_ROW = struct.Struct("<" + "".join({1: "B", 2: "H", 4: "I", 8: "Q"}[int(kind[-1])] for kind in _TYPES))

Rows = NDArray[np.void]
Depths = NDArray[np.uint32]

# Only a fetcher can tell whether these refusals still hold, and it can without asking for the page.
_JUDGED_EACH_RUN = (int(Reason.ROBOTS), int(Reason.ADDRESS), int(Reason.IGNORED))
_DUE_FOR = (*_JUDGED_EACH_RUN, int(Reason.DUE_AGAIN))
_UNCONFIRMED = int(Reason.UNCONFIRMED)
_UNFETCHED = (int(State.PENDING), int(State.FAILED))


def sitemap_rows(rows: Rows) -> NDArray[np.bool_]:
    """Each row's `Entry.is_sitemap`."""
    named: NDArray[np.bool_] = rows["flags"] & SITEMAP != 0
    return named


def deepest_due(depth_limit: int | None) -> int:
    """The greatest depth at which a URL can be due."""
    return NOT_DUE - 1 if depth_limit is None else depth_limit


def is_due(state: int, reason: int) -> bool:
    """Egor's merge rule: a URL is due until it has been fetched without error, or if a recrawl wants it."""
    return (state in _UNFETCHED and reason != _UNCONFIRMED) or reason in _DUE_FOR


_DUE_STATES = np.isin(np.arange(256), _UNFETCHED)
_DUE_REASONS = np.isin(np.arange(256), _DUE_FOR)


def due_depths(rows: Rows) -> Depths:
    """Each row's depth if it is due, and NOT_DUE if not."""
    due = (_DUE_STATES[rows["state"]] & (rows["reason"] != _UNCONFIRMED)) | _DUE_REASONS[rows["reason"]]
    return np.where(due, rows["depth"], np.uint32(NOT_DUE))


def pack_entries(entries: Iterable[Entry]) -> bytearray:
    """Row by row, as `COLUMNS` lays them out."""
    return bytearray().join(starmap(_ROW.pack, entries))


def unpack_entries(data: bytes) -> Iterator[Entry]:
    return map(tuple.__new__, repeat(Entry), _ROW.iter_unpack(data))  # `Entry._make` takes twice as long


def to_rows(entries: Iterable[Entry]) -> Rows:
    return np.frombuffer(pack_entries(entries), COLUMNS)


def to_entries(rows: Rows) -> list[Entry]:
    return list(unpack_entries(rows.tobytes()))


class Tally(Counter[tuple[int, int, int]]):
    """Counts of URLs by state, reason and, for those that are due, depth. No count is zero."""

    def count(self, entry: Entry, change: int) -> None:
        state, reason = entry.state, entry.reason
        key = (state, reason, entry.depth if is_due(state, reason) else NOT_DUE)
        if total := self.get(key, 0) + change:
            self[key] = total
        else:
            del self[key]

    def count_rows(self, rows: Rows) -> None:
        self.update(
            zip(rows["state"].tolist(), rows["reason"].tolist(), due_depths(rows).tolist(), strict=True)
        )

    def next_due_depth(self, after: int) -> int:
        return min((depth for _, _, depth in self if depth > after), default=NOT_DUE)
