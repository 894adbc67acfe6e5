"""What a job's visits found to be new, changed or gone."""

import difflib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from egor_scrapy.analysis.document import Unreadable
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.formatting import iso_time
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.visit import Change, Kind, Visit
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import State

ChangeKind = Literal["new", "changed", "gone"]

_MOST_LINES = 5_000  # of each side of a diff, after their common start and end: difflib is quadratic
_UNREADABLE = "(cannot be read: "
_CONTEXT = 2


class PageChange(NamedTuple):
    what: ChangeKind
    serial: int
    visit: Visit


def _is_fetched_page(visit: Visit) -> bool:
    return visit.state is State.FETCHED and visit.is_page


def _what(journal: Journal, visit: Visit) -> ChangeKind | None:
    if visit.kind is not Kind.PAGE or visit.state is not State.FETCHED or visit.is_sitemap:
        return None
    if visit.change is Change.CHANGED:
        return "changed"
    if visit.change is Change.GONE:
        return None if journal.get(visit.previous).is_sitemap else "gone"
    if not (_is_fetched_page(visit) and visit.digest) or visit.not_modified:
        return None
    return None if visit.previous and _is_fetched_page(journal.get(visit.previous)) else "new"


def changes(journal: Journal, first: int, *, since: float = 0.0) -> Iterator[PageChange]:
    """In the order in which they were found, from a serial on."""
    for serial, visit in journal.visits(first):
        if visit.time >= since and (what := _what(journal, visit)):
            yield PageChange(what, serial, visit)


def _lines(job: Snapshot, serial: int) -> list[str]:
    if not serial:
        return []
    visit = job.journal.get(serial)
    if visit.dropped and not visit.redirect:
        return ["(this version was dropped by a compaction)"]
    if not (stored := job.stored(serial, visit, Entry(depth=visit.depth))):
        return [f"(redirects to {visit.redirect})"] if visit.redirect else []
    try:
        return [line for line in stored.load().text.splitlines() if line.strip()]
    except Unreadable as error:
        return [f"{_UNREADABLE}{error})"]


def _common(one: list[str], other: list[str]) -> int:
    """How many leading lines can be left out, with some kept as context."""
    shared = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    return max((min(len(one), len(other)) if shared is None else shared) - _CONTEXT, 0)


def text_diff(job: Snapshot, found: PageChange) -> str:
    """Lines of the page's text that begin with "-", "+" or a space, and "@@" where some are left out."""
    old, new = _lines(job, found.visit.previous), _lines(job, found.serial)
    if old == new and new and new[0].startswith(_UNREADABLE):  # an empty diff would say that it is the same
        return f" {new[0]}"
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    lines = list(difflib.unified_diff(old[:_MOST_LINES], new[:_MOST_LINES], n=_CONTEXT))[3:]
    if max(len(old), len(new)) > _MOST_LINES:
        lines.append("@@")
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)


def change_row(job: Snapshot, found: PageChange, *, with_diff: bool) -> dict[str, object]:
    """As `egor changes` prints it, and a webhook is sent it."""
    what, _, visit = found
    row: dict[str, object] = {"change": what, "url": url_of(visit.url)}
    row |= {"time": iso_time(visit.time), "status": visit.status}
    if with_diff:
        row["diff"] = text_diff(job, found) if what == "changed" else None
    return row


def is_same_page(old: Visit, new: Visit) -> bool:
    """Whether an answer has the page of the one before it, but for dates and banners."""
    if not (old.digest and new.digest) or new.change is not Change.NONE:
        return False
    was_compared = bool(new.dom_fingerprint or new.fingerprint) and bool(old.dom_length) == bool(
        new.dom_length
    )
    return was_compared or old.content_digest == new.content_digest
