"""Real add-ons, from the folder that .ci/run installs them in."""

import json
import os
from functools import partial

import pytest

from tests.commands import ROOT
from tests.contract import running
from tests.contract.running import sealed_web
from tests.namespace import browser_program
from tests.server import Answer, page, site

ADDONS = ROOT / ".venv" / "addons"


@pytest.fixture
def crawl(tmp_path):
    if not (ADDONS / "scrapy_poet").exists():
        reason = "the add-ons are not in .venv/addons; .ci/run installs them"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return partial(running.crawl, tmp_path, module="tests.contract.addon_spiders", path=[ADDONS])


def test_scrapy_playwright_renders_and_hands_over_its_page(crawl):
    routes = {
        "/": "<p id=made></p><script>made.textContent = 'by a script'</script>",
        "/next": "<button onclick=\"document.title = 'clicked'\">Go</button>",
    }
    launch = {"executable_path": browser_program(), "args": ["--no-proxy-server"]}
    with sealed_web(site(routes)) as web:
        run = crawl(
            "playwright", "-s", f"PLAYWRIGHT_LAUNCH_OPTIONS={json.dumps(launch)}", site=web.url(0, "")
        )
    assert run.items == [{"made": "by a script"}, {"title": "clicked", "result": 42}], run.log


def test_scrapy_poet_injects_pages_and_spidermon_judges_the_crawl(crawl, tmp_path):
    (tmp_path / "schema.json").write_text('{"properties": {"name": {"type": "string"}}}')
    routes = {"/": page("/a", "/b", "/nameless"), "/a": "<h1>A</h1>", "/b": "<h1>B</h1>", "/nameless": page()}
    routes |= {"/a/price": "1", "/b/price": Answer(status=302, headers={"Location": "/a/price"})}
    with sealed_web(site(routes | {"/nameless/price": "0"})) as web:
        run = crawl("books", site=web.url(0, ""))
    assert sorted(run.items, key=str) == [{"name": "A", "price": "1"}, {"name": "B", "price": "1"}], run.log
    assert "monitors: {'run': 5, 'passed': 5}" in run.output, run.log


def test_rotating_proxies_passes_over_a_dead_proxy(crawl):
    with sealed_web(lambda hit: Answer(page())) as web:
        live = web.url(1, "")
        run = crawl("proxied", "-s", f"ROTATING_PROXY_LIST={web.dead},{live}", site=web.url(0, ""))
    wanted = [{"url": web.url(0, f"/{number}"), "proxy": live} for number in range(30)]
    assert sorted(run.items, key=str) == sorted(wanted, key=str), run.log
    assert run.stats["proxies/dead"] == 1 and {hit.site for hit in web.hits} == {1}
