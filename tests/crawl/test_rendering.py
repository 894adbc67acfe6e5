"""Crawls with a browser. Each has many cases, as a browser is slow to start."""

import json
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.commands import egor, records, rows
from tests.namespace import browser_program, loopback_only
from tests.server import Answer, Web, page, site

SHELL = '<!doctype html><title>App</title><div id="root"></div><script src="{}"></script>'
# Its names are put together as it runs, so that no reading of the source finds them.
APP = """async function draw() {
  const name = location.hash.slice(2) || location.pathname.split('/').pop() || 'home';
  root.innerHTML = await (await fetch('/ap' + 'i/' + name, {headers: {'X-Token': 'hush'}})).text() }
fetch('/sh' + 'ut/a').catch(() => {}); draw()"""


def words(name):
    return " ".join(f"{name}word{letter}" for letter in "abcdefghijklmnopqrst")


def script(code):
    return Answer(code, type="text/javascript", headers={"X-Robots-Tag": "noindex"})


@dataclass
class Sites:
    """0 is an app, 1 holds its script, and 2 has plain pages, and others that only look whole."""

    web: Web | None = None
    api: dict = field(
        default_factory=lambda: {
            "home": page(
                "/app/one", "/app/two", "#/route", "#top", "/app/hidden", "/leaves", text=words("home")
            ),
            "one": page("/posts", "/broken", "/fetched", text=words("one")),
            "two": words("two"),
            "route": page("#/route/deeper", "#/", text=words("route")),
            "route/deeper": words("deeper"),
            "hidden": '<meta name="robots" content="noindex">' + words("hidden"),
        }
    )

    def __call__(self, hit):
        if hit.path == "/robots.txt":
            return Answer("User-agent: *\nDisallow: /shut/\n", type="text/plain")
        return (self.app, self.scripts, self.plain)[hit.site](hit)

    def app(self, hit):
        if hit.path.startswith("/api/"):
            return Answer(self.api[hit.path[5:]], type="application/x-fragment")
        if hit.path == "/" or hit.path.startswith("/app/"):
            if "if-none-match" in hit.headers:
                return Answer(status=304)
            return Answer(SHELL.format(self.web.url(1, "/app.js")), headers={"ETag": '"shell"'})
        if hit.path == "/query":
            return Answer(words(hit.body.decode()), type="text/plain")
        post = "await (await fetch('/query', {method: 'POST', body: '%s'})).text()"
        code = {
            "/leaves": "location = '/app/two'",
            "/posts": f"fetch('/order', {{method: 'POST'}}); root.append({post % 'x'}, {post % 'y'})",
            "/broken": "await fetch('/fetched'); await fetch('/posts'); while (true) {}",
            "/fetched": "root.append('fetched' + ' too')",
        }[hit.path]
        return Answer(f'<p>{words("static")}<div id="root"></div><script type="module">{code}</script>')

    def scripts(self, hit):
        return script(APP)

    def plain(self, hit):
        kind, _, number = hit.path[1:].partition("/")
        if kind == "text":
            return Answer(words(f"late{number}"), type="text/plain")
        code = "document.body.append('The same banner is on every page of this site, and asks about cookies')"
        if kind == "late":
            code = f"fetch('/te' + 'xt/{number}').then(r => r.text()).then(t => document.body.append(t))"
        links = (
            []
            if kind
            else [f"/{each}/{n}" for each, count in (("page", 30), ("late", 6)) for n in range(count)]
        )
        return Answer(page(*links, text=f"<p>{words(kind + number)}</p><script>{code}</script>"))


def crawl(command, *args):
    settings = ("EGOR_ALLOWED_NETWORKS=127.88.0.0/16", "EGOR_RENDER_SECONDS=2")
    return egor(command, *args, "--delay", 0.02, *(part for each in settings for part in ("-s", each))).stderr


def texts(job):
    return {row["url"]: row["text"] for row in map(json.loads, egor("export", job).stdout.splitlines())}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """With no browser, then with one and two workers, and then again after an API has changed."""
    browser_program()
    job, sites, found = tmp_path_factory.mktemp("rendered") / "job", Sites(), {}
    with loopback_only(), Web(3, sites) as web:
        sites.web = web
        found["static"] = crawl("crawl", web.url(0), web.url(2), "--job", job)
        allowed = web.url(0, "/query")
        found["said"] = crawl(
            "crawl", "--job", job, "--render", "auto", "--allow-post", allowed, "--workers", 2
        )
        found |= {"hits": list(web.hits), "texts": texts(job), "records": records(job)}
        sites.api["two"] = words("changed")
        found["again"] = crawl("recrawl", job, "--exclude", "/broken|/page/|/late/")
        found["later hits"] = web.hits[len(found["hits"]) :]
    return web, job, found


