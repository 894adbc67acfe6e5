"""The public `Crawler`."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from scrapy import Spider

from egor_scrapy.analysis.document import Document
from egor_scrapy.api.arguments import StrPath, read_arguments
from egor_scrapy.api.folder import CrawlerFolder
from egor_scrapy.api.threads import BackgroundCrawl, DocumentConsumer
from egor_scrapy.api.unread import UnreadPages
from egor_scrapy.errors import BadInput


class _AsyncLoop(AsyncIterator[Document]):
    """Ends as soon as a `break` drops it. Python closes an async generator only at some later `await`."""

    def __init__(self, documents: AsyncGenerator[Document], end: Callable[[], None]) -> None:
        self._documents = documents
        weakref.finalize(self, end)

    async def __anext__(self) -> Document:
        return await anext(self._documents)

    async def aclose(self) -> None:
        await self._documents.aclose()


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
        self._arguments = read_arguments(
            seeds,
            job=job,
            spider=spider,
            settings=settings or {},
            arguments=arguments,
            on_document=on_document,
        )
        self._folder = CrawlerFolder(self._arguments.job, renders=self._arguments.renders)
        self._changed = threading.Condition()
        self._unread = UnreadPages()
        self._consumer = DocumentConsumer(self._changed, self._unread)
        self._crawl: BackgroundCrawl | None = None
        self._was_started = False  # by the caller, and not by a loop
        self._loop: object = None  # stands for the latest loop over the documents

    def __repr__(self) -> str:
        return f"<Crawler {self.job} ({'running' if self.running else 'not running'})>"

    @property
    def job(self) -> Path:
        """The job's folder, for `Job` and for the commands."""
        return self._arguments.job

    @property
    def running(self) -> bool:
        return self._crawl is not None and self._crawl.running

    def start(self) -> Self:
        """Begin, or go on where the job left off. Returns once the job is open, or raises why it is not."""
        self._was_started = True
        self._start()
        return self

    def _start(self) -> BackgroundCrawl:
        while True:
            with self._changed:
                crawl = self._crawl
                if crawl is None or not crawl.running:
                    self._folder.forget()
                    crawl = self._crawl = BackgroundCrawl(self._changed, self._unread, self._consumer)
                    crawl.start(self._arguments)
                    break
                if crawl.crawling and not crawl.stopping:
                    break
            self._refuse_inside(crawl, "start")
            crawl.join()
        try:
            if not crawl.is_own_thread and not crawl.await_opening():
                crawl.join()
                self._raise_error(crawl)
        except KeyboardInterrupt:
            crawl.stop()
            raise
        return crawl

    def stop(self) -> None:
        """Stop, and release the job. In a callback or a spider it returns before that is done."""
        if crawl := self._crawl:
            crawl.stop()
            if not crawl.is_own_thread:
                crawl.join()
                self._folder.forget()

    def wait(self, timeout: float | None = None) -> bool:
        """Returns whether the crawl has ended. Raises what ended it, if that was an error, once."""
        if (crawl := self._crawl) is None:
            return True
        self._refuse_inside(crawl, "wait")
        if self._arguments.on_document is None and self._consumer.thread == threading.get_ident():
            self._consumer.detach(crawl)  # or the crawl would wait for this thread's loop in turn
        if not crawl.join(timeout):
            return False
        self._raise_error(crawl)
        return not self._resume_for_added(crawl) or self.wait(timeout)

    def reset(self) -> None:
        """Stop, and delete the job with all that was added to it. Other files in its folder stay."""
        if self._crawl:
            self._refuse_inside(self._crawl, "reset")
        while True:
            self.stop()
            with self._changed:
                if not self.running:
                    self._folder.remove()
                    self._crawl, self._was_started = None, False
                    self._unread.clear()
                    return

    def add(self, *urls: str) -> None:
        """Add seeds, for good. A running crawl takes them within a second; else the next one does."""
        self._folder.add(urls)
        with self._changed:
            if self._crawl:
                self._crawl.note_added()

    def is_visited(self, url: str) -> bool:
        """Whether the URL is fetched, in this run or another. A 404 counts, and a failure does not."""
        if (crawl := self._crawl) and (known := crawl.known):
            return self._folder.is_fetched(url, known)
        with self._changed:  # keeps out a reset
            return self._folder.is_fetched(url, None)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        if kind is None and self._crawl:
            self._raise_error(self._crawl)

    def __iter__(self) -> Iterator[Document]:
        """The documents not yet handed over, until the crawl ends.

        Unless `start` was called, the loop starts the crawl, and stops it when it breaks off.
        """
        loop = self._begin_loop()
        try:
            crawl: BackgroundCrawl | None = self._crawl_for_loop()
            while crawl:
                while page := self._consumer.next_page(crawl):
                    yield page.load()
                crawl = self._crawl if self._goes_on(crawl) else None
        finally:
            self._end_loop(loop)

    async def __aenter__(self) -> Self:
        starting = asyncio.ensure_future(asyncio.to_thread(self.start))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:  # the thread goes on, and `__aexit__` will not be called
            await asyncio.gather(starting, return_exceptions=True)
            await asyncio.to_thread(self.stop)
            raise

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await asyncio.to_thread(self.__exit__, kind)

    def __aiter__(self) -> AsyncIterator[Document]:
        loop = self._begin_loop()
        return _AsyncLoop(self._documents(loop), partial(self._end_loop, loop))

    async def _documents(self, loop: object) -> AsyncGenerator[Document]:
        try:
            crawl: BackgroundCrawl | None = await asyncio.to_thread(self._crawl_for_loop)
            while crawl:
                # The thread only waits, so no document is lost if this task is cancelled.
                if not await asyncio.to_thread(self._consumer.await_page, crawl, 0.2):
                    continue
                if page := self._consumer.next_page(crawl):
                    yield page.load()
                else:
                    crawl = self._crawl if await asyncio.to_thread(self._goes_on, crawl) else None
        finally:
            await asyncio.to_thread(self._end_loop, loop)

    def _begin_loop(self) -> object:
        if self._arguments.on_document is not None:
            raise BadInput("This Crawler gives its documents to on_document. Use that or a loop, not both.")
        with self._changed:
            self._loop = object()
            self._consumer.attach()
            return self._loop

    def _crawl_for_loop(self) -> BackgroundCrawl:
        return self._crawl if self._crawl and self._was_started else self._start()

    def _end_loop(self, loop: object) -> None:
        with self._changed:
            # Python may close a loop that broke off only after the next has begun.
            if loop is not self._loop:
                return
            self._consumer.detach(crawl := self._crawl)
            if crawl is None or self._was_started:
                return
            crawl.stop()
        if not crawl.is_own_thread:
            crawl.join()

    def _goes_on(self, crawl: BackgroundCrawl) -> bool:
        """At the end of a crawl's documents: whether another has taken its place."""
        crawl.join()
        self._raise_error(crawl)
        return self._crawl is not crawl or self._resume_for_added(crawl)

    def _resume_for_added(self, crawl: BackgroundCrawl) -> bool:
        """The caller cannot know whether the crawl finished just before `add`, so that must not matter."""
        if resumes := crawl.finished and crawl.added and not crawl.stopping:
            self._start()
        return resumes

    @staticmethod
    def _refuse_inside(crawl: BackgroundCrawl, method: str) -> None:
        if crawl.is_own_thread:
            raise BadInput(
                f"{method}() would wait for the callback that calls it. Call stop() there instead."
            )

    @staticmethod
    def _raise_error(crawl: BackgroundCrawl) -> None:
        if (error := crawl.take_error()) is not None:
            raise error
