"""A child's channel on the event loop. Messages are framed as by `children.send_message`."""

import asyncio
import socket
from collections.abc import Callable

from egor_scrapy.children import LENGTH_BYTES


class Pipe(asyncio.Protocol):
    def __init__(
        self,
        on_message: Callable[[memoryview], None],
        on_closed: Callable[[], None] = lambda: None,
        on_room: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_message, self._on_closed, self._on_room = on_message, on_closed, on_room
        self._buffer = bytearray()
        self.closed = asyncio.Event()

    async def open(self, end: socket.socket) -> None:
        self.transport, _ = await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=end)

    def send(self, message: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.writelines([len(message).to_bytes(LENGTH_BYTES), message])

    def data_received(self, data: bytes) -> None:
        buffer, at = self._buffer, 0
        buffer += data
        with memoryview(buffer) as view:
            while len(buffer) >= (end := at + LENGTH_BYTES + int.from_bytes(view[at : at + LENGTH_BYTES])):
                with view[at + LENGTH_BYTES : end] as message:
                    self._on_message(message)
                at = end
        del buffer[:at]

    def resume_writing(self) -> None:
        self._on_room()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()
        self._on_closed()
