"""A Crawler's threads, and the state that they share with the caller's.

The crawl's threads never wait for the caller. When a reader falls behind, the engine is paused instead,
so the crawl can be stopped whatever the reader does. One condition guards all the state.
"""

import gc
import threading
import weakref
from collections.abc import Callable

from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.stored import Stored
from egor_scrapy.api.arguments import Plan
from egor_scrapy.api.embedded import EmbeddedRun
from egor_scrapy.api.unread import Unread
from egor_scrapy.job.store.known import KnownList

AHEAD = 32  # documents that may wait for a reader before no more requests are started

_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


def _stop_all() -> None:
    for session in (sessions := list(_sessions)):
        session.stop()
    for session in sessions:
        session.join()


# `atexit` is too late: by then the thread pools that a crawl needs in order to close refuse work.
threading._register_atexit(_stop_all)  # type: ignore[attr-defined]


class Session:
    """From one `start` to the end of its crawl and of its callbacks."""

    def __init__(self, changed: threading.Condition, unread: Unread, reader: "Reader") -> None:
        self.crawling = True
        self.running = True
        self.stopping = False
        self.finished = False  # by itself, with nothing left to fetch
        self.added = False
        self.error: BaseException | None = None
        self.known: KnownList | None = None  # while the job is open
        self._was_opened = False
        self._changed, self._unread, self._reader = changed, unread, reader
        self._run: EmbeddedRun | None = None
        self._threads: list[threading.Thread] = []

    def start(self, plan: Plan) -> None:
        self._threads.append(threading.Thread(target=self._crawl, args=[plan], name="egor", daemon=True))
        if plan.on_document is not None:
            call = threading.Thread(target=self._call, args=[plan.on_document], name="egor-callback")
            call.daemon = True
            self._threads.append(call)
        _sessions.add(self)
        for thread in reversed(self._threads):
            thread.start()

    def await_opening(self) -> bool:
        """Returns whether the job was opened."""
        with self._changed:
            self._changed.wait_for(lambda: self._was_opened or not self.crawling)
            return self._was_opened

    @property
    def is_own_thread(self) -> bool:
        return threading.current_thread() in self._threads

    def poke(self) -> None:
        with self._changed:
            self._changed.notify_all()
            if self._run is not None:
                self._run.poke()

    def stop(self) -> None:
        self.stopping = True
        self.poke()

    def join(self, timeout: float | None = None) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: not self.running, timeout):
                return False
        for thread in self._threads:
            thread.join()
        return True

    def _crawl(self, plan: Plan) -> None:
        try:
            while self._run_once(plan):
                pass
        except BaseException as error:  # noqa: BLE001 - it is raised in the caller's thread
            with self._changed:
                self.error = self.error or error
                self._unread.drop_lost()
        finally:
            self._run = self.known = None
            gc.collect()  # Scrapy's parts refer to each other, and hold the job's lists open until they go
            with self._changed:
                self.crawling = False
                self._changed.notify_all()
            for thread in self._threads[1:]:
                thread.join()
            with self._changed:
                self.running = False
                self._changed.notify_all()

    def _run_once(self, plan: Plan) -> bool:
        """Returns whether a URL was added while the run was closing."""
        self.added = False
        self._run = run = EmbeddedRun(self, plan.spider, plan.settings)
        run.run(plan.arguments)
        self.finished = run.finished
        return self.finished and self.added and not self.stopping

    def _call(self, on_document: Callable[[Document], object]) -> None:
        try:
            self.await_opening()
            while self._was_opened and (page := self._reader.next_page(self)):
                on_document(page.load())
        except BaseException as error:  # noqa: BLE001 - it is raised in the caller's thread
            self.error = self.error or error
            self.stop()

    def opened(self, known: KnownList) -> None:
        with self._changed:
            self.known, self._was_opened = known, True
            self._changed.notify_all()

    def stored(self, page: Stored) -> None:
        with self._changed:
            self._unread.add(page)
            self._changed.notify_all()
            if len(self._unread) == AHEAD:
                self.poke()

    def take_added(self) -> bool:
        with self._changed:
            added, self.added = self.added, False
            return added

    @property
    def reading(self) -> bool:
        with self._changed:
            return self._reader.sets_pace and bool(self._unread or self._reader.has_page)

    @property
    def far_behind(self) -> bool:
        with self._changed:
            return self._reader.sets_pace and len(self._unread) >= AHEAD


class Reader:
    """The taker of documents: the callback, or the caller's loop."""

    def __init__(self, changed: threading.Condition, unread: Unread) -> None:
        self.sets_pace = False  # the crawl waits for it
        self.has_page = False
        self.thread: int | None = None
        self._changed, self._unread = changed, unread

    def await_page(self, session: Session, timeout: float | None = None) -> bool:
        """Returns whether `next_page` would return at once."""
        with self._changed:
            self.has_page = False
            if not self._unread:
                session.poke()
            return self._changed.wait_for(lambda: bool(self._unread) or not session.crawling, timeout)

    def next_page(self, session: Session) -> Stored | None:
        """None when the crawl has ended and all its pages are taken."""
        with self._changed:
            self.sets_pace, self.thread = True, threading.get_ident()
            self.await_page(session)
            if not self._unread:
                return None
            self.has_page, page = True, self._unread.take()
            if len(self._unread) == AHEAD - 1:
                session.poke()
            return page

    def let_go(self, session: Session | None) -> None:
        with self._changed:
            self.sets_pace = self.has_page = False
            if session:
                session.poke()
