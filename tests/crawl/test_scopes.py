"""Which pages belong to a job, and what it remembers of that."""

from tests.commands import egor, rows, scrapy_crawl
from tests.crawl.sites import disallow, fate, redirect
from tests.crawl.stub_dns import name_server
from tests.server import Answer, page


def test_a_job_remembers_its_rules_and_new_ones_judge_old_refusals(sites, job):
    sites.serve(
        "a",
        {
            "/robots.txt": [Answer(disallow("/docs/shut")), Answer(disallow("/docs/shut")), Answer("")],
            "/docs/": page("1", "private", "shut", "other.txt", "a.png", "pic", "/top", sites.at("b")),
            "/docs/1": page("2", text='<img src="in.png"><link rel=stylesheet href="s.css">'),
            "/docs/2": page(text='<img srcset="small.png 1x"><link rel=stylesheet href="t.css">'),
            "/docs/t.css": Answer("a { background: url(back.png) }", type="text/css"),
            "/docs/pic": Answer("x", type="image/png"),
        },
        seed="/docs/",
    )
    sites.crawl(job, scope="prefix", include="/[a-z0-9]*(.png)?$", exclude="private", DEPTH_LIMIT=1)
    expected = {
        "/docs/1": "fetched",
        "/docs/2": "pending depth-limit",
        "/docs/private": "refused excluded",
        "/docs/shut": "refused robots",
        "/docs/other.txt": "refused not-included",
        "/docs/a.png": "refused extension",
        "/docs/pic": "refused content-type",
        "/top": "refused scope",
    }
    assert {path: sites.fate("a", path) for path in expected} == expected
    assert sites.fate("b") == "refused scope"

    before, since = sites.rows, len(sites.hits)
    scrapy_crawl(job, None)
    assert sites.pages(since) == [] and rows(job) == before

    flags = ["--scope", "host", "--include", "", "--exclude", "", "--types", "all", "--depth", "none"]
    egor("crawl", "--job", job, "--delay", 0, *flags)
    needed = ["/docs/small.png", "/docs/t.css", "/docs/back.png"]
    needed += ["/docs/in.png", "/docs/s.css"]  # by a page that was stored before the change
    assert sorted(sites.pages(since)) == sorted(sites.at("a", p) for p in [*list(expected)[1:], *needed])


def test_depth_0_is_the_seeds_and_their_redirects_in_a_folder_named_after_them(sites, tmp_path):
    sites.serve("a", {"/": redirect("/home"), "/home": page("/deeper")})
    command = ["crawl", sites.at("a"), "--delay", 0]
    first = egor(*command, "--depth", 0, cwd=tmp_path)
    (job,) = (tmp_path / "crawls").iterdir()
    assert f"New job crawls/{job.name}" in first.stderr and sites.host(0) in job.name
    assert sites.asked("a") == ["/", "/home"]
    assert f"Resuming job crawls/{job.name}" in egor(*command, "--depth", 1, cwd=tmp_path).stderr
    assert sites.asked("a") == ["/", "/deeper", "/home"]


def test_domains_seed_redirects_and_allowed_domains(sites, job):
    def at(host, path="/"):
        return f"http://{host}:{sites.port}{path}"

    def answer(hit):
        links = page(at("sub.one.test"), at("stranger.test"), at("notone.test"))
        moves = {"one.test": redirect(at("www.one.test")), "gone.test": redirect(at("new.test", "/start"))}
        usual = Answer(links) if hit.path == "/" else Answer(status=404)
        return moves.get(hit.headers["host"].partition(":")[0], usual) if hit.path == "/" else usual

    def fetched():
        return {url.split(":")[1][2:] for url, row in rows(job).items() if fate(row) == "fetched"}

    sites.serve("all", answer, seed=None)
    with name_server(lambda _: sites.host(0)) as (server, _):
        log = scrapy_crawl(
            job, [at("one.test"), at("gone.test")], scope="host", EGOR_NAMESERVERS=server
        ).stderr
        assert fetched() == (expected := {"one.test", "www.one.test", "gone.test"})
        assert f"use this seed instead: {at('new.test', '/start')}" in log
        scrapy_crawl(job, None, scope="domain", EGOR_NAMESERVERS=server)
        assert fetched() == expected | {"sub.one.test"}
        scrapy_crawl(
            job, None, scope="web", allowed_domains="one.test,stranger.test", EGOR_NAMESERVERS=server
        )
        assert fetched() == expected | {"sub.one.test", "stranger.test"}
    assert fate(rows(job)[at("notone.test")]) == "refused allowed-domains"
