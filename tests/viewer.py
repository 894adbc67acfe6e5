"""ReplayWeb.page and the React app, from where .ci/install-viewer puts them."""

import json
import mimetypes
import os
import re
import time
from base64 import b64decode
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

import pytest

from tests.browser import Browser
from tests.commands import ROOT
from tests.namespace import loopback_only
from tests.server import Answer, Web

INSTALLED = ROOT / ".venv" / "viewer"
BOATS = {1: "Anna", 2: "Bertha", 3: "Clara"}
_PICTURE = '<svg xmlns="http://www.w3.org/2000/svg"><path d="M0 40h240l-50 70H50z" fill="#c33"/></svg>'
# The innermost document that the viewer shows, through its shadow roots and frames.
_REPLAYED = """(function find(root) {
    for (const element of root.querySelectorAll('*')) {
        if (element.name == '___wb_replay_top_frame') return element.contentDocument;
        const found = element.shadowRoot && find(element.shadowRoot);
        if (found) return found;
    }
})(document)"""

_READ = "d => d?.readyState == 'complete' && d.URL != 'about:blank' && [d.title, d.body.innerText]"


class Shown(NamedTuple):
    title: str
    text: str
    failed: set[str]  # the URLs that the page asked for and did not get
    loaded: set[str]
    screenshot: bytes


def need_viewer():
    if not (INSTALLED / "stamp").exists():
        reason = (
            "ReplayWeb.page and the React app are not in .venv/viewer; .ci/install-viewer puts them there"
        )
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _file(folder, path, headers=()):
    if not (file := folder / path.lstrip("/")).is_file():
        return Answer("Not found", 404)
    return Answer(file.read_bytes(), type=mimetypes.guess_type(file)[0], headers=headers)


def react_app():
    """Site 0 has the pages and the API, and site 1 the scripts, styles and images."""
    need_viewer()

    def data(value):
        return Answer(json.dumps(value), type="application/json")

    def answer(hit):
        number = int((re.findall(r"\d+$", hit.path) or [0])[0])
        if hit.site == 1 and hit.path.startswith("/pictures/"):
            return Answer(_PICTURE, type="image/svg+xml")
        if hit.site == 1:
            found = _file(INSTALLED / "react_app", hit.path, {"Access-Control-Allow-Origin": "*"})
        elif hit.path == "/" or hit.path.startswith("/boats/"):
            found = _file(INSTALLED / "react_app", "index.html")
        elif hit.path == "/api/boats":
            return data([{"number": number, "name": name} for number, name in BOATS.items()])
        elif hit.path.startswith("/api/boats/"):
            story = f"{BOATS[number]} sails on every tide."
            return data({"name": BOATS[number], "story": story, "picture": web.url(1, f"/pictures/{number}")})
        elif (hit.method, hit.path) == ("POST", "/api/query"):
            return data({"text": f"She lies at berth {json.loads(hit.body)['variables']['number']}."})
        elif hit.path == "/robots.txt":
            return Answer("User-agent: *\nDisallow: /counter/", type="text/plain")
        else:
            return Answer("Not found", 404)
        if found.status != 200:
            return found
        body = found.body.replace(b"http://assets.invalid/", web.url(1).encode())
        return Answer(body, type=found.type, headers=found.headers)

    web = Web(2, answer)
    return web


def _part_of(wacz, hit):
    size = wacz.stat().st_size
    if hit.method == "HEAD":
        return Answer(headers={"Content-Length": str(size), "Accept-Ranges": "bytes"})
    first, _, last = hit.headers.get("range", "bytes=0-").removeprefix("bytes=").partition("-")
    start, end = (int(first), min(int(last or size) + 1, size)) if first else (max(size - int(last), 0), size)
    with wacz.open("rb") as file:
        file.seek(start)
        headers = {"Content-Range": f"bytes {start}-{end - 1}/{size}", "Accept-Ranges": "bytes"}
        # The viewer first asks for the whole file, and hangs up once it has the head.
        headers["Content-Length"] = str(end - start)
        return Answer(file.read(min(end - start, 2**24)), 206, "application/zip", headers)


def shown(browser, url, document="document", asked=lambda url: url):
    """Open a page, and wait until its text and its requests have stopped changing."""
    browser.open("about:blank")
    browser.open(url)
    deadline, state, same = time.monotonic() + 120, None, 0
    while same < 6:
        assert time.monotonic() < deadline, f"{url} shows {state}"
        time.sleep(0.15)
        page = browser.run(f"({_READ})({document})")
        sent = browser.heard("Network.requestWillBeSent")
        requests = {e["requestId"]: url for e in sent if (url := asked(e["request"]["url"]))}
        ended = {e["requestId"] for e in browser.heard("Network.loadingFinished")}
        lost = {e["requestId"] for e in browser.heard("Network.loadingFailed")}
        lost |= {
            e["requestId"]
            for e in browser.heard("Network.responseReceived")
            if e["response"]["status"] >= 400
        }
        answered = {e["requestId"] for e in browser.heard("Network.responseReceived")}
        state, before = (page, len(requests), len(ended)), state
        same = same + 1 if page and state == before and requests.keys() <= answered | lost else 0
    failed = {url for key, url in requests.items() if key in lost}
    picture = b64decode(browser.call("Page.captureScreenshot")["data"])
    return Shown(*page, failed, set(requests.values()) - failed, picture)


@contextmanager
def replay_web_page(folder):
    """Gives a function that shows a URL from a WACZ file in `folder`."""
    need_viewer()

    def answer(hit):
        path = hit.path.partition("?")[0]
        if path.endswith(".wacz"):
            return _part_of(folder / path[1:], hit)
        return _file(INSTALLED / "replaywebpage", "index.html" if path == "/" else path)

    def asked(url):
        """What the archived page meant by a request. One that the viewer failed to rewrite counts too."""
        if found := re.search(r"/w/[^/]+/(?::\w+/)?\d*[a-z]{2,3}_/(.+)", url):
            return found[1]
        return None if url.startswith((web.url(0), "data:", "blob:", "about:")) else url

    def show(wacz, url):
        address = f"?{urlencode({'source': web.url(0, '/' + wacz)})}#{urlencode({'url': url})}"
        return shown(browser, web.url(0) + address, _REPLAYED, asked)

    with loopback_only(), Web(1, answer) as web, Browser(folder, loopback=True) as browser:
        yield show
