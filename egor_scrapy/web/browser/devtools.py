"""A client of the DevTools protocol over a pipe: JSON messages, each ended by a zero byte."""

import asyncio
import json
from collections.abc import Callable
from itertools import count
from typing import Any

from egor_scrapy.web.browser.messages import RenderFailed

Fields = dict[str, Any]
Listener = Callable[[str, Fields], None]

BROWSER_ENDED = "the browser ended"


class DevTools(asyncio.Protocol):
    """A session is a tab's; the browser's own is ""."""

    def __init__(self) -> None:
        self.closed = False
        self._ids = count(1)
        self._calls: dict[int, asyncio.Future[Fields]] = {}
        self._listeners: dict[str, Listener] = {}
        self._unread: list[bytes] = []

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\0")
        for end in ends:
            text, self._unread = b"".join([*self._unread, end]), []
            self._take(json.loads(text.decode(errors="replace")))
        self._unread.append(rest)

    def _take(self, message: Fields) -> None:
        if "id" not in message:
            if listener := self._listeners.get(message.get("sessionId", "")):
                listener(message["method"], message.get("params", {}))
        elif (call := self._calls.get(message["id"])) and not call.done():
            if "error" in message:
                call.set_exception(RenderFailed(f"the browser said: {message['error'].get('message')}"))
            else:
                call.set_result(message["result"])

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        for call in self._calls.values():
            if not call.done():
                call.set_exception(RenderFailed(BROWSER_ENDED))
        for listener in [*self._listeners.values()]:
            listener("Inspector.detached", {})

    def listen(self, session: str, listener: Listener) -> None:
        self._listeners[session] = listener

    def forget(self, session: str) -> None:
        self._listeners.pop(session, None)

    def send(self, method: str, session: str = "", /, **params: Any) -> int:
        """Make a call whose result does not matter."""
        message = {"id": (number := next(self._ids)), "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if not self._transport.is_closing():
            self._transport.write(json.dumps(message).encode() + b"\0")
        return number

    async def call(self, method: str, session: str = "", /, **params: Any) -> Fields:
        """Raises RenderFailed. A call to a tab that has crashed never returns."""
        if self.closed:
            raise RenderFailed(BROWSER_ENDED)
        number = self.send(method, session, **params)
        self._calls[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._calls[number]
        finally:
            del self._calls[number]

    def close(self) -> None:
        self.closed = True
        self._transport.abort()
