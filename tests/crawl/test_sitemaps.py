"""Sitemaps and feeds in real crawls."""

import gzip

import pytest

from egor_scrapy import Job
from egor_scrapy.analysis.changes import changes
from egor_scrapy.job.repair.verify import verify
from egor_scrapy.job.state import read_job
from egor_scrapy.rules.scope import MAX_SITEMAP_HOPS
from tests.commands import egor, scrapy_crawl
from tests.crawl.sites import Sites, disallow, redirect
from tests.server import Answer, page

FEED_LINK = '<link rel="alternate" type="application/atom+xml" href="/feed">'
USUAL = "/sitemap.xml"
GUESSES = ["/sitemap-index.xml", USUAL, "/sitemap_index.xml", "/wp-sitemap.xml"]


def xml(text, **options):
    return Answer(text, **{"type": "application/xml"} | options)


def urlset(*urls):
    return f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"


def index(url):
    return xml(f"<sitemapindex><sitemap><loc>{url}</loc></sitemap></sitemapindex>")


def feed(url):
    return xml(f'<feed><entry><link href="{url}"/><updated>2024-01-01T00:00:00Z</updated></entry></feed>')


def exported(web, job, name):
    root = web.at(name, "")
    return sorted(d.url.removeprefix(root) for d in Job(job).documents() if d.url.startswith(root + "/"))


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with Sites() as web:

        def serve(name, routes, **options):
            web.serve(name, {"/": "home", "/a": "a"} | routes, **options)

        listed = ["/a", "/no", "/x.png", "/excluded", web.at("outside")]
        serve("rules", {"/robots.txt": disallow("/no"), USUAL: xml(urlset(*listed)), "/a": page("/deep")})
        packed = xml(gzip.compress(urlset("/a").encode()), type="application/gzip")
        named = f"Sitemap: /i\nSitemap: /closed.xml\nSitemap: {web.at('outside', '/s.xml')}"
        serve("robots", {"/robots.txt": disallow("/closed", named), "/i": index("/p.gz"), "/p.gz": packed})
        serve("usual is closed", {"/robots.txt": disallow(USUAL, "Sitemap: /s"), "/s": xml(urlset("/a"))})
        serve("linked feed", {"/": page("/feed", text=FEED_LINK), "/feed": feed("/a")})
        serve("seed", {"/feed": feed("/a")}, seed="/feed")
        serve("moved", {USUAL: redirect("/s.gz"), "/s.gz": packed})
        serve("to home", {USUAL: redirect("/")})
        serve("html", {USUAL: page("/a")})
        serve("really a page", {"/": page("/a"), "/robots.txt": "Sitemap: /a"})
        serve("forbidden", {USUAL: Answer(status=403)})
        serve("nested", {USUAL: index("/1")} | {f"/{n}": index(f"/{n + 1}") for n in range(1, 30)})
        job = tmp_path_factory.mktemp("job")
        yield web.crawl(job, EGOR_SITEMAPS=1, DEPTH_LIMIT=1, exclude="excluded", EGOR_WORKERS=2)


@pytest.mark.parametrize(
    ("name", "asked", "pages"),
    [
        ("rules", ["/", "/a", USUAL], ["/", "/a"]),
        ("robots", ["/", "/a", "/i", "/p.gz", USUAL], ["/", "/a"]),
        ("usual is closed", ["/", "/a", "/s"], ["/", "/a"]),
        ("linked feed", ["/", "/a", "/feed", *GUESSES], ["/", "/a"]),
        ("seed", ["/a", "/feed"], ["/a"]),
        ("moved", ["/", "/a", "/s.gz", USUAL], ["/", "/a"]),
        ("to home", ["/", *GUESSES], ["/"]),
        ("html", ["/", *GUESSES], ["/"]),
        ("really a page", ["/", "/a", USUAL], ["/", "/a"]),
        ("outside", [], []),
    ],
)
def test_each_is_asked_for_once_and_only_pages_are_pages(web, name, asked, pages):
    if {USUAL, "/s"} & set(asked):  # it is asked for wherever sitemaps are looked for
        asked = sorted([*asked, "/llms.txt"])
    assert (web.asked(name), exported(web, web.job, name)) == (asked, pages)


def test_listed_pages_are_judged_like_links(web):
    fates = [web.fate("rules", path) for path in ("/no", "/x.png", "/excluded", "/deep")]
    assert fates == ["refused robots", "refused extension", "refused excluded", "pending depth-limit"]


def test_a_missing_sitemap_is_no_failure_and_indexes_nest_to_a_bound(web):
    assert not [row for row in web.rows.values() if row["state"] == "failed"]
    assert len(web.asked("nested")) == 2 + MAX_SITEMAP_HOPS  # with its home page and llms.txt
    assert verify(web.job, print).problems == 0


def test_dates_reach_the_journal(web):
    visits = {visit.url: visit for _, visit in read_job(web.job).job.journal.visits()}
    assert visits[web.at("seed", "/feed")].hints == {web.at("seed", "/a"): (1704067200.0, 0.0)}


def test_an_old_job_can_turn_them_on_and_each_recrawl_reads_them_again(sites, job):
    def answer(hit):
        if hit.headers.get("if-none-match"):
            return Answer(status=304)
        return routes.get(hit.path, Answer(status=404))

    routes = {f"/docs/{name}": Answer(name) for name in "abc"} | {
        "/docs/": Answer(FEED_LINK, headers={"ETag": '"1"'}),
        "/feed": feed("/docs/a"),
        USUAL: xml(urlset("/docs/b", "/elsewhere"), headers={"ETag": '"1"'}),
    }
    sites.serve("site", answer, seed="/docs/")
    scrapy_crawl(job, sites.seeds, scope="prefix", include="/docs/")
    assert sites.asked("site") == ["/docs/"]
    egor("crawl", "--job", job, "--sitemaps", "--delay", 0, "--max-pages", 2)
    assert sites.asked("site") == ["/docs/", "/docs/a", "/docs/b", "/feed", "/llms.txt", USUAL]
    routes["/feed"] = feed("/docs/c")
    scrapy_crawl(job, None, recrawl="all")
    assert sites.asked("site").count(USUAL) == 2
    assert exported(sites, job, "site") == ["/docs/", "/docs/a", "/docs/b", "/docs/c"]
    files = read_job(job).job
    found = changes(files.journal, files.manifest.runs[-1].first)
    assert [(each.what, each.visit.url) for each in found] == [("new", sites.at("site", "/docs/c"))]
