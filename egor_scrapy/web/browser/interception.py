"""Answers each request of one page: by itself, or by asking the caller."""

import asyncio
import time
from base64 import b64decode, b64encode
from collections.abc import Callable

from egor_scrapy.web.browser.devtools import Fields
from egor_scrapy.web.browser.messages import MEDIA_KINDS, Answer, Ask, PageRequest

# They never end, or only report on the visitor.
_NEVER = frozenset({"EventSource", "WebSocket", "Ping", "CSPViolationReport"})
# The body is unpacked, and a download would end the page.
_LEFT_OUT = frozenset({b"content-encoding", b"transfer-encoding", b"content-length", b"content-disposition"})


def _is_media(request: PageRequest) -> bool:
    is_icon = request.kind == "Other" and request.headers.get("accept", "").startswith("image/")
    return is_icon or request.kind in MEDIA_KINDS


def _preflight(request: PageRequest) -> Answer:
    """Allows the request to be made. Its own reply must still allow the page to read it."""
    allowed = {
        b"access-control-allow-origin": request.headers.get("origin", "*"),
        b"access-control-allow-methods": request.headers["access-control-request-method"],
        b"access-control-allow-headers": request.headers.get("access-control-request-headers", "*"),
        b"access-control-allow-credentials": "true",
    }
    return Answer(204, {name: [value.encode()] for name, value in allowed.items()}, b"")


def _shared(request: PageRequest, answer: Answer) -> Answer:
    """A stored script or font may have been fetched for another origin, or for none."""
    if request.kind not in ("Script", "Font") or not (origin := request.headers.get("origin")):
        return answer
    return answer._replace(headers=answer.headers | {b"access-control-allow-origin": [origin.encode()]})


def _request_of(event: Fields, main_frame: str) -> PageRequest:
    sent = event["request"]
    body = b"".join(b64decode(entry.get("bytes", "")) for entry in sent.get("postDataEntries", ()))
    headers = {name.lower(): value for name, value in sent["headers"].items()}
    in_frame = event.get("frameId") != main_frame
    return PageRequest(sent["url"], event["resourceType"], sent["method"], headers, body, in_frame)


class Interceptor:
    def __init__(
        self,
        send: Callable[..., object],
        frame: str,
        page: Answer,
        ask: Ask,
        *,
        media: bool,
        most: int,
        on_fault: Callable[[BaseException], None],
    ) -> None:
        """`send` calls the tab, and `frame` is its main frame. `on_fault` gets what `ask` raises."""
        self.redirect = ""
        self.over_limit = False
        self.urls: set[str] = set()
        self.sent_cookies: set[bytes] = set()  # each name=value that an answer has set
        self._send, self._frame, self._ask, self._on_fault = send, frame, ask, on_fault
        self._page: Answer | None = page
        self._page_url = self._refresh = ""
        self._media, self._left = media, most
        self._open: set[asyncio.Task[None]] = set()
        self._waited = self._waiting_since = 0.0

    def waited(self) -> float:
        """For how many seconds the page has been waiting for the caller."""
        return self._waited + (time.monotonic() - self._waiting_since if self._open else 0.0)

    async def until_answered(self) -> None:
        while self._open:
            await asyncio.wait(self._open)

    def take(self, event: Fields) -> None:
        request, key = _request_of(event, self._frame), event["requestId"]
        if request.kind == "Document" and not request.in_frame:
            self._navigate(key, request)
        elif request.method == "OPTIONS" and "access-control-request-method" in request.headers:
            self._answer(key, _preflight(request))
        elif (
            request.kind in _NEVER
            or request.headers.get("accept") == "text/event-stream"
            or (_is_media(request) and not self._media)
            or not request.url.startswith(("http://", "https://"))
        ):
            self._answer(key, None)
        elif not self._left:
            self.over_limit = True
            self._answer(key, None)
        else:
            self._left -= 1
            self.urls.add(request.url)
            if not self._open:
                self._waiting_since = time.monotonic()
            self._open.add(task := asyncio.create_task(self._pass_on(key, request)))
            task.add_done_callback(self._on_done)

    def note_navigation(self, event: Fields) -> None:
        """A refresh is in the markup, where its delay says whether it is a redirect."""
        if event["reason"] in ("metaTagRefresh", "httpHeaderRefresh"):
            self._refresh = event["url"].partition("#")[0]

    def _navigate(self, key: str, request: PageRequest) -> None:
        """The first navigation is ours. Any other is aborted, which leaves the page as it is."""
        page, self._page = self._page, None
        if page is not None:
            self._page_url = request.url
        elif request.method == "GET" and request.url not in (self._page_url, self._refresh):
            self.redirect = self.redirect or request.url
        self._answer(key, page)

    async def _pass_on(self, key: str, request: PageRequest) -> None:
        answer = await self._ask(request)
        self._answer(key, answer and _shared(request, answer))

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._open.discard(task)
        if not self._open:
            self._waited += time.monotonic() - self._waiting_since
        if not task.cancelled() and (error := task.exception()):
            self._on_fault(error)

    def _answer(self, key: str, answer: Answer | None) -> None:
        if answer is None:
            self._send("Fetch.failRequest", requestId=key, errorReason="Aborted")
            return
        self.sent_cookies.update(
            each.partition(b";")[0].strip() for each in answer.headers.get(b"set-cookie", ())
        )
        lines = (
            name + b": " + b" ".join(value.replace(b"\0", b"").splitlines())
            for name, values in answer.headers.items()
            if name not in _LEFT_OUT
            for value in values
            if name != b"set-cookie" or b"httponly" not in value.lower()  # the caller's jar has those
        )
        self._send(
            "Fetch.fulfillRequest",
            requestId=key,
            responseCode=answer.status,
            responsePhrase="-",  # without one, a status that the browser does not know is an error
            binaryResponseHeaders=b64encode(b"\0".join(lines) or b"x-empty: 1").decode(),
            body=b64encode(answer.body).decode(),
        )

    def close(self) -> None:
        for task in self._open:
            task.cancel()
