"""Letters between agents: one at a time to each, sent again until it is acknowledged.

So Redis holds at most one letter from each agent to each other, however slow a receiver is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import NamedTuple

from egor_scrapy.cluster.agents.messages import Letter, Presence
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.agents.file_relay import FileMessage


class Parcel(NamedTuple):
    visits: list[Visit]
    on_delivery: Callable[[], None]
    files: Sequence[FileMessage] = ()


@dataclass(slots=True)
class _InFlight:
    id: str
    parcel: Parcel
    sent_to: tuple[str, float] | None = None  # the view, and when the receiver's process started
    sent_at: float = -inf


class Mail:
    def __init__(self, me: str, started: float, *, resend_seconds: float) -> None:
        self._me, self._resend_seconds = me, resend_seconds
        self._ids = (f"{started}-{number}" for number in count(1))
        self._in_flight: dict[str, _InFlight] = {}  # by receiver
        self._acknowledgements: list[tuple[str, Letter]] = []

    @property
    def is_quiet(self) -> bool:
        return not self._in_flight

    def start_over(self) -> None:
        self._in_flight.clear()

    def read(self, letters: list[Letter], view: str) -> list[Letter]:
        """Returns those to take in. The caller must commit them before it sends `write`'s letters."""
        for letter in letters:
            flight = self._in_flight.get(letter.sender)
            if letter.is_empty and flight and flight.id == letter.id:
                self._in_flight.pop(letter.sender).parcel.on_delivery()
        taken = [letter for letter in letters if not letter.is_empty and letter.view == view]
        self._acknowledgements += [(letter.sender, Letter(self._me, letter.id)) for letter in taken]
        return taken

    def write(
        self, receivers: Mapping[str, Presence], parcel_for: Callable[[str], Parcel], now: float
    ) -> list[tuple[str, Letter]]:
        """`receivers` are in this agent's view."""
        letters, self._acknowledgements = self._acknowledgements, []
        for name, presence in receivers.items():
            if name not in self._in_flight and ((parcel := parcel_for(name)).visits or parcel.files):
                self._in_flight[name] = _InFlight(next(self._ids), parcel)
            if (flight := self._in_flight.get(name)) is None:
                continue
            if (
                flight.sent_to != (presence.view, presence.started)
                or now >= flight.sent_at + self._resend_seconds
            ):
                flight.sent_to, flight.sent_at = (presence.view, presence.started), now
                visits, files = flight.parcel.visits, list(flight.parcel.files)
                letters.append((name, Letter(self._me, flight.id, presence.view, visits, files)))
        return letters
