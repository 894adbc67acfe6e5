"""An agent's job: what the state machine asks for, done to a real planner, in the planner's thread."""

import time
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from egor_scrapy.cluster.agents.agent import Progress
from egor_scrapy.cluster.agents.agreement import differences, to_take_in
from egor_scrapy.cluster.agents.mail import Parcel
from egor_scrapy.cluster.agents.membership import RunCaps
from egor_scrapy.cluster.agents.messages import CrawlRules, Letter, View
from egor_scrapy.cluster.agents.peers import Peers
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.store import steering
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.job.summary import Summary
from egor_scrapy.planner.agents.handover import Handover
from egor_scrapy.planner.agents.letters import is_news, link_visits
from egor_scrapy.planner.agents.ownership import Offers
from egor_scrapy.planner.planner import Planner
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.ownership import Share


def _shared(steers: list[steering.Steer]) -> list[steering.Steer]:
    return [each for each in steers if each.command not in ("", "stop")]


class PlannerJob:
    def __init__(self, planner: Planner, settings: Mapping[str, str]) -> None:
        """`settings` are those that all agents must have alike."""
        assert planner.ownership is not None
        self._planner, self._ownership, self._settings = planner, planner.ownership, dict(settings)
        self._job, self._state = planner.job, planner.state
        self._handover = None if self.share.has_handed_over else Handover(self._state, self.share)
        self._handing_over: set[str] = set()  # owners with a parcel of it in flight
        self.has_changed = False  # since the planner last looked for work

    @property
    def share(self) -> Share:
        return self._ownership.share

    @property
    def caps(self) -> RunCaps:
        limits = self._planner.limits
        return RunCaps(
            limits.max_pages, limits.max_bytes, is_endless=limits.stay or limits.recrawl.continuous
        )

    def planner_has_looked(self) -> None:
        self.has_changed = False

    def rules(self, theirs: CrawlRules | None) -> CrawlRules:
        if theirs and theirs.steers:
            self._take_steers(theirs)
        steers = steering.read_steering(self._job.path)
        options = steering.steered(self._state.scope.options, steers)
        self.has_changed |= options != self._state.scope.options
        return CrawlRules(options, self._settings, _shared(steers))

    def _take_steers(self, theirs: CrawlRules) -> None:
        """One that came with their very options keeps them: a later run's flags may have undone a steer."""
        path, options = self._job.path, self._state.scope.options
        mine = steering.read_steering(path)
        for steer in (new := to_take_in(theirs.steers, _shared(mine))):
            steering.append(path, steer)
        if new and not mine and not differences(CrawlRules(options), CrawlRules(theirs.options)):
            self._planner.change_options(replace(options, steered=len(new)))

    def move(self, share: Share) -> None:
        self._state.change_share(share)
        save(self._job, self._state, share=share)
        self._ownership.start_over()
        self._planner.policies.on_share()
        self._planner.tasks.note_new_rules()
        self._handover, self._handing_over, self.has_changed = Handover(self._state, share), set(), True

    def save(self, share: Share) -> None:
        if share.is_settled and not self.share.is_settled:
            self._planner.tasks.take_over(time.time())  # so each new host is left alone for one delay
            self._state.merge()
            self._planner.policies.on_share()
            self._state.known.forget_draws()
            self.has_changed = True
        self._job.commit()
        self._job.amend(share=share)
        self._state.change_share(share)

    def receive(self, letters: list[Letter]) -> None:
        # A continuous recrawl must fetch a page itself to learn how often it changes.
        keeps_held, now = not self._planner.limits.recrawl.continuous, time.time()
        for letter in letters:
            for visit in letter.visits:
                if (keeps_held or visit.kind is not Kind.HELD) and is_news(self._state, visit):
                    visit.agent, visit.time = letter.sender, now
                    self._planner.take_in(visit)
            if letter.files:
                self._planner.serve_scripts()
            if files := self._planner.agent_files:
                files.receive(letter.sender, letter.files)
        self._job.commit()
        self.has_changed = True

    def parcel_for(self, owner: str) -> Parcel:
        held = self._handover.take(owner) if self._handover else []
        if held:
            self._handing_over.add(owner)
        self.has_changed |= self._ownership.has_outgoing
        offers = self._ownership.take(owner)
        files = self._planner.agent_files.relay.take(owner) if self._planner.agent_files else []
        return Parcel(held + link_visits(self._state, offers), partial(self._delivered, owner, offers), files)

    def hear(self, view: View, peers: Peers, *, lease: float, now: float) -> None:
        """Call after each step of a member."""
        if files := self._planner.agent_files:
            others = peers.others(view)
            started = {name: peers.latest[name].started if name in peers.latest else 0.0 for name in others}
            files.hear(view.id, started, {name for name in others if peers.silence(name, now) > lease})

    def _delivered(self, owner: str, offers: Offers) -> None:
        self._handing_over.discard(owner)
        self._ownership.delivered(offers)

    def has_handed_over(self) -> bool:
        if self._handover is not None:
            self._job.commit()  # a new owner never fetches a page that it is told of
            self._handover.advance()
            if self._handover.is_all_taken and not self._handing_over:
                self._handover = None
        return self._handover is None

    def set_lease(self, until: float, now: float) -> None:
        if self._ownership.set_lease(until, now):
            self._planner.tasks.take_over(time.time())  # an agent that was dropped may have fetched until now
            self.has_changed = True

    def allow(self, requests: float) -> None:
        self._ownership.allow(requests)

    def is_idle(self) -> bool:
        if is_idle := self._planner.idle and not (self.has_changed or self._ownership.has_outgoing):
            self._job.commit()
        return is_idle

    def progress(self) -> Progress:
        planner, tasks = self._planner, self._planner.tasks
        summary = Summary.of(self._job.known.tally, self._state.scope.deepest)
        return Progress(
            tasks.requests,
            len(tasks.with_fetchers) - len(tasks.aside),
            planner.received,
            summary.count(State.FETCHED),
            summary.to_fetch,
        )

    def end(self, why: str) -> None:
        self._ownership.end(why)
        self.has_changed = True
