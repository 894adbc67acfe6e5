"""Which view an agent proposes next. It does no I/O and is told the time.

A view is fenced whenever an agent outside it may still hold a lease: when it drops a member, and when Redis
has no view, as Redis may then have lost one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from egor_scrapy.cluster.agents.agreement import OtherRules, differences, with_steers_of
from egor_scrapy.cluster.agents.messages import CrawlRules, Presence, Proposal, View
from egor_scrapy.cluster.agents.peers import Peers
from egor_scrapy.job.protocol.carrier import FINISHED
from egor_scrapy.rules.ownership import Share

LATE_LEASES = 2  # a new agent that comes within so many of a crawl's end was meant for that crawl


@dataclass(frozen=True, slots=True)
class AgentSettings:
    lease: float = 30.0
    lost_seconds: float = 900.0
    wait_for: int = 1


@dataclass(frozen=True, slots=True)
class RunCaps:
    pages: int = 0
    size: int = 0
    is_endless: bool = False  # it goes on when there is nothing to fetch


class Membership:
    def __init__(
        self,
        share: Share,
        peers: Peers,
        settings: AgentSettings,
        ids: Iterator[str],
        clock: Callable[[], float],
    ) -> None:
        """`ids` are for new views. `clock` gives seconds since 1970."""
        self._me, self._peers, self._settings, self._ids, self._clock = (
            share.agent,
            peers,
            settings,
            ids,
            clock,
        )
        self._is_new = not share.view
        self.run = share.run + bool(share.ended)
        self._awaited = settings.wait_for if self._is_new or share.ended else 0

    def _next(self, view: View, *, fences: bool = False, **changes: Any) -> Proposal:
        return Proposal(replace(view, id=next(self._ids), previous=view.id, **changes), view.id, fences)

    def _with_me(self, view: View) -> tuple[str, ...]:
        return tuple(sorted({*view.members, self._me}))

    def restore(self, share: Share, rules: CrawlRules, replaces: str = "") -> Proposal:
        """For a Redis with no view of this crawl."""
        members = share.members or (self._me,)
        view = View(next(self._ids), share.view, members, rules, self.run, self._awaited)
        return Proposal(view, replaces, fences=True)

    def is_over(self, view: View) -> bool:
        """Whether the run that this agent came for has ended."""
        if self._is_new and self._me not in view.members:
            return bool(view.ended) and self._is_recent(view) and self._settings.wait_for == 1
        return bool(view.ended) and view.run >= self.run

    def _is_recent(self, view: View) -> bool:
        return self._clock() - view.ended_at < LATE_LEASES * self._settings.lease

    def is_member(self, view: View, rules: CrawlRules) -> bool:
        """Whether the agent may take the view up as it is."""
        is_in = self._me in view.members and not view.ended
        return is_in and not differences(rules, with_steers_of(view.rules, rules))

    def note(self, view: View) -> None:
        """The agent has taken the view up."""
        self._is_new, self.run, self._awaited = False, view.run, view.awaited

    def enter(self, view: View, share: Share, rules: CrawlRules, now: float) -> Proposal | None:
        """For an agent that is no member. Raises OtherRules."""
        if view.ended and self._is_new:
            return None if self._is_recent(view) else self.restore(share, rules, view.id)
        if view.ended:
            reopened = replace(view, run=self.run, awaited=self._settings.wait_for, ended="")
            return self._next(reopened, members=self._with_me(view), rules=rules)
        if not (differing := differences(rules, with_steers_of(view.rules, rules))):
            return self._next(view, members=self._with_me(view))
        peers = self._peers
        if beating := [name for name in peers.in_view(view) if peers.is_beating(name)]:
            raise OtherRules(beating[0], differing)
        for name in peers.others(view):
            has_left = name in peers.latest and peers.latest[name].has_left
            may_agree = not (has_left or peers.is_beating(name))
            if may_agree and peers.silence(name, now) < self._settings.lease:
                return None
        return self._next(view, members=self._with_me(view), rules=rules)  # nobody runs by the old ones

    def propose(
        self, view: View, mine: Presence, rules: CrawlRules, caps: RunCaps, now: float
    ) -> Proposal | None:
        """For a member."""
        peers = self._peers
        if (steered := with_steers_of(view.rules, rules)) is not view.rules:
            return self._next(view, rules=steered)
        if why := self._end(view, mine, caps):
            return self._next(view, ended=why, ended_at=self._clock())
        if lost := {
            name for name in peers.others(view) if peers.silence(name, now) >= self._settings.lost_seconds
        }:
            return self._next(
                view, members=tuple(name for name in view.members if name not in lost), fences=True
            )
        present = 1 + sum(not presence.has_left for presence in peers.in_view(view).values())
        return self._next(view, awaited=0) if 0 < view.awaited <= present else None

    def _end(self, view: View, mine: Presence, caps: RunCaps) -> str:
        """One Reading is enough to tell that all are idle. An agent is idle only once its letters are
        acknowledged, and an acknowledgement is written along with the receiver's own presence."""
        others = self._peers.all_in(view)
        if others is not None and not caps.is_endless and all(each.is_idle for each in (mine, *others)):
            return FINISHED
        everyone = [mine, *self._peers.of_run(view.run, view.members)]
        if 0 < caps.pages <= sum(presence.requests for presence in everyone):
            return "max_pages"
        return "max_bytes" if 0 < caps.size <= sum(presence.received for presence in everyone) else ""
