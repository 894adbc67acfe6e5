"""Rendering is turned on in a crawl that began with no browser, for all sites but one."""

import json

from tests.cluster.servers import says
from tests.commands import egor, start, wait_for
from tests.namespace import browser_program, loopback_only
from tests.server import Web, site

APP = """<!doctype html><title>App</title><div id="root"></div>
<script>root.innerHTML = '<a hr' + 'ef="ma' + 'de">A link that a script made</a>'</script>"""


def test_a_running_crawl_starts_a_browser_and_goes_back_to_its_pages(tmp_path):
    browser_program()
    job = tmp_path / "job"
    with loopback_only(), Web(2, site({"/": APP, "/made": "<p>Found"})) as web:
        sites = "EGOR_SITES=" + json.dumps({web.host(1): {"render": "off"}})
        seeds = web.url(0), web.url(1)
        with start("crawl", *seeds, "--job", job, "--delay", 0, "--stay", "-s", sites) as run:
            says(run, "Staying")
            assert sorted(web.pages()) == list(seeds)
            egor("set", job, "--render", "auto")
            wait_for(lambda: web.url(0, "/made") in web.pages() or run.poll() is not None, 60)
            egor("stop", job)
            assert "Rendered 1 page" in run.finish().stderr
    assert web.pages()[2:] == [web.url(0, "/made")]
