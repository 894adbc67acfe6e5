"""A Ticket follows one request through Scrapy, from its host's queue to its Visit."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.http.messages import Reply
from egor_scrapy.web.pages.anchor_text import Wording
from egor_scrapy.web.pages.links import Page

if TYPE_CHECKING:
    from scrapy import Request

# Keys in Request.meta: the ticket that the request settles, and the one whose turn it is sent in. They
# differ when a middleware has held the request up or changed its URL.
TICKET, TURN = "egor_ticket", "egor_turn"


@dataclass(frozen=True, slots=True)
class Verdict:
    """What becomes of a URL that is not asked for."""

    state: State
    reason: Reason
    detail: str
    cause: Reason = Reason.NONE


@dataclass(slots=True, eq=False)
class Ticket:
    task: Task
    url: str  # the Task's, less any fingerprint
    host: str
    visit: Visit  # filled in on the way
    cleared_until: float = 0.0  # robots.txt allows it, and need not be asked again before this time
    turn: asyncio.Future[None] | None = None  # for a request that waits inside the downloader
    has_turn: bool = False  # the host is kept free for it
    on_wire: bool = False
    addresses: tuple[str, ...] = ()
    proxy: str | None = None
    request: Request | None = None
    sent_at: float = 0.0  # in seconds since 1970
    reply: Reply | None = None
    page: Page | None = None
    trapped: Sequence[str] = ()  # those of its links that lead into a family of pages all the same
    wording: Wording | None = None  # only if the order needs text
    records: bytes = b""
    yielded: dict[str, str] = field(default_factory=dict)  # the spider's Requests: JSON, or "" for a link
    settled: bool = False

    @property
    def kind(self) -> Kind:
        return self.visit.kind


def ticket_of(request: Request) -> Ticket | None:
    """The ticket of a request that the scheduler released. A copy of its meta has none."""
    ticket: Ticket | None = request.meta.get(TICKET)
    return ticket if ticket is not None and ticket.request is request else None
