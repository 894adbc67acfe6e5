"""Answers what pages in the browser ask for: from the job, or by a Task that goes outside the order.

So a file is fetched once for the job, by the fetcher that has its host, whichever fetchers need it.
Invariant: nobody waits for a URL whose Report may wait for the browser, or for room in a budget.
"""

import heapq
import time
from dataclasses import dataclass, field

from egor_scrapy.job.protocol.messages import Role
from egor_scrapy.job.protocol.rendering import CREDENTIALS, FileRequest, Need, OnSupply, Supply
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
_NOT_HELD = "not-stored"


@dataclass(slots=True)
class _Awaited:
    needs: list[tuple[Need, OnSupply]] = field(default_factory=list)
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

    @property
    def idle(self) -> bool:
        return not self._awaited

    def ask(self, need: Need, answer: OnSupply) -> None:
        if need.request is not None:
            self._serve(need, answer)
        elif need.page in self._tasks.with_fetchers:
            self._in_browser.add(need.page)
            self._serve_again(need.page)

    def _serve_again(self, key: str) -> None:
        for need, answer in self._awaited.pop(key, _Awaited()).needs:
            self._serve(need, answer)

    def _serve(self, need: Need, answer: OnSupply) -> None:
        assert need.request is not None
        request, state = need.request, self._state
        key = request.url if request.method == "GET" else post_key(request.url, request.body)
        entry = state.out.get(key) or state.known.get(key)
        if (page := state.out.get(need.page)) is None:
            answer(Supply(need.id, refusal=_NOT_HELD))
        elif refusal := self._refusal(request, is_stranger=need.is_stranger):
            answer(Supply(need.id, refusal=refusal))
        elif supply := self._from_job(need, entry or Entry(), fresh_from(self._job, page)):
            answer(supply)
        elif key in self._in_browser:
            answer(Supply(need.id, refusal=_NOT_HELD))
        elif key in self._awaited or key in self._tasks.with_fetchers:
            self._awaited.setdefault(key, _Awaited()).needs.append((need, answer))
        elif refusal := self._failure(key, entry or Entry()):
            answer(Supply(need.id, refusal=refusal))
        else:
            self._awaited[key] = _Awaited([(need, answer)])
            self._hand_out(key, entry or script_file_entry(page.depth), request)

    def _refusal(self, request: FileRequest, *, is_stranger: bool) -> str:
        scope = self._state.scope
        if request.method != "GET" and not allows_post(
            scope.options.render_posts, request.method, request.url
        ):
            return SCRIPT_POSTS.name
        if is_stranger and scope.names(host_of(request.url)):
            return CREDENTIALS
        reason = scope.file_refusal(request.url)
        return reason.label if reason else ""

    def _from_job(self, need: Need, entry: Entry, least: int) -> Supply | None:
        if not (serial := self._journal.last_answer(entry.visit)):
            return None
        visit = self._journal.get(serial)
        is_page = visit.type in HTML_TYPES and not visit.for_script  # only its own Task may fetch it again
        if is_page or serial >= least:
            if serial == need.cached:
                return Supply(need.id)
            if reply := held_reply(self._job, serial):
                return Supply(need.id, reply)
        return Supply(need.id, refusal=visit.reason.label if visit.reason else _NOT_HELD) if is_page else None

    def _failure(self, key: str, entry: Entry) -> str:
        """Why a request would be in vain now."""
        if put_off := self._tasks.put_off.get(origin_of(key)):
            return put_off.reason.label
        last = self._journal.get(entry.visit) if entry.visit >= self._run_start else None
        if last and not last.is_answer and time.time() - last.time < _FAILURE_SECONDS:
            return last.reason.label
        return _NOT_HELD if key in self._state.out else ""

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
        state.out[key], visit.asked_by = entry, url_of(awaited.needs[0][0].page)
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
            refusal = "" if reply else _NOT_HELD if visit.reason is Reason.NONE else visit.reason.label
            for number, (need, answer) in enumerate(self._awaited.pop(key).needs):
                answer(Supply(need.id, reply, refusal, is_new=not (number or visit.previous)))

    def retry(self, now: float) -> None:
        while self._retries and self._retries[0][0] <= now:
            awaited = self._awaited.get(key := heapq.heappop(self._retries)[1])
            if awaited is None or key in self._tasks.with_fetchers:
                continue  # the order has drawn it meanwhile, and its Report answers
            request, entry = awaited.needs[0][0].request, self._state.known.get(key)
            if request and entry and key not in self._state.out:
                self._hand_out(key, entry, request)
            else:
                self._serve_again(key)
