"""One run of a Scrapy crawl that keeps to its own thread and leaves the rest of the process alone."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

import tldextract  # noqa: F401 - it adds warnings filters, which the package's top undoes for this import
import uvloop
from scrapy import Spider, signals
from scrapy.exceptions import DontCloseSpider
from scrapy.settings import Settings
from scrapy.utils.reactor import is_reactor_installed

from egor_scrapy.addon import Addon
from egor_scrapy.analysis.sites import SiteFiles
from egor_scrapy.analysis.stored import StoredPage, stored_page
from egor_scrapy.errors import EgorError
from egor_scrapy.job.protocol.carrier import FINISHED
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.run.run import Run
from egor_scrapy.run.signals import FAULT, JOB_OPENED, RUN_MADE
from egor_scrapy.scrapy_internals import LogPreservingCrawler, engine_is_running


class RunOwner(Protocol):
    """What a run asks of whoever started it. It asks from its own threads."""

    def opened(self, known: KnownList) -> None: ...

    def stored(self, page: StoredPage) -> None: ...

    def take_added(self) -> bool:
        """Whether URLs were put in the inbox since this was last asked."""

    @property
    def stopping(self) -> bool: ...

    @property
    def reading(self) -> bool:
        """Whether the caller is at work on documents, and so may yet add URLs."""

    @property
    def far_behind(self) -> bool: ...


def _settings(given: Mapping[str, Any]) -> Settings:
    settings = Settings(dict(given), "cmdline")
    settings["ADDONS"].update({Addon: 100})
    settings["EXTENSIONS"].update({"scrapy.extensions.logcount.LogCount": None})  # it adds a root handler
    # Scrapy insists that this says whether the process has a reactor. The crawl never uses one.
    settings.setdict({"TWISTED_REACTOR_ENABLED": is_reactor_installed(), "TWISTED_REACTOR": None}, "cmdline")
    return settings


class _PassPagesOn(Policy):
    """Gives the owner each page that is stored, on the planner's thread."""

    def __init__(self, job: JobWriter, owner: RunOwner) -> None:
        self._job, self._owner = job, owner
        self._sites = SiteFiles(job, live=True)

    def on_visit(self, serial: int, visit: Visit) -> None:
        self._sites.note(serial, visit)
        whole = visit.reason in (Reason.NONE, Reason.TRUNCATED)
        is_page = visit.kind is Kind.PAGE and visit.state is State.FETCHED and visit.is_page
        if is_page and whole and (page := stored_page(self._job, serial, visit, visit.depth)):
            self._owner.stored(self._sites.with_head(page)._replace(site=self._sites.wishes(page.url)))


class EmbeddedRun:
    def __init__(self, owner: RunOwner, spider: type[Spider], settings: Mapping[str, Any]) -> None:
        self.finished = False  # it ended as there was no more to fetch
        self._owner = owner
        self._crawler = LogPreservingCrawler(spider, _settings(settings))
        self._run: Run | None = None
        self._is_open = False
        self._fault: EgorError | None = None
        self._wake_loop: Callable[[], object] = lambda: None

    def notify(self) -> None:
        """Any thread calls this when one of the owner's answers has changed."""
        with suppress(RuntimeError):  # the loop is closed
            self._wake_loop()

    def run(self, arguments: Mapping[str, Any]) -> None:
        # With a factory, the runner sets no current loop, and off the main thread no signal handler.
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            runner.run(self._run_crawl(arguments))
        if self._fault:
            raise self._fault

    async def _run_crawl(self, arguments: Mapping[str, Any]) -> None:
        crawler, loop, changed = self._crawler, asyncio.get_running_loop(), asyncio.Event()
        self._wake_loop = lambda: loop.call_soon_threadsafe(changed.set)
        crawler.signals.connect(self._policy_for, JOB_OPENED)
        crawler.signals.connect(self._keep_run, RUN_MADE)
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._keep_fault, FAULT)
        following = asyncio.create_task(self._follow_owner(changed))
        try:
            await crawler.crawl_async(**arguments)
        except BaseException:
            # If another component failed to start, Scrapy never closes the scheduler, nor it the job.
            if self._run is not None:
                await self._run.carrier.close("shutdown")
            raise
        finally:
            following.cancel()

    def _keep_run(self, run: Run) -> None:
        self._run = run

    def _opened(self) -> None:
        assert self._run is not None
        assert self._run.planner is not None
        self._is_open = True
        self._owner.opened(self._run.planner.job.known)
        self.notify()

    async def _follow_owner(self, changed: asyncio.Event) -> None:
        while await changed.wait():
            changed.clear()
            if self._run is None or not self._is_open:
                continue
            run, engine = self._run, self._crawler.engine
            while not engine_is_running(self._crawler):
                await asyncio.sleep(0.005)
            if self._owner.stopping:
                run.fetcher.stop()
                await self._crawler.stop_async()
                return
            if self._owner.far_behind:
                engine.pause()
            else:
                engine.unpause()
            run.alarm.wake()

    def _policy_for(self, job: JobWriter) -> Policy:
        return _PassPagesOn(job, self._owner)

    def _idle(self) -> None:
        if self._run is None or self._run.carrier.ended != FINISHED:
            return
        reading = self._owner.reading  # asked first, as a reader may add a URL and then be done
        if self._owner.take_added():
            self._run.carrier.send([])  # the planner looks into the inbox before it says "finished" again
            raise DontCloseSpider
        if reading:
            raise DontCloseSpider

    def _closed(self, reason: str) -> None:
        self.finished = reason == FINISHED

    def _keep_fault(self, error: EgorError) -> None:
        self._fault = error
