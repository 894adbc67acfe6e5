"""A name server on loopback."""

import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _reply(query: bytes, address_of: Callable[[str], str | None], asked: list[str]) -> bytes:
    """RFC 1035 4.1. Only A records are held."""
    labels, at = [], 12
    while size := query[at]:
        labels.append(query[at + 1 : at + 1 + size].decode())
        at += size + 1
    name, wants_a = ".".join(labels).lower(), query[at + 1 : at + 3] == b"\0\1"
    address, answer = address_of(name), b""
    if wants_a:
        asked.append(name)
    if wants_a and address:
        answer = struct.pack("!HHHIH", 0xC00C, 1, 1, 300, 4) + socket.inet_aton(address)
    head = struct.pack("!HHHHH", 0x8180 if address else 0x8183, 1, bool(answer), 0, 0)
    return query[:2] + head + query[12 : at + 5] + answer


@contextmanager
def name_server(address_of: Callable[[str], str | None]) -> Iterator[tuple[str, list[str]]]:
    """Gives the value for EGOR_NAMESERVERS, and the names that it has been asked for."""
    asked: list[str] = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            query, sock = self.request
            sock.sendto(_reply(query, address_of, asked), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02], daemon=True)
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", asked
        finally:
            server.shutdown()
            thread.join()
