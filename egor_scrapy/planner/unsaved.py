"""The policy for a spider's Requests that could not be saved, and are only in a fetcher's memory.

Invariant: such a Request goes out only after a Visit of this run has given it. If one is due and none has,
the page that gave it is not done after all: it is fetched again, for its Requests and not for its items.
"""

import json
import logging

from egor_scrapy import formatting
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.keys import is_unsaved_key, url_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.http.messages import IDEMPOTENT

logger = logging.getLogger(__name__)


class UnsavedRequests(Policy):
    def __init__(self, state: JobState) -> None:
        self._state, self._journal = state, state.job.journal
        self._given: set[str] = set()  # in this run
        self._waiting: set[str] = set()  # due, and not given
        self._untraced: set[str] = set()  # those of them whose pages have not been made due
        self._parents: dict[str, list[str]] = {}  # the pages that have, and what waits for each
        self._strayed: set[str] = set()  # they went to a fetcher that did not have them

    def covers(self, url: str) -> bool:
        if url in self._given or not is_unsaved_key(url):
            return True
        self._wait(url)
        return False

    def _wait(self, key: str) -> None:
        if key not in self._waiting:
            self._waiting.add(key)
            self._untraced.add(key)

    def on_idle(self) -> bool:
        keys, self._untraced = sorted(self._untraced & self._waiting), set()
        return bool(sum(map(self._ask_again, keys)))

    def _ask_again(self, key: str) -> bool:
        """Make the page due that gave a Request. start() has no page, and runs again by itself."""
        known = self._state.known
        serial = (known.get(key) or Entry()).parent
        if not serial or (visit := self._journal.get(serial)).kind not in (Kind.PAGE, Kind.REREAD):
            return False
        if (page := known.get(visit.url)) is None or page.state != State.FETCHED:
            return False
        self._parents.setdefault(visit.url, []).append(key)
        if page.reason == Reason.DUE_AGAIN:
            return False
        method = json.loads(self._journal.saved_request(visit.url, page) or "{}").get("method", "GET")
        if method not in IDEMPOTENT:
            logger.warning(
                "%s %s is sent again, as a Request that its callback gave was only in memory.",
                *(method, url_of(visit.url)),
            )
        self._state.put(visit.url, page._replace(reason=Reason.DUE_AGAIN), page)
        return True

    def prepare(self, task: Task, entry: Entry) -> None:
        if task.url in self._parents:
            task.requests_only, task.etag, task.modified = True, "", ""

    def on_visit(self, serial: int, visit: Visit) -> None:
        given = () if visit.not_modified else visit.requests or ()
        for key in filter(is_unsaved_key, given):
            self._given.add(key)
            if key in self._waiting:
                self._waiting.remove(key)
                self._make_due(key)
        if visit.state is State.FETCHED:
            for key in self._waiting.intersection(self._parents.pop(visit.url, ())):
                self._drop(key)
        elif visit.reason is Reason.INTERNAL_ERROR and not visit.requested and is_unsaved_key(visit.url):
            self._note_stray(visit.url)

    def _make_due(self, key: str) -> None:
        if old := self._state.known.get(key):
            entry = (
                old._replace(state=State.PENDING, reason=Reason.NONE) if old.state == State.REFUSED else old
            )
            self._state.put(key, entry._replace(reason=Reason.DUE_AGAIN) if old.visit else entry, old)

    def _drop(self, key: str) -> None:
        """Its page no longer gives it."""
        if (old := self._state.known.get(key)) and old.state == State.FETCHED:
            self._state.put(key, old._replace(reason=Reason.NONE), old)
        elif old:
            self._state.put(key, old._replace(state=State.REFUSED, reason=Reason.DROPPED), old)

    def _note_stray(self, key: str) -> None:
        """Its host may have moved to another fetcher, which will get the page too."""
        if key not in self._strayed:
            self._strayed.add(key)
            self._given.discard(key)
            self._wait(key)

    def summary(self) -> str:
        if not self._waiting:
            return ""
        return (
            f"Not sent: {formatting.counted(len(self._waiting), 'Request')} that could not be saved, and "
            f"that the spider has not given again, such as for {url_of(min(self._waiting))}"
        )
