"""A small site on loopback, with the faults of a real one, for `egor demo` to crawl."""

import re
import socket
import threading
from contextlib import suppress
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from egor_scrapy.errors import BadInput

# path: (title, text). [words](href) is a link.
_PAGES = {
    "/": (
        "Saltmarsh Bird Observatory",
        "We have counted the birds of the estuary since 1962. See [what is here now](/news/), "
        "[plan a visit](/visit/), open the [calendar](/calendar/2025-01-01) "
        "or watch the [live camera](/camera). "
        "Wardens sign in to the [staff rota](/staff/rota).",
    ),
    "/birds/": (
        "Birds of the estuary",
        "Some 240 species have been recorded. Start with the [waders](waders/) on the mud, "
        "the [wildfowl](wildfowl/) on the lagoon and the [hunters](hunters/) over the reeds.",
    ),
    "/birds/waders/": (
        "Waders",
        "The rising tide pushes [curlews](curlew), [avocets](avocet) and [knots](knot) up to the sea wall. "
        "Our page on the [ruff](ruff) is still being written.",
    ),
    "/birds/waders/curlew": (
        "Curlew",
        "Europe's largest wader probes for ragworms with a long, curved bill. "
        "Its bubbling call carries far; [ringing](/research/ringing) shows that ours breed in Finland.",
    ),
    "/birds/waders/avocet": (
        "Avocet",
        "Black and white, it sweeps an upturned bill through shallow water. "
        "Here is [a photograph](/images/avocet.gif) from the [north hide](/visit/hides#north).",
    ),
    "/birds/waders/knot": (
        "Knot",
        "Dumpy and grey in winter, knots wheel in flocks of thousands when a "
        "[peregrine](../hunters/peregrine) passes. Spring [tides](/visit/tides) give the best show.",
    ),
    "/birds/wildfowl/": (
        "Wildfowl",
        "From October the lagoon fills with [brent geese](brent-goose) and [wigeon](wigeon).",
    ),
    "/birds/wildfowl/brent-goose": (
        "Brent goose",
        "A small, dark goose from Siberia that grazes on eelgrass. Families stay together all winter, "
        "so the [monthly count](/research/counts) tells how well they bred.",
    ),
    "/birds/wildfowl/wigeon": (
        "Wigeon",
        "The drake has a chestnut head and a whistle. Flocks crop the wet pasture, never far from water.",
    ),
    "/birds/hunters/": (
        "Birds of prey",
        "A [marsh harrier](marsh-harrier) is in view on most days, and a [peregrine](peregrine) on many.",
    ),
    "/birds/hunters/marsh-harrier": (
        "Marsh harrier",
        "It quarters the reed bed on raised wings. In May the male passes food to his mate in mid-air.",
    ),
    "/birds/hunters/peregrine": (
        "Peregrine",
        "One roosts on the old lighthouse and stoops on the [waders](/birds/waders) at high water.",
    ),
    "/visit/": (
        "Plan a visit",
        "The reserve is open from dawn to dusk, and entry is free. Read about [getting here](travel), "
        "the [hides](hides) and the [tides](tides), or fetch the [trail map](/files/trail-map.pdf).",
    ),
    "/visit/travel": (
        "Getting here",
        "Bus 14 stops at the end of Sluice Lane. There are racks for bicycles, and room for twenty cars.",
    ),
    "/visit/hides": (
        "The hides",
        "The north hide faces the lagoon and has a ramp. The tower hide, up 32 steps, overlooks the reeds.",
    ),
    "/visit/tides": (
        "Tides",
        "Come two hours before high water, and keep off the causeway once the marker posts are wet. "
        "There is a [version to print](tides-print).",
    ),
    "/visit/tides-print": (
        "Tides, to print",
        "High water is about fifty minutes later each day. Keep this beside the [safety notes](safety).",
    ),
    "/visit/safety": (
        "Staying safe",
        "The mud is soft and the flood is faster than you can walk. In fog, follow the sea wall home.",
    ),
    "/news/": (
        "News",
        "[A spoonbill stays the winter](spoonbill). [The sea wall is mended](sea-wall). "
        "[Terns return to the raft](terns?utm_source=front-page). Older posts were on [the blog](/blog).",
    ),
    "/news/spoonbill": (
        "A spoonbill stays the winter",
        "A young bird with Dutch colour rings has fed in the main creek since November, a first for us.",
    ),
    "/news/sea-wall": (
        "The sea wall is mended",
        "Forty volunteers closed the breach left by the [January storm](storm). The path is open again.",
    ),
    "/news/terns": (
        "Terns return to the raft",
        "Eighteen pairs have laid on the new shingle, safe from foxes. The first chicks are due in June.",
    ),
    "/research/": (
        "Research",
        "Our [counts](counts) and [ringing](ringing) feed national surveys. "
        "The [raw records](/staff/records) are for wardens only.",
    ),
    "/research/counts": (
        "Monthly counts",
        "On one Sunday a month, six teams count every bird at the roosts. The winter peak is near 31,000.",
    ),
    "/research/ringing": (
        "Ringing",
        "A numbered ring turns a bird into a life story. Our oldest, an oystercatcher, reached 36 years.",
    ),
    "/about": (
        "About us",
        "We are a charity with two wardens and many friends. [Join us](/join), "
        "or [write to the warden](mailto:warden@example.org).",
    ),
    "/about/membership": (
        "Membership",
        "Members get the annual report, a key to the tower hide and a bunk at half price.",
    ),
    "/staff/rota": ("Staff rota", "A crawler that obeys robots.txt never sees who opens the gate."),
    "/staff/records": ("Raw records", "A crawler that obeys robots.txt never sees the nest sites."),
}
_REDIRECTS = {
    "/blog": (301, "/news/"),
    "/birds/waders": (301, "/birds/waders/"),
    "/join": (302, "/membership"),
    "/membership": (301, "/about/membership"),
}
_FILES = {
    "/robots.txt": ("text/plain", b"User-agent: *\nDisallow: /staff/\n"),
    "/images/avocet.gif": (
        "image/gif",
        b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;",
    ),
}
_META = {
    "/visit/tides-print": {"robots": "noindex"},
    "/research/counts": {"robots": "noai"},
    "/research/ringing": {"tdm-reservation": "1"},
    "/news/sea-wall": {"author": "The wardens", "article:published_time": "2025-02-17"},
}
_NEVER_ANSWERS = "/camera"
_NOT_FOUND = ("Page not found", "It may have flown.")
_MENU = "[Home](/) [Birds](/birds/) [Visit](/visit/) [News](/news/) [Research](/research/) [About](/about)"
_HTML = "text/html; charset=utf-8"


