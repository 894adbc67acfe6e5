"""Renders replies, each in a context of its own, so that no page sees what another has left."""

import asyncio
import time
from functools import partial
from typing import Self

from egor_scrapy.web.browser.messages import Answer, Ask, Rendered, RenderFailed, RenderLimits
from egor_scrapy.web.browser.process import BrowserProcess
from egor_scrapy.web.browser.tab import HEIGHT, WIDTH, Tab


class Browser:
    """Its process starts with the first page, and again if it has ended."""

    def __init__(self, program: str, limits: RenderLimits) -> None:
        self._program, self._limits = program, limits
        self._process: BrowserProcess | None = None
        self._starting = asyncio.Lock()
        self._places = asyncio.Semaphore(limits.pages)
        self._open = 0
        self._watch: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def render(
        self,
        url: str,
        page: Answer,
        ask: Ask,
        *,
        date: float | None = None,
        media: bool = False,
        screenshot: float = 0.0,
    ) -> Rendered:
        """Open `page` as the reply for `url`, which may have a fragment, and `ask` for everything else.

        `date` is that of the page's record: the page's clock and its random numbers start from it.
        Images, fonts and media are asked for only with `media`. `screenshot` is a scale, such as 0.25.

        Raises RenderFailed, whatever `ask` raises, and EgorError if the browser does not start.
        """
        async with self._places:
            render = partial(self._render, url, page, ask, date or time.time(), media, screenshot)
            try:
                return await render(process := await self._running())
            except RenderFailed:
                if not process.devtools.closed:
                    raise
            return await render(await self._running())  # it may have ended through no fault of this page

    async def _render(
        self,
        url: str,
        page: Answer,
        ask: Ask,
        date: float,
        media: bool,
        screenshot: float,
        process: BrowserProcess,
    ) -> Rendered:
        call = process.call
        context = await call("Target.createBrowserContext")
        self._open += 1
        self._watch = self._watch or asyncio.create_task(process.enforce_limits())
        try:
            process.devtools.send("Browser.setDownloadBehavior", behavior="deny", **context)
            target = await call(
                "Target.createTarget", url="about:blank", width=WIDTH, height=HEIGHT, **context
            )
            session = (await call("Target.attachToTarget", flatten=True, **target))["sessionId"]
            tab = Tab(process, target["targetId"], session, self._limits, page, ask, media=media)
            return await tab.render(url, date, screenshot)
        finally:
            process.devtools.send("Target.disposeBrowserContext", **context)
            self._open -= 1
            if not self._open:
                self._stop_watching()

    async def _running(self) -> BrowserProcess:
        async with self._starting:
            if self._process is None or self._process.devtools.closed:
                self.close()
                process = BrowserProcess(self._program, self._limits)
                await process.start()
                self._process = process
            return self._process

    def _stop_watching(self) -> None:
        if self._watch is not None:
            self._watch.cancel()
        self._watch = None

    def close(self) -> None:
        self._stop_watching()
        if self._process is not None:
            self._process.stop()
        self._process = None
