"""An agent's state machine: a Reading goes in, and the next Beat comes out. It is told the time.

Invariant: no site has two owners at once. An agent fetches only under a lease, which is renewed only while
Redis has the view that the agent has taken up, and no fence. And it fetches a site that it has gained only
once every member has said, in that view, that it has handed its old sites over.
"""

from collections.abc import Callable
from itertools import count
from math import inf
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from egor_scrapy.cluster.agents.budget import Budget
from egor_scrapy.cluster.agents.mail import Mail, Parcel
from egor_scrapy.cluster.agents.membership import AgentSettings, Membership, RunCaps
from egor_scrapy.cluster.agents.messages import Beat, CrawlRules, Letter, Presence, Reading, View
from egor_scrapy.cluster.agents.peers import Peers
from egor_scrapy.errors import BadInput
from egor_scrapy.rules.ownership import Share

_USED_LEASE = 0.9  # the rest is for clocks that run at different rates


class Progress(NamedTuple):
    requests: int  # of pages, by this process
    out: int
    received: int
    fetched: int = 0
    pending: int = 0


class AgentJob(Protocol):
    """What an agent needs of its job. Whatever a method changes is on disk when it returns."""

    @property
    def share(self) -> Share: ...

    @property
    def caps(self) -> RunCaps: ...

    def rules(self, theirs: CrawlRules | None) -> CrawlRules:
        """Its own, once it has taken in the steers of `theirs`."""

    def move(self, share: Share) -> None:
        """The sites have other owners. Tasks are recalled, links are due again, and a hand-over begins."""

    def save(self, share: Share) -> None:
        """The sites have the same owners."""

    def receive(self, letters: list[Letter]) -> None: ...

    def parcel_for(self, owner: str) -> Parcel: ...

    def has_handed_over(self) -> bool:
        """Whether every parcel of the hand-over has been delivered."""

    def set_lease(self, until: float, now: float) -> None: ...

    def allow(self, requests: float) -> None:
        """The page requests that this process may make in all."""

    def progress(self) -> Progress: ...

    def is_idle(self) -> bool:
        """Whether nothing is due, out or set aside for another agent. If so, the journal is committed.

        It is not idle after any call that may have made something due, until the planner has looked.
        """

    def end(self, why: str) -> None: ...


