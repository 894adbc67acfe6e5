"""Draws docs/crawl.svg: the terminal during a real crawl of six sites on loopback.

python -m benchmarks.picture
"""

import io
import os
import random
import re
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from benchmarks.terminal import Terminal

ROOT = Path(__file__).resolve().parent.parent
_COLUMNS, _SECONDS = 92, 40
_CELL = 12.2  # a character's width in Rich's SVG
_INDENTED = r' x="([\d.]+)"( y="[\d.]+" )textLength="([\d.]+)"[^>]*>((?:&#160;)+)(?![&<])'
_PAGES = (260, 150, 45, 90, 120, 70)
_SLOW, _BUSY, _FAILING = 2, 3, 4  # the sites with a Crawl-delay, a Retry-After and errors


class _Site(BaseHTTPRequestHandler):
    began = time.monotonic()

    def do_GET(self) -> None:
        site = int(self.connection.getsockname()[0].rpartition(".")[2]) - 1
        late, rng = time.monotonic() - self.began > _SECONDS - 12, random.Random(f"{site}{self.path}")
        status, number = 200, int(self.path.rpartition("/")[2] or 0) if self.path != "/robots.txt" else 0
        if self.path == "/robots.txt":
            body = "User-agent: *\nDisallow: /private/\n" + "Crawl-delay: 5\n" * (site == _SLOW)
        else:
            links = [f"/page/{n}" for n in range(9 * number + 1, min(9 * number + 10, _PAGES[site]))]
            links += [f"/private/{number % 4}", f"https://example.net/{number % 23}"]
            body = "".join(f'<a href="{link}">link</a>' for link in links) + rng.randbytes(12_000).hex()
            status = 404 if number > 9 and rng.random() < 0.04 else 200
            status = {_BUSY: 429, _FAILING: 500}.get(site, status) if late else status
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "60")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def _crawl(words: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        seeds = []
        for number in range(len(_PAGES)):
            server = stack.enter_context(ThreadingHTTPServer((f"127.0.1.{number + 1}", 0), _Site))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            seeds.append(f"http://127.0.1.{number + 1}:{server.server_port}/\n")
        Path(folder, "seeds.txt").write_text("".join(seeds))
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        command = [sys.executable, "-m", "egor_scrapy", *words]
        with Terminal(command, Path(folder), env | {"PYTHONPATH": str(ROOT)}, _COLUMNS) as terminal:
            while terminal.read() and time.monotonic() - _Site.began < _SECONDS:
                pass
            return terminal.screen(colours=True)


def _unindented(found: re.Match[str]) -> str:
    """Some viewers drop the spaces that a piece of text begins with."""
    shift = _CELL * found[4].count("&")
    return f' x="{float(found[1]) + shift:g}"{found[2]}textLength="{float(found[3]) - shift:g}">'


def main() -> None:
    words = ["crawl", "seeds.txt", "--job", "crawls/news", "--contact", "you@example.org"]
    console = Console(file=io.StringIO(), record=True, width=_COLUMNS)
    console.print(Text.assemble(("$ ", "green"), (" ".join(["egor", *words]), "bold")))
    console.print(Text.from_ansi(_crawl(words)))
    svg = console.export_svg(title="egor", theme=MONOKAI, unique_id="egor")
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # Rich would load its font from the web
    svg = re.sub(_INDENTED, _unindented, svg)
    svg = svg.replace("Fira Code, monospace", "Menlo, Consolas, DejaVu Sans Mono, monospace")
    (ROOT / "docs" / "crawl.svg").write_text(re.sub(r"\s*<!--.*?-->", "", svg), encoding="utf-8")


if __name__ == "__main__":
    main()
