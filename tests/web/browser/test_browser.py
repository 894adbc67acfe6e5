"""One browser renders every case, four at a time."""

import asyncio
import os
import signal

import pytest

from egor_scrapy.errors import BadInput, EgorError
from egor_scrapy.web.browser import process
from egor_scrapy.web.browser.browser import Browser
from egor_scrapy.web.browser.messages import Answer, RenderFailed, RenderLimits
from egor_scrapy.web.browser.process import BrowserProcess
from egor_scrapy.web.browser.program import find_browser
from tests.namespace import browser_program, loopback_only
from tests.server import Web, site

DATE = 1_000_000_000
SCRIPTS = {
    "late": "fetch('/a').then(r => r.text()).then(t => setTimeout(() => out.append(t + ' came'), 3000))",
    "shadow": "out.innerHTML = '<b>light</b>'; out.attachShadow({mode: 'closed'}).innerHTML = '<i><slot>'",
    "lazy": """out.style.marginTop = '3000px';
        new IntersectionObserver(([it]) => it.isIntersecting &&
            out.append('in' + ' view')).observe(out)""",
    "alert": "alert(1); out.append('after' + ' it')",
    "leaves": "location = '/elsewhere'",
    "cookie": "document.cookie = 'a=b; path=/'",
    "refresh": """out.innerHTML = '<meta http-equiv=refresh content="3;url=/later">'""",
    "pushed": "history.pushState(0, '', '/deep/er')",
    "chance": "out.append(new Date().getUTCFullYear() + ' ' + Math.random())",
    "cors": "fetch('http://other.test/x', {headers: {k: 1}}).catch(() => out.append('not' + ' readable'))",
    "image": "new Image().src = '/a.png'",
    "many": "for (let n = 0; n < 30; n++) fetch('/n' + n)",
    "loop": "while (true) {}",
    "hog": "for (const all = [];;) all.push(new Uint8Array(1e7).fill(1))",
    "reaches": """new WebSocket('ws://THERE/socket'); open('http://THERE/popup');
        new Worker(URL.createObjectURL(new Blob(["new WebSocket('ws://THERE/worker')"])));
        navigator.sendBeacon('http://THERE/beacon'); new EventSource('http://THERE/events')""",
}


def html(text):
    return Answer(200, {b"content-type": [b"text/html"]}, text.encode())


@pytest.fixture(scope="module")
def outcome():
    results, asked = {}, {name: [] for name in SCRIPTS}

    async def render(browser, name, there):
        async def ask(request):
            asked[name].append((request.method, request.url))
            return html("answer")

        script = SCRIPTS[name].replace("THERE", there)
        page = html(f"<noscript>Turn it on</noscript><p id=out></p><script>{script}</script>")
        try:
            url, scale = f"http://site.test/{name}", 0.25 * (name == "late")
            results[name] = await browser.render(url, page, ask, date=DATE, screenshot=scale)
        except RenderFailed as error:
            results[name] = str(error)

    async def render_all(there):
        async with Browser(browser_program(), RenderLimits(requests=20, seconds=2, megabytes=200)) as browser:
            await asyncio.gather(*(render(browser, name, there) for name in SCRIPTS))

    with loopback_only(), Web(1, site({})) as web:
        asyncio.run(render_all(f"{web.host(0)}:{web.port}"))
    return results, asked, web.hits


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("late", "answer came"),
        ("shadow", "<i><slot><b>light</b></slot></i>"),
        ("lazy", "in view"),
        ("alert", "after it"),
        ("pushed", '<base href="http://site.test/deep/er">'),
        ("chance", f"2001 {(DATE * 9301 + 49297) % 233280 / 233280}"),
        ("cors", "not readable"),
    ],
)
def test_the_dom_is_the_page_as_it_is_shown(outcome, name, part):
    rendered = outcome[0][name]
    assert part in rendered.dom.decode()
    assert b"Turn it on" not in rendered.dom
    assert (rendered.cut, rendered.redirect) == ("", "")


def test_a_navigation_is_reported_and_not_made(outcome):
    assert outcome[0]["leaves"].redirect == "http://site.test/elsewhere"
    assert outcome[1]["leaves"] == []
    assert outcome[0]["refresh"].redirect == ""


def test_cookies_that_scripts_set_are_returned(outcome):
    assert outcome[0]["cookie"].cookies == (b"a=b; Path=/",)


def test_preflights_and_images_are_not_passed_on(outcome):
    assert outcome[1]["cors"] == [("GET", "http://other.test/x")]
    assert outcome[1]["image"] == []


def test_a_page_past_a_limit_costs_only_itself(outcome):
    results, asked, _ = outcome
    assert (results["many"].cut, len(asked["many"])) == ("it made over 20 requests", 20)
    assert results["loop"] == "it took over 2 s of CPU"
    assert results["hog"] == "it took over 200 MB of memory"


def test_the_browser_reaches_nothing_by_itself(outcome):
    assert outcome[0]["reaches"].dom
    assert (outcome[1]["reaches"], outcome[2]) == ([], [])


def test_a_screenshot_is_taken_only_if_asked_for(outcome):
    assert outcome[0]["late"].screenshot.startswith(b"\xff\xd8")
    assert outcome[0]["alert"].screenshot == b""


def test_a_missing_browser_is_an_error_with_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setattr("shutil.which", lambda name: None)
    for named in (None, str(tmp_path / "chrome")):
        with pytest.raises(BadInput, match="apt install chromium-headless-shell"):
            find_browser(named)


def test_a_program_that_is_no_browser_is_an_error():
    async def render():
        async with Browser("false", RenderLimits()) as browser:
            await browser.render("http://site.test/", html(""), None)

    with pytest.raises(EgorError, match="did not start"):
        asyncio.run(render())


def test_a_page_is_tried_again_in_a_new_browser_if_the_last_has_died_or_hangs(monkeypatch):
    pids, start = [], BrowserProcess.start

    async def noting_start(self):
        monkeypatch.setattr(process, "_ANSWER_SECONDS", 120)
        await start(self)
        pids.append(self._child.pid)

    async def ask(request):
        if len(pids) == 1:
            os.killpg(pids[0], signal.SIGKILL)
            await asyncio.Event().wait()
        return html("answer")

    async def render_twice():
        page = html(f"<p id=out></p><script>{SCRIPTS['late']}</script>")
        async with Browser(browser_program(), RenderLimits()) as browser:
            first = await browser.render("http://site.test/", page, ask)
            os.killpg(pids[1], signal.SIGSTOP)
            monkeypatch.setattr(process, "_ANSWER_SECONDS", 0.1)
            return first, await browser.render("http://site.test/", page, ask)

    monkeypatch.setattr(BrowserProcess, "start", noting_start)
    with loopback_only():
        assert [b"answer came" in each.dom for each in asyncio.run(render_twice())] == [True, True]
    assert len(pids) == 3
