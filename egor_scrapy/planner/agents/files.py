"""Answers what pages in the browser ask for, when sites have owners: a file is fetched by its site's.

A moving site may be fetched once all agents have handed over, and a hand-over waits for the pages that are
out. Invariant: while such a page is in the browser, nobody here waits for a moving site.
"""

import time
from collections.abc import Mapping, Set
from functools import partial

from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.protocol.rendering import AGENT_SILENT, SITE_MOVING, Need, Supply, was_left_waiting
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.agents.file_relay import AgentNeed, FileMessage, FileRelay
from egor_scrapy.planner.agents.ownership import Ownership
from egor_scrapy.planner.rendering.files import ScriptFiles, Wanted
from egor_scrapy.planner.tasks import Tasks
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import host_of

_ASK_AGAIN_SECONDS = 0.5


class AgentFiles(ScriptFiles):
    def __init__(self, job: JobWriter, tasks: Tasks, retry_times: int, ownership: Ownership) -> None:
        super().__init__(tasks, retry_times)
        self._ownership = ownership
        self.relay = FileRelay[Wanted](job)
        self._heard: tuple[str, Mapping[str, float]] = "", {}
        self._silent: Set[str] = frozenset()
        self._moving: list[Wanted] = []  # whose sites nobody may fetch yet
        self._ask_again_at = 0.0
        self._left_waiting: set[str] = set()  # pages to render again when all agents are back

    @property
    def idle(self) -> bool:
        return super().idle and self.relay.idle and not (self._moving or self._left_waiting)

    def hear(self, view: str, started: Mapping[str, float], silent: Set[str]) -> None:
        """`started` has the other members, each with when its process did."""
        has_changed, self._heard, self._silent = self._heard != (view, started), (view, started), silent
        self._deferred += self.relay.withdraw(lambda owner: has_changed or owner in silent)
        self.relay.keep_to(started)

    def receive(self, sender: str, messages: list[FileMessage]) -> None:
        for message in messages:
            if isinstance(message, AgentNeed):
                need = Need(message.page, message.request, message.id, is_stranger=message.is_stranger)
                since = 0.0 if message.max_age is None else time.time() - message.max_age
                answer, least = partial(self.relay.answer, sender), max(self._job.manifest.recrawl, 1)
                self._serve(Wanted(need, answer, message.depth, least, since, is_foreign=True))
            elif (supply := message.supply).refusal == SITE_MOVING:
                self._moving += self.relay.supplied(message)
            else:
                for number, wanted in enumerate(self.relay.supplied(message)):
                    is_new = supply.is_new and not number
                    wanted.answer(Supply(wanted.need.id, supply.reply, supply.refusal, is_new))

    def _has_site(self, wanted: Wanted) -> bool:
        """A site that has left stays with this agent for its pages that are out, as its hand-over waits."""
        share, url = self._ownership.share, wanted.key
        if share.owns(url):
            return share.may_fetch(url)
        if wanted.is_foreign or (page := wanted.need.page) not in self._state.out:
            return False
        has_missed_a_view = not share.rivals  # so the others may have gone on without its hand-over
        return not has_missed_a_view and registered_domain(host_of(url)) == registered_domain(host_of(page))

    def _answer_or_fetch(self, wanted: Wanted) -> None:
        if self._has_site(wanted):
            super()._answer_or_fetch(wanted)
        elif wanted.is_foreign:
            wanted.refuse(SITE_MOVING)
        elif (refusal := self._refusal(wanted)) not in ("", Reason.SCOPE.label):  # which the owner judges
            wanted.refuse(refusal)
        else:
            self._pass_on(wanted)

    def _pass_on(self, wanted: Wanted) -> None:
        need, share, since = wanted.need, self._ownership.share, self._since(wanted)
        key, owner = (wanted.key, need.is_stranger), share.owner_of(wanted.key)
        if reply := self.relay.cached(key, since):
            wanted.answer(Supply(need.id, reply))
        elif (
            held := self._from_job(wanted, self._state.known.get(wanted.key) or Entry())
        ) and not held.refusal:
            wanted.answer(held)
        elif owner == share.agent:
            self._moving.append(wanted)
        elif owner in self._silent:
            wanted.refuse(AGENT_SILENT)
        else:
            max_age = time.time() - since if since else None
            message = AgentNeed(need.page, wanted.depth, wanted.request, need.is_stranger, max_age)
            self.relay.ask(owner, key, message, wanted)

    def _since(self, wanted: Wanted) -> float:
        """`least` as a time, or 0. A Visit has its reply's time, and its files came later: hence halfway."""
        last = self._journal.last_answer(self._state.out[wanted.need.page].visit)
        is_again = last and wanted.least == last and self._journal.get(last).rendered
        return (self._journal.get(last).time + time.time()) / 2 if is_again else 0.0

    def _may_fetch(self, wanted: Wanted) -> bool:
        return self._ownership.has_lease and self._has_site(wanted)

    def on_visit(self, serial: int, visit: Visit, now: float) -> None:
        super().on_visit(serial, visit, now)
        if was_left_waiting(visit.lacking):
            self._left_waiting.add(visit.url)

    def retry(self, now: float) -> None:
        share = self._ownership.share
        if self._moving and (self._silent or not all(map(share.owns, self._in_browser))):
            moving, self._moving = self._moving, []
            for wanted in moving:
                wanted.refuse(SITE_MOVING)
        if now >= self._ask_again_at:
            self._ask_again_at = now + _ASK_AGAIN_SECONDS
            self._deferred, self._moving = self._deferred + self._moving, []
        super().retry(now)
        if self._left_waiting and share.is_settled and not self._silent:
            mark(self._state, self._left_waiting)
            self._left_waiting.clear()
