"""The public `Crawler`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from scrapy import Spider

from egor_scrapy.analysis.document import Document
from egor_scrapy.api.arguments import StrPath, make_plan
from egor_scrapy.api.folder import Folder
from egor_scrapy.api.threads import Reader, Session
from egor_scrapy.api.unread import Unread
from egor_scrapy.errors import BadInput


class Crawler:
    """A crawl in a background thread. Any thread may call any method.

    `seeds` are URLs or files of URLs. `settings` are those of `-s`, and `arguments` those of `-a`, such as
    depth=2 or scope="host". Take the documents with `on_document`, or with `for` or `async for`.
    """

    def __init__(
        self,
        seeds: StrPath | Iterable[StrPath] = (),
        *,
        job: StrPath | None = None,
        on_document: Callable[[Document], object] | None = None,
        spider: type[Spider] | None = None,
        settings: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> None:
        self._plan = make_plan(
            seeds,
            job=job,
            spider=spider,
            settings=settings or {},
            arguments=arguments,
            on_document=on_document,
        )
        self._folder = Folder(self._plan.job)
        self._changed = threading.Condition()
        self._unread = Unread()
        self._reader = Reader(self._changed, self._unread)
        self._session: Session | None = None
        self._was_started = False  # by the caller, and not by a loop
        self._loop: object = None  # stands for the latest loop over the documents

    def __repr__(self) -> str:
        return f"<Crawler {self.job} ({'running' if self.running else 'not running'})>"

    @property
    def job(self) -> Path:
        """The job's folder, for `Job` and for the commands."""
        return self._plan.job

    @property
    def running(self) -> bool:
        return self._session is not None and self._session.running

    def start(self) -> Self:
        """Begin, or go on where the job left off. Returns once the job is open, or raises why it is not."""
        self._was_started = True
        self._start()
        return self

    def _start(self) -> Session:
        while True:
            with self._changed:
                session = self._session
                if session is None or not session.running:
                    self._folder.forget()
                    session = self._session = Session(self._changed, self._unread, self._reader)
                    session.start(self._plan)
                    break
                if session.crawling and not session.stopping:
                    break
            self._refuse_inside(session, "start")
            session.join()
        try:
            if not session.is_own_thread and not session.await_opening():
                session.join()
                self._raise_error(session)
        except KeyboardInterrupt:
            session.stop()
            raise
        return session

    def stop(self) -> None:
        """Stop, and let go of the job. In a callback or a spider it returns before that is done."""
        if session := self._session:
            session.stop()
            if not session.is_own_thread:
                session.join()
                self._folder.forget()

    def wait(self, timeout: float | None = None) -> bool:
        """Returns whether the crawl has ended. Raises what ended it, if that was an error, once."""
        if (session := self._session) is None:
            return True
        self._refuse_inside(session, "wait")
        if self._plan.on_document is None and self._reader.thread == threading.get_ident():
            self._reader.let_go(session)  # or the crawl would wait for this thread's loop in turn
        if not session.join(timeout):
            return False
        self._raise_error(session)
        return not self._resume_for_added(session) or self.wait(timeout)

    def reset(self) -> None:
        """Stop, and delete the job with all that was added to it. Other files in its folder stay."""
        if self._session:
            self._refuse_inside(self._session, "reset")
        while True:
            self.stop()
            with self._changed:
                if not self.running:
                    self._folder.remove()
                    self._session, self._was_started = None, False
                    self._unread.clear()
                    return

    def add(self, *urls: str) -> None:
        """Add seeds, for good. A running crawl takes them within a second; else the next one does."""
        self._folder.add(urls)
        with self._changed:
            if self._session:
                self._session.added = True
                self._session.poke()

    def is_visited(self, url: str) -> bool:
        """Whether the URL is fetched, in this run or another. A 404 counts, and a failure does not."""
        if (session := self._session) and (known := session.known):
            return self._folder.is_fetched(url, known)
        with self._changed:  # keeps out a reset
            return self._folder.is_fetched(url, None)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        if kind is None and self._session:
            self._raise_error(self._session)

    def __iter__(self) -> Iterator[Document]:
        """The documents not yet handed over, until the crawl ends.

        Unless `start` was called, the loop starts the crawl, and stops it when it breaks off.
        """
        loop = self._begin_loop()
        try:
            session: Session | None = self._session_for_loop()
            while session:
                while page := self._reader.next_page(session):
                    yield page.load()
                session = self._session if self._goes_on(session) else None
        finally:
            self._end_loop(loop)

    async def __aiter__(self) -> AsyncIterator[Document]:
        loop = self._begin_loop()
        try:
            session: Session | None = await asyncio.to_thread(self._session_for_loop)
            while session:
                # The thread only waits, so no document is lost if this task is cancelled.
                if not await asyncio.to_thread(self._reader.await_page, session, 0.2):
                    continue
                if page := self._reader.next_page(session):
                    yield page.load()
                else:
                    session = self._session if await asyncio.to_thread(self._goes_on, session) else None
        finally:
            await asyncio.to_thread(self._end_loop, loop)

    def _begin_loop(self) -> object:
        if self._plan.on_document is not None:
            raise BadInput("This Crawler gives its documents to on_document. Use that or a loop, not both.")
        with self._changed:
            self._loop, self._reader.sets_pace = object(), True
            return self._loop

    def _session_for_loop(self) -> Session:
        return self._session if self._session and self._was_started else self._start()

    def _end_loop(self, loop: object) -> None:
        with self._changed:
            # Python may close a loop that broke off only after the next has begun.
            if loop is not self._loop:
                return
            self._reader.let_go(session := self._session)
            if session is None or self._was_started:
                return
            session.stop()
        if not session.is_own_thread:
            session.join()

    def _goes_on(self, session: Session) -> bool:
        """At the end of a session's documents: whether another has taken its place."""
        session.join()
        self._raise_error(session)
        return self._session is not session or self._resume_for_added(session)

    def _resume_for_added(self, session: Session) -> bool:
        """The caller cannot know whether the crawl finished just before `add`, so that must not matter."""
        if resumes := session.finished and session.added and not session.stopping:
            self._start()
        return resumes

    @staticmethod
    def _refuse_inside(session: Session, method: str) -> None:
        if session.is_own_thread:
            raise BadInput(
                f"{method}() would wait for the callback that calls it. Call stop() there instead."
            )

    @staticmethod
    def _raise_error(session: Session) -> None:
        error, session.error = session.error, None
        if error is not None:
            raise error
