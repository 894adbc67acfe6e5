"""One page in the browser, from its reply to its DOM."""

import asyncio
import json
import time
from base64 import b64decode
from contextlib import suppress
from functools import partial
from typing import Any

from egor_scrapy.web.browser import scripts
from egor_scrapy.web.browser.devtools import BROWSER_ENDED, Fields
from egor_scrapy.web.browser.interception import Interceptor
from egor_scrapy.web.browser.messages import Answer, Ask, Rendered, RenderFailed, RenderLimits
from egor_scrapy.web.browser.process import BrowserProcess

WIDTH, HEIGHT = 1280, 900
_FIRST_MS, _ROUND_MS = 5000, 500  # of virtual time, which stands still while a request is open
_QUIET_SECONDS = 0.1  # of real time, in which frames are drawn and workers run
_STALL_SECONDS = 2.0
_MOST_CHARACTERS = 2**25
_LEAST_REAL, _REAL_PER_CPU = 120, 8  # the limit in real time is a last resort, and must suit a busy machine


class Tab:
    def __init__(
        self,
        process: BrowserProcess,
        target: str,
        session: str,
        limits: RenderLimits,
        page: Answer,
        ask: Ask,
        *,
        media: bool,
    ) -> None:
        self._process, self._session, self._limits = process, session, limits
        self._requests = Interceptor(
            self._send, target, page, ask, media=media, most=limits.requests, on_fault=self._fail
        )
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._time_is_up = asyncio.Event()

    def _send(self, method: str, **params: Any) -> None:
        self._process.devtools.send(method, self._session, **params)

    def _fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_result(error)

    def _on_event(self, method: str, event: Fields) -> None:
        if method == "Fetch.requestPaused":
            self._requests.take(event)
        elif method == "Page.frameRequestedNavigation":
            self._requests.note_navigation(event)
        elif method == "Emulation.virtualTimeBudgetExpired":
            self._time_is_up.set()
        elif method == "Page.javascriptDialogOpening":
            self._send("Page.handleJavaScriptDialog", accept=event["type"] == "beforeunload")
        elif method == "Inspector.targetCrashed":
            self._fail(RenderFailed(self._process.why_crashed()))
        elif method == "Inspector.detached":
            self._fail(RenderFailed(BROWSER_ENDED))

    async def render(self, url: str, date: float, screenshot: float) -> Rendered:
        self._process.devtools.listen(self._session, self._on_event)
        work = asyncio.create_task(self._render(url, date, screenshot))
        either: list[asyncio.Future[Any]] = [work, self._failure]
        most = max(self._limits.seconds * _REAL_PER_CPU, _LEAST_REAL)
        deadline = time.monotonic() + most
        try:
            while (left := deadline + self._requests.waited() - time.monotonic()) > 0:
                await asyncio.wait(either, timeout=max(left, 0.1), return_when=asyncio.FIRST_COMPLETED)
                if self._failure.done():
                    raise self._failure.result()
                if work.done():
                    return work.result()
            raise RenderFailed(f"it did not answer in {most:g} s")
        finally:
            if not work.cancel() and not work.cancelled():
                work.exception()  # or asyncio would log it
            self._requests.close()
            self._process.devtools.forget(self._session)

    async def _call(self, method: str, **params: Any) -> Fields:
        return await self._process.devtools.call(method, self._session, **params)

    async def _evaluate(self, expression: str) -> Any:
        result = await self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in result:
            raise RenderFailed("its scripts left a DOM that cannot be read")
        return result["result"].get("value")

    async def _render(self, url: str, date: float, screenshot: float) -> Rendered:
        for domain in ("Inspector", "Page", "Performance", "Fetch"):
            self._send(f"{domain}.enable")
        self._send("Page.addScriptToEvaluateOnNewDocument", source=f"({scripts.PREPARE})({int(date)})")
        await self._call("Emulation.setVirtualTimePolicy", policy="pause", initialVirtualTime=date)
        if error := (await self._call("Page.navigate", url=url)).get("errorText"):
            raise RenderFailed(f"the browser would not open it ({error})")
        cut = await self._settle()
        if self._requests.over_limit:
            cut = f"it made over {self._limits.requests} requests"
        dom = await self._evaluate(f"({scripts.READ})({json.dumps(url)}, {_MOST_CHARACTERS})")
        if not isinstance(dom, str):
            raise RenderFailed(f"its DOM has over {_MOST_CHARACTERS:,} characters")
        picture = await self._screenshot(screenshot) if screenshot else b""
        return Rendered(
            dom.encode(errors="replace"), self._requests.redirect, cut, picture, await self._cookies(url)
        )

    async def _cookies(self, url: str) -> tuple[bytes, ...]:
        made = []
        for cookie in (await self._call("Network.getCookies", urls=[url]))["cookies"]:
            pair = f"{cookie['name']}={cookie['value']}"
            if pair.encode(errors="replace") not in self._requests.sent_cookies:
                domain = f"; Domain={cookie['domain']}" * cookie["domain"].startswith(".")
                made.append(f"{pair}; Path={cookie['path']}{domain}" + "; Secure" * cookie["secure"])
        return tuple(line.encode(errors="replace") for line in made)

    async def _settle(self) -> str:
        """Run and scroll the page until it stops changing. Returns which limit ended that first, if any."""
        await self._advance(_FIRST_MS)
        before = None
        for _ in range(self._limits.scrolls):
            moved, *size = await self._evaluate(scripts.SCROLL)
            state = (size, len(self._requests.urls))
            if self._requests.redirect or (state == before and not moved):
                return ""
            if await self._cpu_seconds() > self._limits.seconds * 0.6:  # while its DOM can still be had
                return f"it was still busy near the limit of {self._limits.seconds:g} s of CPU"
            before = state
            await asyncio.sleep(_QUIET_SECONDS)
            await self._advance(_ROUND_MS)
        return f"it was still changing after {self._limits.scrolls} scrolls"

    async def _cpu_seconds(self) -> float:
        metrics = (await self._call("Performance.getMetrics"))["metrics"]
        return next((float(each["value"]) for each in metrics if each["name"] == "ProcessTime"), 0.0)

    async def _advance(self, milliseconds: int) -> None:
        self._time_is_up.clear()
        grant = partial(
            self._call,
            "Emulation.setVirtualTimePolicy",
            maxVirtualTimeTaskStarvationCount=1000,  # or a chain of messages would hold time still
        )
        await grant(policy="pauseIfNetworkFetchesPending", budget=milliseconds)
        clock = None
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._time_is_up.wait(), _STALL_SECONDS)
            await self._requests.until_answered()
            if self._time_is_up.is_set():
                return
            # The browser may count a request as open that is not, such as one whose body nobody reads.
            before, clock = clock, (await self._evaluate("performance.now()"), self._requests.waited())
            if clock == before:
                await grant(policy="advance")

    async def _screenshot(self, scale: float) -> bytes:
        await self._evaluate(scripts.TO_TOP)
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": HEIGHT, "scale": scale}
        taking = asyncio.create_task(self._call("Page.captureScreenshot", format="jpeg", clip=clip))
        try:
            while not taking.done():  # it waits for a frame, and none is drawn while time stands still
                self._send("Emulation.setVirtualTimePolicy", policy="advance", budget=_ROUND_MS)
                await asyncio.wait([taking], timeout=_QUIET_SECONDS)
            return b64decode(taking.result()["data"])
        finally:
            taking.cancel()
