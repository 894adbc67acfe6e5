"""Answers what pages in the browser ask for: from the job, or by a Task that goes outside the order.

So a file is fetched once for the job, by the fetcher that has its host, whichever fetchers need it.
Invariant: nobody waits for a URL whose Report may wait for the browser, or for room in a budget.
"""

import heapq
import time
from dataclasses import dataclass, field

from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.protocol.rendering import CREDENTIALS, NOT_HELD, FileRequest, Need, OnSupply, Supply
from egor_scrapy.job.script_files import script_file_entry
from egor_scrapy.job.store.entry import FOR_SCRIPT, Entry
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.rendering.held import fresh_from, held_reply
from egor_scrapy.planner.tasks import Tasks
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.keys import post_key, url_of
from egor_scrapy.rules.left_out import SCRIPT_POSTS
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import backoff
from egor_scrapy.rules.posts import allows_post
from egor_scrapy.rules.urls import host_of, origin_of

_FAILURE_SECONDS = 300  # a file that could not be had is not asked for again so soon


@dataclass(frozen=True, slots=True)
class Wanted:
    """A Need for a file, with what it takes to answer it."""

    need: Need
    answer: OnSupply
    depth: int  # of its page
    least: int  # the least serial of a reply that will do
    since: float = 0.0  # and the earliest time
    is_foreign: bool = False  # its page is another agent's

    @property
    def request(self) -> FileRequest:
        assert self.need.request is not None
        return self.need.request

    @property
    def key(self) -> str:
        request = self.request
        return request.url if request.method == "GET" else post_key(request.url, request.body)

    def refuse(self, why: str) -> None:
        self.answer(Supply(self.need.id, refusal=why))


@dataclass(slots=True)
class _Awaited:
    needs: list[Wanted] = field(default_factory=list)
    is_ours: bool = False  # it is out for these, and not by the order, which may draw it between tries
    failures: int = 0


