"""The fetcher's part in finding a page that kills its process: see `Care`."""

from collections.abc import Callable
from math import inf

from egor_scrapy.fetcher.ticket import Ticket, Verdict
from egor_scrapy.job.protocol.messages import Care
from egor_scrapy.job.store.in_hand import IN_CODE, ON_WIRE, InHandFile
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.outcomes import Reason, State

# Tells the planner that a URL is about to start, after all Reports so far. Returns a test of whether
# the word has left this process.
Announce = Callable[[str], Callable[[], bool]]

FATAL = Verdict(
    State.FAILED,
    Reason.INTERNAL_ERROR,
    "the process died or hung each time that it handled this page, also alone. "
    "To try it again, delete suspects.json in the job's folder",
)
_LONGEST_HOLD = 30.0  # a page in the browser may be waiting for one that is held back


def _is_page(ticket: Ticket) -> bool:
    """Other requests are never held back, as a page may be waiting for them."""
    return ticket.kind is Kind.PAGE and ticket.task.file is None


class Isolation:
    """Invariant: no page starts from when a suspect is next until its Report has left, or for 30 s."""

    def __init__(self, *, announce: Announce | None = None, file: InHandFile | None = None) -> None:
        """`announce` is for a planner in another process, which outlives this one.

        `file` is for a planner in this process, whose next run reads it.
        """
        self._announce, self._file = announce, file
        self._in_hand: set[Ticket] = set()
        self._announced: dict[Ticket, Callable[[], bool]] = {}
        self._suspect: Ticket | None = None
        self._hold_until = -inf
        self._has_reported: Callable[[], bool] | None = None

    def may_start(self, ticket: Ticket, now: float) -> bool:
        if not (ticket.task.care or self._suspect) or not _is_page(ticket):
            return True
        if self._suspect is not None and self._suspect is not ticket:
            if self._holds_others(self._suspect, now):
                return False
            self._suspect = self._has_reported = None
        if ticket.task.care is Care.ALONE:
            if self._suspect is None:
                self._suspect, self._hold_until = ticket, now + _LONGEST_HOLD
            if self._in_hand and now < self._hold_until:
                return False
            self._hold_until = max(self._hold_until, now + 1)
        if not ticket.task.care or self._announce is None:
            return True
        if ticket not in self._announced:
            self._announced[ticket] = self._announce(ticket.task.url)
        return self._announced[ticket]()

    def _holds_others(self, suspect: Ticket, now: float) -> bool:
        if not suspect.settled:
            if suspect.has_turn:
                self._hold_until = now + _LONGEST_HOLD
            return now < self._hold_until + 1
        if self._announce is not None and self._has_reported is None:
            self._has_reported = self._announce("")
        return self._has_reported is not None and not self._has_reported()

    def start(self, ticket: Ticket, now: float) -> None:
        if _is_page(ticket):
            self._in_hand.add(ticket)
            self.note(ticket, on_wire=False)
            if ticket is self._suspect:
                self._hold_until = now + _LONGEST_HOLD

    def note(self, ticket: Ticket, *, on_wire: bool) -> None:
        if self._file is not None and ticket in self._in_hand:
            self._file.mark(ticket.task.url, ON_WIRE if on_wire else IN_CODE)

    def end(self, ticket: Ticket) -> None:
        self._announced.pop(ticket, None)
        if ticket in self._in_hand:
            self._in_hand.remove(ticket)
            if self._file is not None:
                self._file.clear(ticket.task.url)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
