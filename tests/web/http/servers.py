"""Servers on loopback that do exactly what a test scripts, each connection in a thread."""

import select
import socket
import threading
from contextlib import suppress

from egor_scrapy.web.http.messages import DownloadFailed, Query

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"


class Peer:
    """The server's end of one connection."""

    def __init__(self, sock, server):
        self.sock, self.server = sock, server

    def request(self):
        """The next request, or b"" once the client has gone."""
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (byte := self.sock.recv(1)):
                return b""
            head += byte
        length = int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0] or 0)
        request = head + (self.sock.recv(length) if length else b"")
        self.server.requests.append(request)
        return request

    def send(self, data):
        self.sock.sendall(data)

    def wait_for_close(self):
        while self.sock.recv(65536):
            pass


class Server:
    def __init__(self, script, *, address="127.0.0.1", port=0, tls=None):
        self.script, self.tls = script, tls
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.listener = socket.create_server((address, port), family=family)
        self.address, self.port = self.listener.getsockname()[:2]
        self.requests, self.clients, self.threads = [], [], []
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.stopping = False
        self.acceptor.start()

    def query(self, path="/", *, host="site.test", scheme=None, **options):
        url = f"{scheme or ('https' if self.tls else 'http')}://{host}:{self.port}{path}"
        return Query(
            url, **{"headers": [], "addresses": [self.address], "timeout": 20, "max_size": 0, **options}
        )

    def accept(self):
        while True:
            sock, client = self.listener.accept()
            if self.stopping:
                sock.close()
                return
            self.clients.append(client[0])
            thread = threading.Thread(target=self.serve, args=(sock,), daemon=True)
            self.threads.append(thread)  # first, or a test may have its reply before the thread is listed
            thread.start()

    def serve(self, sock):
        # Closing a wrapped socket sends no close_notify, like many real servers.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), sock, self.tls.wrap_socket(sock, server_side=True) if self.tls else sock as s:
            self.script(Peer(s, self))

    def stop(self):
        self.stopping = True
        socket.create_connection((self.address, self.port)).close()
        self.acceptor.join()
        self.listener.close()
        for thread in self.threads:
            thread.join(10)
            assert not thread.is_alive(), "the client left a connection open"


def always(reply=HELLO):
    def script(peer):
        while peer.request():
            peer.send(reply)

    return script


def once(reply):
    def script(peer):
        peer.request()
        peer.send(reply)

    return script


def stalls_after(reply=b""):
    def script(peer):
        peer.request()
        peer.send(reply)
        peer.wait_for_close()

    return script


def proxy_to(upstream, credentials=None):
    """A proxy that passes everything to the one server."""

    def script(peer):
        request = peer.request()
        if credentials and credentials not in request:
            peer.send(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection((upstream.address, upstream.port)) as far:
            if request.startswith(b"CONNECT"):
                peer.send(b"HTTP/1.0 200 Connection established\r\n\r\n")
            else:
                far.sendall(request)
            while True:
                for sock in select.select([peer.sock, far], [], [])[0]:
                    if not (data := sock.recv(65536)):
                        return
                    (far if sock is peer.sock else peer.sock).sendall(data)

    return script


async def outcome(client, query):
    """The reply, or the failure."""
    try:
        return await client.fetch(query)
    except DownloadFailed as failure:
        return failure
