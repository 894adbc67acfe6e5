"""What rendering costs: CPU for a light page, the browser's memory, and the share of a plain site."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.egor import crawl, scratch, started
from benchmarks.pages import Pages, page_of
from benchmarks.web import address_of

_APP_PAGES, _WARM_UP, _PLAIN_PAGES = 48, 8, 1000
_SHELL = (
    b'<!doctype html><title>App</title><div id="root"></div><script type="module" src="/app.js"></script>'
)
_APP = b"""const {text, links} = await (await fetch('/api' + location.pathname)).json();
root.innerHTML = `<main><p>${text}</p>` + links.map(n => `<a href="/route/${n}">more</a>`).join('')"""
# It tells the server that the page was rendered, and adds nothing to the page.
_COUNTER = b"<script>fetch('/r' + 'an' + location.pathname)</script>"

Site = Callable[[str], tuple[str, bytes] | None]


@contextmanager
def _serving(site: Site) -> Iterator[tuple[str, list[str]]]:
    """Gives the home page's URL, and the paths that have been asked for."""
    paths: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            paths.append(self.path)
            media, body = (found := site(self.path)) or ("text/plain", b"")
            self.send_response(200 if found else 404)
            self.send_header("Content-Type", media)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((address_of(0), 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{address_of(0)}:{server.server_port}/", paths
        finally:
            server.shutdown()


def _descendants(pid: int) -> list[int]:
    found: list[int] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *_descendants(child)]
    return found


def _cpu_seconds(pid: int) -> float:
    """Of a process and all below it, ended or not."""
    ticks = 0
    for each in (pid, *_descendants(pid)):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _browser_mb(pid: int) -> float:
    """By proportional set size, which counts once what the browser's processes share."""
    kb = 0
    for each in _descendants(pid):
        with suppress(OSError, IndexError):
            kb += int(Path(f"/proc/{each}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return kb * 1024 / 1e6


def _app(path: str) -> tuple[str, bytes] | None:
    if path.startswith("/api/"):
        links = list(range(1, _APP_PAGES)) if path == "/api/" else []
        return "application/json", json.dumps({"text": f"Words of {path}. " * 60, "links": links}).encode()
    if path == "/app.js":
        return "text/javascript", _APP
    return ("text/html", _SHELL) if path == "/" or path.startswith("/route/") else None


def _light_pages() -> None:
    """CPU is counted between two moments at which as many pages are open, so start-up is left out."""
    marks: list[tuple[int, float]] = []
    peak = 0.0
    with (
        scratch() as job,
        _serving(_app) as (home, paths),
        started(crawl(home, "--job", job, "--render", "always"), one_core=False) as process,
    ):
        while process.poll() is None:
            if _WARM_UP <= (pages := sum(path.startswith("/api/") for path in paths)) < _APP_PAGES:
                marks.append((pages, _cpu_seconds(process.pid)))
                peak = max(peak, _browser_mb(process.pid))
            time.sleep(0.2)
    (first, before), (last, after) = marks[0], marks[-1]
    print(f"A light page: {(after - before) / (last - first):.2f} s of CPU, in Egor and the browser together")
    print(f"The browser, with four pages open: {peak:.0f} MB at most")


def _plain_site(mode: str) -> None:
    content, children = Pages(kind="small", pages=_PLAIN_PAGES, origins=[""]), 0

    def site(path: str) -> tuple[str, bytes] | None:
        page = page_of(path)
        return None if page is None else ("text/html", content.body(0, page) + _COUNTER)

    with (
        scratch() as job,
        _serving(site) as (home, paths),
        started(crawl(home, "--job", job, "--render", mode), one_core=False) as process,
    ):
        while process.poll() is None:
            children = max(children, len(_descendants(process.pid)))
            time.sleep(0.2)
    pages = [path for path in paths if page_of(path) is not None]
    rendered = {path.removeprefix("/ran") for path in paths if path.startswith("/ran/")}
    later = pages[len(pages) // 2 :]
    share = len(rendered.intersection(later)) / len(later)
    print(
        f"A plain site with scripts, --render {mode}: {len(rendered)} of {len(pages):,} pages rendered, "
        f"{share:.1%} of the second half; {children} other processes"
    )


def main() -> None:
    _light_pages()
    for mode in ("auto", "off"):
        _plain_site(mode)