class ScriptFiles:
    def __init__(self, tasks: Tasks, retry_times: int) -> None:
        self._tasks, self._state, self._job = tasks, tasks.state, tasks.state.job
        self._journal, self._retry_times = self._job.journal, retry_times
        self._run_start = self._journal.next_serial
        self._awaited: dict[str, _Awaited] = {}
        self._in_browser: set[str] = set()
        self._retries: list[tuple[float, str]] = []  # a heap
        self._deferred: list[Wanted] = []  # to be served before the next batch

    @property
    def idle(self) -> bool:
        return not (self._awaited or self._deferred)

    def ask(self, need: Need, answer: OnSupply) -> None:
        if need.request is not None:
            page = self._state.out.get(need.page) or Entry()
            self._serve(Wanted(need, answer, page.depth, fresh_from(self._job, page)))
        elif need.page in self._tasks.with_fetchers:
            self._in_browser.add(need.page)
            self._serve_again(need.page)

    def _serve_again(self, key: str) -> None:
        for wanted in self._awaited.pop(key, _Awaited()).needs:
            self._serve(wanted)

    def _serve(self, wanted: Wanted) -> None:
        if wanted.is_foreign or wanted.need.page in self._state.out:
            self._answer_or_fetch(wanted)
        else:
            wanted.refuse(NOT_HELD)

    def _answer_or_fetch(self, wanted: Wanted) -> None:
        key, state = wanted.key, self._state
        entry = state.out.get(key) or state.known.get(key)
        if refusal := self._refusal(wanted):
            wanted.refuse(refusal)
        elif supply := self._from_job(wanted, entry or Entry()):
            wanted.answer(supply)
        elif key in self._in_browser:
            wanted.refuse(NOT_HELD)
        elif key in self._awaited or key in self._tasks.with_fetchers:
            self._awaited.setdefault(key, _Awaited()).needs.append(wanted)
        elif refusal := self._failure(key, entry or Entry()):
            wanted.refuse(refusal)
        elif not self._may_fetch(wanted):
            self._deferred.append(wanted)
        else:
            self._awaited[key] = _Awaited([wanted])
            self._hand_out(key, entry or script_file_entry(wanted.depth), wanted.request)

    def _may_fetch(self, wanted: Wanted) -> bool:
        return True

    def _refusal(self, wanted: Wanted) -> str:
        scope, request = self._state.scope, wanted.request
        if request.method != "GET" and not allows_post(
            scope.options.render_posts, request.method, request.url
        ):
            return SCRIPT_POSTS.name
        if wanted.need.is_stranger and scope.names(host_of(request.url)):
            return CREDENTIALS
        reason = scope.file_refusal(request.url)
        return reason.label if reason else ""

    def _from_job(self, wanted: Wanted, entry: Entry) -> Supply | None:
        if not (serial := self._journal.last_answer(entry.visit)):
            return None
        need, visit = wanted.need, self._journal.get(serial)
        is_page = visit.type in HTML_TYPES and not visit.for_script  # only its own Task may fetch it again
        if is_page or (serial >= wanted.least and visit.time >= wanted.since):
            if serial == need.cached:
                return Supply(need.id)
            if reply := held_reply(self._job, serial):
                return Supply(need.id, reply)
        return Supply(need.id, refusal=visit.reason.label if visit.reason else NOT_HELD) if is_page else None

    def _failure(self, key: str, entry: Entry) -> str:
        """Why a request would be in vain now."""
        if put_off := self._tasks.put_off.get(origin_of(key)):
            return put_off.reason.label
        last = self._journal.get(entry.visit) if entry.visit >= self._run_start else None
        if last and not last.is_answer and time.time() - last.time < _FAILURE_SECONDS:
            return last.reason.label
        return NOT_HELD if key in self._state.out else ""

    def _hand_out(self, key: str, entry: Entry, request: FileRequest) -> None:
        """What the job has stored for a link or an embed stays that, with its history."""
        last = self._journal.get(serial) if (serial := self._journal.last_answer(entry.visit)) else None
        role = Role.PAGE if last and last.digest and not last.for_script else Role.FILE
        self._awaited[key].is_ours = True
        self._tasks.hand_out_aside(key, entry, request, role)

    def before_store(self, visit: Visit) -> None:
        """A file enters the known list only with its Visit, as no order will ever draw it."""
        if (awaited := self._awaited.get(key := visit.url)) is None or not awaited.is_ours:
            return
        state = self._state
        if (entry := state.known.get(key)) is None:
            state.known.put(key, entry := state.out[key], None)
        state.mark_out({key: entry})
        visit.asked_by = url_of(awaited.needs[0].need.page)
        if self._tasks.aside[key][1] is Role.FILE:
            visit.mark_for_script()  # its fetcher has done so, unless it died
        if visit.state is State.PENDING and entry.flags & FOR_SCRIPT:
            visit.state = State.FAILED

    def on_visit(self, serial: int, visit: Visit, now: float) -> None:
        """Any page's Visit, once its Task has been taken back."""
        self._in_browser.discard(key := visit.url)
        if (awaited := self._awaited.get(key)) is None:
            return
        if not awaited.is_ours:
            self._serve_again(key)
        elif visit.retryable and awaited.failures < self._retry_times and key == url_of(key):  # never a POST
            awaited.is_ours, awaited.failures = False, awaited.failures + 1
            heapq.heappush(self._retries, (now + backoff(awaited.failures), key))
        else:
            reply = held_reply(self._job, serial) if visit.state is State.FETCHED else None
            refusal = "" if reply else NOT_HELD if visit.reason is Reason.NONE else visit.reason.label
            for number, wanted in enumerate(self._awaited.pop(key).needs):
                wanted.answer(Supply(wanted.need.id, reply, refusal, is_new=not (number or visit.previous)))

    def on_recall(self, key: str) -> None:
        """The rules or the site's owner may have changed, so whoever waits for it is served anew."""
        self._in_browser.discard(key)
        self._deferred += self._awaited.pop(key, _Awaited()).needs

    def retry(self, now: float) -> None:
        """Call after the recalled Tasks have been handed out again or dropped."""
        deferred, self._deferred = self._deferred, []
        for wanted in deferred:
            self._serve(wanted)
        while self._retries and self._retries[0][0] <= now:
            awaited = self._awaited.get(key := heapq.heappop(self._retries)[1])
            if awaited is None or key in self._tasks.with_fetchers:
                continue  # the order has drawn it meanwhile, and its Report answers
            first, entry = awaited.needs[0], self._state.known.get(key)
            if entry and key not in self._state.out and self._may_fetch(first):
                self._hand_out(key, entry, first.request)
            else:
                self._serve_again(key)