class Agent:
    def __init__(self, job: AgentJob, settings: AgentSettings, clock: Callable[[], float]) -> None:
        """`clock` gives seconds since 1970."""
        self._job, self._settings, self.name = job, settings, job.share.agent
        self._started, self._beats = clock(), count(1)
        self.peers = Peers(self.name)
        ids = (f"{self.name[-6:]}{self._started:.6f}-{number}" for number in count(1))
        self._membership = Membership(job.share, self.peers, settings, ids, clock)
        self._mail = Mail(self.name, self._started, resend_seconds=settings.lease)
        self._budget = Budget()
        self.presence: Presence | None = None  # the latest
        self._before: Presence | None = None  # the last of the agent's previous process
        self.view: View | None = None  # while it is a member
        self.missed: View | None = None  # the end of a run, if it came while this agent was away
        self.is_fenced = self.is_over = False
        self._lease_until = self._last_sent = -inf

    @property
    def has_joined(self) -> bool:
        """Whether it has ever been a member, also in an earlier process."""
        return bool(self._job.share.view)

    def step(self, reading: Reading, *, sent_at: float, now: float) -> Beat:
        """`sent_at` is a time before the exchange that gave the Reading began."""
        job, membership, view = self._job, self._membership, reading.view
        if view is None or sent_at - self._last_sent > self._settings.lease:
            self.peers.forgive()
        self._last_sent, self.is_fenced = sent_at, reading.is_fenced
        self._note_own(reading.presences.get(self.name))
        self.peers.note(reading.presences, now)
        if view is not None and membership.is_over(view):
            return self._end(view)
        rules = job.rules(view.rules if view and not view.ended else None)
        if view is None or not membership.is_member(view, rules):
            self.view = None
            share = job.share
            proposal = membership.enter(view, share, rules, now) if view else membership.restore(share, rules)
            return Beat(self._write_presence(now), proposal=proposal)
        if self.view is None or view.id != self.view.id:
            self._take_up(view)
        elif not (reading.is_fenced or view.awaited):
            self._lease_until = sent_at + _USED_LEASE * self._settings.lease
            self._budget.confirm(job.caps.pages, self.peers.of_run(view.run, view.members))
        if letters := self._mail.read(reading.letters, view.id):
            job.receive(letters)
        self._settle(view)
        outgoing = self._mail.write(self.peers.in_view(view), job.parcel_for, now)
        before, presence = self.presence, self._write_presence(now)
        # The end is judged by presences that Redis held together, so by this agent's last one.
        was_idle = before is not None and before.is_idle and before.view == view.id
        mine = replace(presence, is_idle=presence.is_idle and was_idle)
        return Beat(presence, outgoing, membership.propose(view, mine, rules, job.caps, now))

    def watch_lease(self, now: float) -> None:
        """Call often, whether Redis answers or not."""
        self._job.set_lease(self._lease_until, now)

    def _note_own(self, found: Presence | None) -> None:
        if found is None or found.started == self._started:
            return
        if self.presence is None:
            self._before = found
        elif found != self._before and found.started < self._started:
            raise BadInput(
                f"Another process is the agent {self.name}, so this job is a copy of its folder. "
                "Give each agent a new folder of its own."
            )

    def _take_up(self, view: View) -> None:
        old = self._job.share
        share = replace(old.in_view(view.id, view.members, previous=view.previous), run=view.run, ended="")
        if view.id == old.view:
            share = old
        elif share.members == old.members and view.previous == old.view:
            self._job.save(share)
        else:
            # Its lease and its part of the budget were for the old members: one that is gone may still fetch.
            self._lease_until, self._budget = -inf, Budget()
            self._mail.start_over()
            self._job.move(share)
        self._membership.note(view)
        self.view = view

    def _settle(self, view: View) -> None:
        job = self._job
        if not job.share.has_handed_over and job.has_handed_over():
            job.save(replace(job.share, told=view.members))
        others = self.peers.all_in(view)
        if not job.share.is_settled and others is not None and all(each.has_handed_over for each in others):
            job.save(replace(job.share, rivals=view.members))

    def _write_presence(self, now: float) -> Presence:
        """It also tells the job what it may fetch, which must never be more than the presence claims."""
        job, run, share = self._job, self._membership.run, self._job.share
        before = self._before if self._before and self._before.run == run else Presence(0, 0, "", run)
        progress = job.progress()
        made = before.requests + progress.requests
        cap, others = job.caps.pages, self.peers.of_run(run, share.members)
        wants_more = self.view is not None and not job.is_idle()
        claim = self._budget.claim(cap, others, made=made, out=progress.out, wants_more=wants_more)
        job.allow(self._budget.granted(cap) - before.requests)
        self.watch_lease(now)
        is_working = self.view is not None and now < self._lease_until and share.is_settled
        self.presence = Presence(
            self._started,
            next(self._beats),
            self.view.id if self.view else "",
            run,
            has_handed_over=share.has_handed_over,
            is_idle=is_working and share.has_handed_over and self._mail.is_quiet and job.is_idle(),
            requests=made,
            claim=claim,
            received=before.received + progress.received,
            fetched=progress.fetched,
            pending=progress.pending,
        )
        return self.presence

    def _end(self, view: View) -> Beat:
        self.is_over, self._lease_until, share = True, -inf, self._job.share
        self.missed = view if self.presence is None or self.name not in view.members else None
        if self.name in view.members:
            share = share.in_view(view.id, view.members, previous=view.previous)
        if share.members != self._job.share.members:
            self._job.move(share)
        if share.view:
            self._job.save(replace(share, run=view.run, ended=view.ended))
        self._job.end(view.ended)
        return Beat()

    def farewell(self, now: float) -> Beat:
        """The last Beat of a process, once its fetchers have stopped. It gives back what it has not used."""
        if self.presence is None:
            return Beat()
        was_idle, presence = self.presence.is_idle, self._write_presence(now)
        return Beat(
            replace(presence, has_left=True, is_idle=was_idle and presence.is_idle, claim=presence.requests)
        )
