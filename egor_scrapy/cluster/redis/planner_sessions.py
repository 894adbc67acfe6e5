"""The planner's side of its sessions with fetchers. It does no I/O and is told the time.

Invariants. A session gets its first grant only once the manifest names it, so the next run knows whom to
wait for. Its hosts go to others only when it has released them, or when a whole lease has passed
since its latest message came. A message that comes twice counts once.
"""

from collections import OrderedDict
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.redis.fetcher_session import heartbeat_seconds
from egor_scrapy.cluster.redis.messages import FetcherMessage, PlannerMessage, session_name
from egor_scrapy.job.protocol.messages import Batch, Directions, Report
from egor_scrapy.job.protocol.rendering import Supply
from egor_scrapy.job.store.manifest import Leases

_REMEMBERED_FETCHERS = 10_000


@dataclass(slots=True)
class _SessionState:
    name: str
    expires: float = inf
    received: int = 0
    saved: int = 0
    sent: PlannerMessage = field(default_factory=PlannerMessage)  # the latest, less its Tasks
    sent_at: float = -inf
    tasks: Batch = field(default_factory=list)
    supplies: list[Supply] = field(default_factory=list)
    admitted: bool = False
    dismissed: bool = False


class Received(NamedTuple):
    reports: list[Report]
    is_current: bool = False  # if not, the Reports were meant for an earlier run


class Checkpoint(NamedTuple):
    """What to save, and what may be acknowledged once all that came before it is saved too."""

    leases: Leases
    received: dict[str, int]


class PlannerSessions:
    def __init__(self, dispatcher: Dispatcher, epoch: str, lease: float, before: Leases, now: float) -> None:
        self._dispatcher, self._epoch, self._lease = dispatcher, epoch, lease
        self._earlier = set(before.sessions)  # of earlier runs, which may still be at work
        self._earlier_lease, self._earlier_end = before.seconds, now + before.seconds
        self._live: dict[str, _SessionState] = {}  # by fetcher
        self._latest: OrderedDict[str, int] = OrderedDict()  # each fetcher's latest session
        self._to_dismiss: set[str] = set()
        self._closing = False

    @property
    def awaits_earlier(self) -> bool:
        """Nothing may be handed out while this is so."""
        return bool(self._earlier)

    @property
    def fetchers(self) -> list[str]:
        return list(self._live)

    def receive(self, message: FetcherMessage, now: float) -> Received:
        name = session_name(message.fetcher, message.session)
        if self._earlier:
            left_over = message.results.reports if name in self._earlier else None
            self._earlier = {old for old in self._earlier if not _has_released(message, old)}
            if left_over is not None:
                return Received(left_over)
        if (session := self._session_of(message, name, now)) is None:
            late = message.results.reports if message.epoch == self._epoch else []
            taken = [report for report in late if self._dispatcher.accept_late(report)]
            return Received(taken, is_current=bool(taken))
        if message.number <= session.received:
            return Received([])
        if message.number != session.received + 1:
            self._dismiss(session)
        session.received = message.number
        if session.dismissed:
            for report in message.results.reports:
                report.fresh = None  # it leaves out the links of messages that may be lost
        else:
            session.expires = now + self._lease
        self._dispatcher.note_start(message.fetcher, message.results.starting)
        reports = [
            each for each in message.results.reports if self._dispatcher.accept(message.fetcher, each, now)
        ]
        if message.last:
            self._remove(message.fetcher, now)
        return Received(reports, is_current=True)

    def _session_of(self, message: FetcherMessage, name: str, now: float) -> _SessionState | None:
        if message.session > self._latest.get(message.fetcher, 0):
            self._latest[message.fetcher] = message.session
            if len(self._latest) > _REMEMBERED_FETCHERS:
                self._latest.popitem(last=False)
            if message.fetcher in self._live and self._live[message.fetcher].name != name:
                self._remove(message.fetcher, now)  # a fetcher releases every host before a new session
            if message.epoch == self._epoch and message.number == 1 and not self._closing:
                self._live.setdefault(message.fetcher, _SessionState(name))
        if (session := self._live.get(message.fetcher)) and session.name == name:
            return session
        if not message.last:
            self._to_dismiss.add(name)
        return None

    def _dismiss(self, session: _SessionState) -> None:
        session.dismissed = True
        self._to_dismiss.add(session.name)

    def _remove(self, fetcher: str, now: float, *, died: bool = False) -> None:
        if self._live.pop(fetcher).admitted:
            self._dispatcher.leave(fetcher, now, died=died)

    def expire(self, now: float) -> list[str]:
        """Returns the fetchers whose leases have run out."""
        if now >= self._earlier_end:
            self._earlier.clear()
        silent = [fetcher for fetcher, session in self._live.items() if now >= session.expires]
        for fetcher in silent:
            self._remove(fetcher, now, died=not self._live[fetcher].dismissed)
        return silent

    def checkpoint(self) -> Checkpoint:
        received = {session.name: session.received for session in self._live.values()}
        names = {s.name for fetcher, s in self._live.items() if not self._closing or self.is_busy(fetcher)}
        seconds = max(self._lease if names else 0.0, self._earlier_lease if self._earlier else 0.0)
        return Checkpoint(Leases(seconds, sorted(names | self._earlier)), received)

    def is_busy(self, fetcher: str) -> bool:
        return bool(self._dispatcher.hosts_of(fetcher))

    def on_saved(self, checkpoint: Checkpoint) -> list[str]:
        """Returns the fetchers that have now joined."""
        joined = []
        for fetcher, session in self._live.items():
            if session.name in checkpoint.received and not session.dismissed:
                session.saved = checkpoint.received[session.name]
                if not session.admitted:
                    session.admitted = True
                    self._dispatcher.join(fetcher)
                    joined.append(fetcher)
        return joined

    def give(self, fetcher: str, tasks: Batch) -> None:
        self._live[fetcher].tasks += tasks

    def supply(self, fetcher: str, supply: Supply) -> None:
        if session := self._live.get(fetcher):  # it may have gone since it asked
            session.supplies.append(supply)

    def close(self) -> None:
        self._closing = True
        for session in self._live.values():
            self._dismiss(session)

    def outgoing(self, now: float, directions: Directions | None = None) -> list[tuple[str, PlannerMessage]]:
        """What is to be sent now, and to which session."""
        messages = [(name, PlannerMessage()) for name in sorted(self._to_dismiss)]
        self._to_dismiss.clear()
        for session in self._live.values():
            sent = session.sent
            is_due = sent.directions != directions or (
                session.received > sent.granted
                and now >= session.sent_at + heartbeat_seconds(self._lease) / 2
            )
            if session.admitted and not session.dismissed and (session.tasks or session.supplies or is_due):
                numbers = sent.number + 1, session.received, session.saved
                messages.append(
                    (session.name, PlannerMessage(*numbers, session.tasks, session.supplies, directions))
                )
                session.supplies = []
                session.sent, session.sent_at, session.tasks = (
                    PlannerMessage(*numbers, directions=directions),
                    now,
                    [],
                )
        return messages


def _has_released(message: FetcherMessage, name: str) -> bool:
    fetcher, _, session = name.rpartition("/")
    return fetcher == message.fetcher and message.session + message.last > int(session)
