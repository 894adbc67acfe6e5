"""Messages over a local socket, each after its length as a u32."""

import asyncio
import socket
from collections.abc import Callable

_LENGTH = 4


def read_message(end: socket.socket) -> bytes:
    """Blocks, and reads no further than the message, so a Pipe can take the socket over."""
    return end.recv(int.from_bytes(end.recv(_LENGTH, socket.MSG_WAITALL)), socket.MSG_WAITALL)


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
            self.transport.writelines([len(message).to_bytes(_LENGTH), message])

    def data_received(self, data: bytes) -> None:
        buffer, at = self._buffer, 0
        buffer += data
        with memoryview(buffer) as view:
            while len(buffer) >= (end := at + _LENGTH + int.from_bytes(view[at : at + _LENGTH])):
                with view[at + _LENGTH : end] as message:
                    self._on_message(message)
                at = end
        del buffer[:at]

    def resume_writing(self) -> None:
        self._on_room()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()
        self._on_closed()