class DemoSite:
    """Serves the site from a thread while the `with` block runs. `url` is its home page."""

    def __init__(self, port: int = 0) -> None:
        self._port = port
        self.url = ""

    def __enter__(self) -> Self:
        try:
            self._server = _Server(self._port)
        except (OSError, OverflowError) as error:
            raise BadInput(f"The demo site cannot use port {self._port}: {error}. Choose another.") from error
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(ThreadingTCPServer):
    """Not http.server's own, which looks up the machine's name and can stall on that."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        self.stopping = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # a crawler may hang up at any moment
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == _NEVER_ANSWERS:
            self.server.stopping.wait(120)
            self.close_connection = True
        elif path in _REDIRECTS:
            status, location = _REDIRECTS[path]
            self._send(status, _HTML, b"", location)
        elif path in _FILES:
            self._send(200, *_FILES[path])
        else:
            page = _PAGES.get(path) or _calendar(path)
            self._send(200 if page else 404, _HTML, _render(*page or _NOT_FOUND, _META.get(path, {})))

    do_HEAD = do_GET

    def _send(self, status: int, content_type: str, body: bytes, location: str | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _calendar(path: str) -> tuple[str, str] | None:
    """A trap: each day is empty, and links to later ones."""
    try:
        day = date.fromisoformat(path.removeprefix("/calendar/"))
        week, year = day + timedelta(days=7), day + timedelta(days=365)
    except (ValueError, OverflowError):
        return None
    return f"Walks on {day}", f"None is planned. Try [a week later]({week}) or [a year later]({year})."


def _render(title: str, text: str, meta: dict[str, str]) -> bytes:
    head = "".join(f'<meta name="{name}" content="{content}">' for name, content in meta.items())
    page = (
        f'<!DOCTYPE html>\n<html lang="en">\n<head><title>{title}</title>{head}</head>\n<body>\n'
        f"<nav>{_MENU}</nav>\n<main>\n<h1>{title}</h1>\n<p>{text}</p>\n</main>\n</body>\n</html>\n"
    )
    return re.sub(r"\[(.+?)\]\((.+?)\)", r'<a href="\2">\1</a>', page).encode()
