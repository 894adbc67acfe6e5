"""Rendering by two fetchers over Redis, and for a spider of the user's."""

import json
import signal
from collections import Counter

from tests.cluster.servers import Redis, says
from tests.commands import egor, start, start_scrapy, wait_for
from tests.namespace import browser_program, loopback_only
from tests.server import Answer, Web, page

SITES, SHARED = (0, 1), 2


def answer(hit):
    if hit.site == SHARED and hit.path == "/app.js":
        code = "fetch(location.pathname + '.txt').then(r => r.text()).then(t => root.innerHTML = t)"
        return Answer(code, type="text/javascript")
    if hit.site == SHARED or hit.path == "/robots.txt":
        return Answer("", 404)
    if hit.path.endswith(".txt"):
        return Answer(page("/next", text=f"<h1>{hit.site} {hit.path} {hit.headers.get('cookie')}</h1>"))
    source = f"http://{Web.host(SHARED)}:{hit.headers['host'].partition(':')[2]}/app.js"
    body = f"<div id=root></div><script>document.cookie = 'own=1'</script><script src={source}></script>"
    return Answer(body, headers=[("Set-Cookie", "seen=1"), ("Set-Cookie", "session=s; HttpOnly")])


def test_fetchers_share_a_script_and_one_that_is_stopped_loses_no_page(tmp_path):
    browser_program()
    job, slow = tmp_path / "job", {"/next.txt"}

    def slow_at_first(hit):
        return Answer(wait=100) if hit.path in slow else answer(hit)

    with (
        loopback_only(),
        Web(3, slow_at_first) as web,
        Redis(tmp_path) as redis,
        redis.fetcher("--stay", "--workers", 2) as fetcher,
    ):
        flags = [
            "--job",
            job,
            "--redis",
            redis.url,
            "--delay",
            0,
            "-s",
            "EGOR_ALLOWED_NETWORKS=127.88.0.0/16",
        ]
        says(fetcher, "Waiting for a planner", 2)
        with start("crawl", *map(web.url, SITES), *flags, "--render", "always") as planner:
            wait_for(lambda: sum(hit.path in slow for hit in web.hits) == 2, 120)
            planner.send_signal(signal.SIGINT)
            planner.finish(check=False)
        slow.clear()
        egor("crawl", *flags)

    texts = {row["url"]: row["text"] for row in map(json.loads, egor("export", job).stdout.splitlines())}
    assert texts.keys() == {web.url(site, path) for site in SITES for path in ("/", "/next")}
    for site in SITES:
        assert f"{site} /.txt seen=1; own=1; session=s" in texts[web.url(site)]
        assert f"{site} /next.txt" in texts[web.url(site, "/next")]
    later = next(hit for hit in web.hits if hit.path == "/next")
    assert sorted(later.headers["cookie"].split("; ")) == ["own=1", "seen=1", "session=s"]
    assert Counter(web.pages())[web.url(SHARED, "/app.js")] == 1
    egor("verify", job)


SPIDER = """
import scrapy

class Headings(scrapy.Spider):
    name = "headings"
    custom_settings = {"ADDONS": {"egor_scrapy.Addon": 100}}

    async def start(self):
        yield scrapy.Request(self.home, self.heading)

    def heading(self, response):
        yield {"heading": response.css("h1::text").get().split()[1], "flags": response.flags}
        yield from response.follow_all(css="a", callback=self.heading)
"""


def test_a_callback_gets_the_rendered_response(tmp_path):
    browser_program()
    (tmp_path / "headings.py").write_text(SPIDER)
    with loopback_only(), Web(3, answer) as web:
        words = ["runspider", "headings.py", "-a", f"home={web.url(0)}", "-O", "items.json"]
        with start_scrapy(*words, cwd=tmp_path, EGOR_RENDER="auto", JOBDIR="job") as running:
            said = running.finish().stderr
    items = json.loads((tmp_path / "items.json").read_text())
    assert items == [{"heading": path, "flags": ["rendered"]} for path in ("/.txt", "/next.txt")], said
