"""The policy that keeps an agent to its own sites, and sets the URLs of the others aside for their owners.

The known list is the outbox. Invariant: a URL of another agent's site stays due until that agent has
acknowledged it at its present depth. So what a crash or a new view cuts short is sent again.
"""

from math import inf

from egor_scrapy.job.mark_due import unmark
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import FOR_SCRIPT, Entry, deepest_due, is_due
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.planner.policy import Policy
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.ownership import Share

LETTER_URLS = 5000

Offers = dict[str, Entry]


class Ownership(Policy):
    def __init__(self, state: JobState, draws: DrawFilter, recrawl: Recrawl) -> None:
        self._state, self._draws, self._recrawl = state, draws, recrawl
        self._outgoing: dict[str, Offers] = {}  # by owner
        self._behind: set[str] = set()  # owners that may have more than `_outgoing` had room for
        self.lease_until = -inf  # by the lease clock
        self.has_lease = False
        self._allowance = 0.0
        self.ended = ""

    @property
    def share(self) -> Share:
        assert self._state.share is not None
        return self._state.share

    def start(self) -> None:
        """A recrawl fetches afresh the pages that came with a site, as their history is with their holder."""
        if self._recrawl.mode:
            began = self._state.job.manifest.recrawl or inf
            self._state.judge_again({Reason.HELD_ELSEWHERE}, only=lambda entry: entry.visit < began)

    def diverts(self, origin: str) -> bool:
        if (owner := self.share.owner_of(origin)) == self.share.agent:
            return not (self.has_lease and self.share.may_fetch(origin))
        offers, deepest = self._outgoing.setdefault(owner, {}), self._state.scope.deepest
        room = LETTER_URLS - len(offers)
        drawn = self._state.known.draw(origin, deepest_due(deepest), room, self._is_link)
        offers.update(drawn)
        if len(drawn) == room:
            self._behind.add(owner)
        return True

    def _is_link(self, url: str, entry: Entry) -> bool:
        return not entry.flags & FOR_SCRIPT and url not in self._state.out

    @property
    def has_outgoing(self) -> bool:
        return bool(self._behind) or any(self._outgoing.values())

    def take(self, owner: str) -> Offers:
        if owner in self._behind:
            self._behind.remove(owner)
            self._state.known.look_again()
        return self._outgoing.pop(owner, {})

    def delivered(self, offers: Offers) -> None:
        state = self._state
        for url, entry in state.known.find(sorted(offers)).items():
            sent = offers[url]
            is_same = (entry.depth, entry.hops, entry.flags) == (sent.depth, sent.hops, sent.flags)
            if not (is_same and is_due(entry.state, entry.reason)):
                continue
            if entry.reason == Reason.DUE_AGAIN:
                unmark(state, url, entry)
            else:
                state.put(url, entry._replace(state=State.REFUSED, reason=Reason.ELSEWHERE), entry)
        state.job.bound_overlay()

    def start_over(self) -> None:
        """The owners have changed. What was set aside for the old ones is drawn again."""
        self._outgoing, self._behind = {}, set()
        self._draws.resume_hosts()

    def set_lease(self, until: float, now: float) -> bool:
        """Returns whether fetching may go on after a break."""
        had_lease, self.has_lease, self.lease_until = self.has_lease, now < until, until
        if is_back := self.has_lease and not had_lease:
            self._state.known.forget_draws()
        return is_back

    def allow(self, requests: float) -> None:
        self._allowance = requests

    def allowance(self) -> float:
        return self._allowance

    def end(self, why: str) -> None:
        self.ended = why
