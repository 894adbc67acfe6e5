"""The item that a crawl yields for each reply. Feed exports (-O items.jsonl) write it."""

from dataclasses import dataclass


@dataclass(slots=True, eq=False, weakref_slot=True)
class PageItem:
    url: str
    status: int
    depth: int
    content_type: str
    size: int  # bytes of the body, unpacked
    links: int  # how many were taken from it
    redirect: str | None
    stored: bool  # whether the body goes into a stream
    fetched_at: str  # ISO 8601, UTC
