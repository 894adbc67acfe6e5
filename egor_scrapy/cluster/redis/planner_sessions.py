"""The planner's side of its sessions with fetchers. It does no I/O and is told the time.

Invariants. A session gets its first grant only once the manifest names it, so the next run knows whom to
wait for. Its hosts go to others only when it has said that it let go, or when a whole lease has passed
since its latest message came. A message that comes twice counts once.
"""

from collections import OrderedDict
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.redis.fetcher_session import beat_seconds
from egor_scrapy.cluster.redis.messages import Down, Up, session_name
from egor_scrapy.job.protocol.messages import Batch, Report
from egor_scrapy.job.store.manifest import Leases

_REMEMBERED_FETCHERS = 10_000


@dataclass(slots=True)
class _Session:
    name: str
    expires: float = inf
    heard: int = 0
    kept: int = 0
    said: Down = field(default_factory=Down)  # the latest, less its Tasks
    said_at: float = -inf
    tasks: Batch = field(default_factory=list)
    admitted: bool = False
    dismissed: bool = False


class Taken(NamedTuple):
    reports: list[Report]
    is_current: bool = False  # if not, the Reports are what the run before this one was still owed


class Marks(NamedTuple):
    """What to save, and what may be said once all that came before it is saved too."""

    leases: Leases
    heard: dict[str, int]


class PlannerSessions:
    def __init__(self, dispatcher: Dispatcher, epoch: str, lease: float, before: Leases, now: float) -> None:
        self._dispatcher, self._epoch, self._lease = dispatcher, epoch, lease
        self._earlier = set(before.sessions)  # of earlier runs, which may still be at work
        self._earlier_lease, self._earlier_end = before.seconds, now + before.seconds
        self._live: dict[str, _Session] = {}  # by fetcher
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

    def receive(self, up: Up, now: float) -> Taken:
        name = session_name(up.fetcher, up.session)
        if self._earlier:
            left_over = up.results.reports if name in self._earlier else None
            self._earlier = {old for old in self._earlier if not _has_let_go(up, old)}
            if left_over is not None:
                return Taken(left_over)
        if (session := self._session_of(up, name, now)) is None or up.number <= session.heard:
            return Taken([])
        if up.number != session.heard + 1:
            self._dismiss(session)
        session.heard = up.number
        if session.dismissed:
            for report in up.results.reports:
                report.fresh = None  # it leaves out the links of messages that may be lost
        else:
            session.expires = now + self._lease
        reports = [each for each in up.results.reports if self._dispatcher.accept(up.fetcher, each, now)]
        if up.last:
            self._remove(up.fetcher, now)
        return Taken(reports, is_current=True)

    def _session_of(self, up: Up, name: str, now: float) -> _Session | None:
        if up.session > self._latest.get(up.fetcher, 0):
            self._latest[up.fetcher] = up.session
            if len(self._latest) > _REMEMBERED_FETCHERS:
                self._latest.popitem(last=False)
            if up.fetcher in self._live and self._live[up.fetcher].name != name:
                self._remove(up.fetcher, now)  # a fetcher lets go of everything before it starts anew
            if up.epoch == self._epoch and up.number == 1 and not self._closing:
                self._live.setdefault(up.fetcher, _Session(name))
        if (session := self._live.get(up.fetcher)) and session.name == name:
            return session
        if not up.last:
            self._to_dismiss.add(name)
        return None

    def _dismiss(self, session: _Session) -> None:
        session.dismissed = True
        self._to_dismiss.add(session.name)

    def _remove(self, fetcher: str, now: float) -> None:
        if self._live.pop(fetcher).admitted:
            self._dispatcher.leave(fetcher, now)

    def expire(self, now: float) -> list[str]:
        """Returns the fetchers whose leases have run out."""
        if now >= self._earlier_end:
            self._earlier.clear()
        silent = [fetcher for fetcher, session in self._live.items() if now >= session.expires]
        for fetcher in silent:
            self._remove(fetcher, now)
        return silent

    def marks(self) -> Marks:
        heard = {session.name: session.heard for session in self._live.values()}
        names = {s.name for fetcher, s in self._live.items() if not self._closing or self.is_busy(fetcher)}
        seconds = max(self._lease if names else 0.0, self._earlier_lease if self._earlier else 0.0)
        return Marks(Leases(seconds, sorted(names | self._earlier)), heard)

    def is_busy(self, fetcher: str) -> bool:
        return bool(self._dispatcher.hosts_of(fetcher))

    def saved(self, marks: Marks) -> list[str]:
        """Returns the fetchers that have now joined."""
        joined = []
        for fetcher, session in self._live.items():
            if session.name in marks.heard and not session.dismissed:
                session.kept = marks.heard[session.name]
                if not session.admitted:
                    session.admitted = True
                    self._dispatcher.join(fetcher)
                    joined.append(fetcher)
        return joined

    def give(self, fetcher: str, tasks: Batch) -> None:
        self._live[fetcher].tasks += tasks

    def close(self) -> None:
        self._closing = True
        for session in self._live.values():
            self._dismiss(session)

    def outgoing(self, now: float) -> list[tuple[str, Down]]:
        """What is to be said now, and to which session."""
        downs = [(name, Down()) for name in sorted(self._to_dismiss)]
        self._to_dismiss.clear()
        for session in self._live.values():
            said = session.said
            is_due = session.heard > said.granted and now >= session.said_at + beat_seconds(self._lease) / 2
            if session.admitted and not session.dismissed and (session.tasks or is_due):
                numbers = said.number + 1, session.heard, session.kept
                downs.append((session.name, Down(*numbers, session.tasks)))
                session.said, session.said_at, session.tasks = Down(*numbers), now, []
        return downs


def _has_let_go(up: Up, name: str) -> bool:
    fetcher, _, session = name.rpartition("/")
    return fetcher == up.fetcher and up.session + up.last > int(session)