def test_a_crawl_with_no_browser_says_that_it_met_a_shell(crawled):
    assert "1 page found empty, for scripts to fill" in crawled[2]["static"]
    assert "--render auto" in crawled[2]["static"]
    assert "found empty" not in crawled[2]["said"]


def test_pages_routes_and_posts_give_their_text_and_files_are_no_pages(crawled):
    web, _, found = crawled
    expected = {
        "/": "home",
        "/app/one": "one",
        "/app/two": "two",
        "/#/route": "route",
        "/#/route/deeper": "deeper",
    }
    expected |= {"/posts": "y", "/leaves": "static", "/broken": "static", "/fetched": "static"}
    app = {url: text for url, text in found["texts"].items() if not url.startswith(web.url(2))}
    assert app.keys() == {web.url(0, path) for path in expected}
    for path, name in expected.items():
        assert words(name) in app[web.url(0, path)]
    assert "fetched too" in app[web.url(0, "/fetched")]
    hidden = [record.block for record in found["records"] if record.url == web.url(0, "/app/hidden")]
    assert hidden[0].startswith(b"not-stored: noindex")


def test_each_request_keeps_the_rules_and_is_made_once(crawled):
    web, _, found = crawled
    asked = Counter((hit.site, hit.path, hit.body) for hit in found["hits"] if hit.path != "/robots.txt")
    assert [each for each, count in asked.items() if count > 1] == []
    assert not {"/shut/a", "/order"} & {hit.path for hit in web.hits}
    assert all(hit.headers["user-agent"].startswith("Egor/") for hit in web.hits)
    assert min(map(web.shortest_pause, range(3))) >= 0.02


def test_the_records_hold_the_reply_as_sent_the_dom_and_each_post(crawled):
    web, _, found = crawled
    home = [record for record in found["records"] if record.url == web.url(0)]
    assert [record.type for record in home] == ["response", "request", "revisit", "conversion"]
    assert home[0].body.decode() == SHELL.format(web.url(1, "/app.js"))
    assert home[3].headers["WARC-Refers-To"] == home[2].headers["WARC-Record-ID"]
    assert words("home").encode() in home[3].block
    sent = [record.block for record in found["records"] if record.type == "request"]
    assert sorted(block[-1:] for block in sent if block.startswith(b"POST /query")) == [b"x", b"y"]
    assert any(b"X-Token: [removed]" in block for block in sent)


def test_auto_goes_back_to_a_family_that_needs_it_and_leaves_the_others(crawled):
    web, _, found = crawled
    assert all(words(f"late{n}") in found["texts"][web.url(2, f"/late/{n}")] for n in range(6))
    rendered = [record.url for record in found["records"] if record.type == "conversion"]
    assert 3 <= sum("/page/" in url for url in rendered) <= 7


def test_the_closing_lines_count_what_rendering_lost(crawled):
    said = crawled[2]["said"]
    assert "1 page kept as sent, as rendering failed" in said
    assert "1 script request not sent, for being no GET" in said
    assert "script requests refused or failed" in said


def test_a_recrawl_sees_a_change_that_came_only_through_an_api(crawled):
    web, job, found = crawled
    changes = [json.loads(line) for line in egor("changes", job, "--json").stdout.splitlines()]
    assert [row["url"] for row in changes] == [web.url(0, "/app/two")]
    assert words("changed") in texts(job)[web.url(0, "/app/two")]
    assert sum(hit.path == "/app.js" for hit in found["later hits"]) == 1
    egor("verify", job)


def test_without_a_browser_the_error_names_the_remedy_and_no_job_is_made(tmp_path):
    with Web(1, Sites()) as web:
        done = egor(
            *("crawl", web.url(0), "--job", tmp_path / "job", "--render", "auto"),
            *("-s", f"EGOR_BROWSER={tmp_path}/none"),
            check=False,
        )
    assert (done.returncode, web.hits, (tmp_path / "job").exists()) == (2, [], False)
    assert "apt install chromium-headless-shell" in done.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_a_browser_that_does_not_start_stops_the_crawl_and_the_page_stays_due(tmp_path, workers):
    with Web(1, site({"/": SHELL.format("/app.js")})) as web:
        flags = ["--render", "auto", "--workers", workers, "--delay", 0, "-s", "EGOR_BROWSER=false"]
        done = egor("crawl", web.url(0), "--job", tmp_path, *flags, check=False)
    assert (done.returncode, rows(tmp_path)[web.url(0)]["state"]) == (1, "pending"), done.stderr
    assert "did not start" in done.stderr and "Traceback" not in done.stderr


def test_a_crawl_that_renders_nothing_imports_no_browser(tmp_path):
    with Web(1, site({"/": SHELL.format("/app.js")})) as web:
        flags = ["--job", tmp_path, "--delay", 0]
        imported = egor("crawl", web.url(0), *flags, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "egor_scrapy.planner.planner" in imported
    for name in ("web.browser", "planner.rendering", "fetcher.render", "pages.rendered"):
        assert name not in imported
