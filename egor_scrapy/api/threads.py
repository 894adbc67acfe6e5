"""A Crawler's threads, and the state that they share with the caller's.

The crawl's threads never wait for the caller. When a reader falls behind, the engine is paused instead,
so the crawl can be stopped whatever the reader does. One condition guards all the state.
"""

import gc
import threading
import weakref
from collections.abc import Callable
from functools import partial

from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.api.arguments import CrawlArguments
from egor_scrapy.api.embedded import EmbeddedRun
from egor_scrapy.api.unread import UnreadPages
from egor_scrapy.job.store.known import KnownList

AHEAD = 32  # documents that may wait for a reader before no more requests are started

_crawls: "weakref.WeakSet[BackgroundCrawl]" = weakref.WeakSet()


def _stop_all() -> None:
    for crawl in (crawls := list(_crawls)):
        crawl.stop()
    for crawl in crawls:
        crawl.join()


# `atexit` is too late: by then the thread pools that a crawl needs in order to close refuse work.
threading._register_atexit(_stop_all)  # type: ignore[attr-defined]


class BackgroundCrawl:
    """From one `start` to the end of its crawl and of its callbacks."""

    def __init__(
        self, changed: threading.Condition, unread: UnreadPages, consumer: "DocumentConsumer"
    ) -> None:
        self.crawling = True
        self.running = True
        self.stopping = False
        self.finished = False  # by itself, with nothing left to fetch
        self.added = False
        self._error: BaseException | None = None
        self.known: KnownList | None = None  # while the job is open
        self._was_opened = False
        self._changed, self._unread, self._consumer = changed, unread, consumer
        self._run: EmbeddedRun | None = None
        self._threads: list[threading.Thread] = []

    def start(self, arguments: CrawlArguments) -> None:
        self._threads.append(
            threading.Thread(target=self._run_crawl, args=[arguments], name="egor", daemon=True)
        )
        if arguments.on_document is not None:
            callback = partial(self._run_callback, arguments.on_document)
            self._threads.append(threading.Thread(target=callback, name="egor-callback", daemon=True))
        _crawls.add(self)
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

    def notify(self) -> None:
        with self._changed:
            self._changed.notify_all()
            if self._run is not None:
                self._run.notify()

    def stop(self) -> None:
        self.stopping = True
        self.notify()

    def join(self, timeout: float | None = None) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: not self.running, timeout):
                return False
        for thread in self._threads:
            thread.join()
        return True

    def _run_crawl(self, arguments: CrawlArguments) -> None:
        try:
            while self._run_once(arguments):
                pass
        except BaseException as error:  # noqa: BLE001 - it is raised in the caller's thread
            with self._changed:
                self._error = self._error or error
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

    def _run_once(self, arguments: CrawlArguments) -> bool:
        """Returns whether a URL was added while the run was closing."""
        self.added = False
        self._run = run = EmbeddedRun(self, arguments.spider, arguments.settings)
        run.run(arguments.spider_arguments)
        self.finished = run.finished
        return self.finished and self.added and not self.stopping

    def _run_callback(self, on_document: Callable[[Document], object]) -> None:
        try:
            self.await_opening()
            while self._was_opened and (page := self._consumer.next_page(self)):
                on_document(page.load())
        except BaseException as error:  # noqa: BLE001 - it is raised in the caller's thread
            self._error = self._error or error
            self.stop()

    def opened(self, known: KnownList) -> None:
        with self._changed:
            self.known, self._was_opened = known, True
            self._changed.notify_all()

    def stored(self, page: StoredPage) -> None:
        with self._changed:
            self._unread.add(page)
            self._changed.notify_all()
            if len(self._unread) == AHEAD:
                self.notify()

    def take_error(self) -> BaseException | None:
        error, self._error = self._error, None
        return error

    def note_added(self) -> None:
        with self._changed:
            self.added = True
            self.notify()

    def take_added(self) -> bool:
        with self._changed:
            added, self.added = self.added, False
            return added

    @property
    def reading(self) -> bool:
        with self._changed:
            return self._consumer.sets_pace and bool(self._unread or self._consumer.has_page)

    @property
    def far_behind(self) -> bool:
        with self._changed:
            return self._consumer.sets_pace and len(self._unread) >= AHEAD


class DocumentConsumer:
    """What takes the documents: the callback, or the caller's loop."""

    def __init__(self, changed: threading.Condition, unread: UnreadPages) -> None:
        self.sets_pace = False  # the crawl waits for it
        self.has_page = False
        self.thread: int | None = None
        self._changed, self._unread = changed, unread

    def await_page(self, crawl: BackgroundCrawl, timeout: float | None = None) -> bool:
        """Returns whether `next_page` would return at once."""
        with self._changed:
            self.has_page = False
            if not self._unread:
                crawl.notify()
            return self._changed.wait_for(lambda: bool(self._unread) or not crawl.crawling, timeout)

    def next_page(self, crawl: BackgroundCrawl) -> StoredPage | None:
        """None when the crawl has ended and all its pages are taken."""
        with self._changed:
            self.sets_pace, self.thread = True, threading.get_ident()
            self.await_page(crawl)
            if not self._unread:
                return None
            self.has_page, page = True, self._unread.take()
            if len(self._unread) == AHEAD - 1:
                crawl.notify()
            return page

    def attach(self) -> None:
        self.sets_pace = True

    def detach(self, crawl: BackgroundCrawl | None) -> None:
        with self._changed:
            self.sets_pace = self.has_page = False
            if crawl:
                crawl.notify()
