"""A crawl says what it left out, and how to get it."""

import json

from tests.commands import egor, scrapy_crawl
from tests.server import page

NOFOLLOW, NOINDEX = (f'<meta name="robots" content="{word}">' for word in ("nofollow", "noindex"))


def serve(sites):
    marked = f'<a rel="nofollow" href="/edit">edit</a> <a rel="nofollow" href="{sites.at("other")}">out</a>'
    routes = {
        "/": page("/git/", "/private", text=marked),
        "/git/": page("/repo", "/edit", text=NOFOLLOW),
        "/repo": page("/repo/log", text=NOFOLLOW),
        "/private": page(text=NOINDEX),
    }
    sites.serve("a", routes)


def left_out(job):
    return json.loads(egor("status", job, "--json").stdout)["left_out"]


def why(job, url):
    return json.loads(egor("why", job, url, "--json").stdout)


def test_nofollow_and_noindex_are_counted_and_explained(sites, job):
    serve(sites)
    sites.crawl(job)
    assert "3 links held back by nofollow. To follow such links: -s EGOR_OBEY_NOFOLLOW=false" in sites.log
    assert f"That keeps out 2 URLs, such as {sites.at('a', '/edit')}" in sites.log
    assert "1 page not stored, for saying noindex" in sites.log
    held = why(job, sites.at("a", "/repo"))
    assert held["reason"] == "nofollow" and "EGOR_OBEY_NOFOLLOW=false" in held["next"]
    assert [step["via"] for step in held["path"]] == ["seed", "link", "nofollow"]
    assert "linked from 2 pages" in why(job, sites.at("a", "/edit"))["rule"]
    assert "behind the 3 links" in why(job, sites.at("a", "/repo/log"))["rule"]
    assert why(job, sites.at("a", "/git/"))["left_out"][0].startswith("2 links held back")
    egor("report", job)
    assert "3 links held back by nofollow" in (job / "report.html").read_text()

    scrapy_crawl(job, None, recrawl="all")  # a page's new answer takes the place of its old one
    assert left_out(job) == {"nofollow": 3, "noindex": 1}


def test_each_half_is_remembered_until_the_whole_switch_is_given(sites, job):
    serve(sites)
    sites.crawl(job)
    since = len(sites.hits)
    scrapy_crawl(job, None, EGOR_OBEY_NOFOLLOW=False)
    assert {sites.at("a", path) for path in ("/repo", "/repo/log", "/edit")} <= {*sites.pages(since)}
    assert left_out(job) == {"noindex": 1}

    said = scrapy_crawl(job, None, EGOR_OBEY_NOINDEX=False).stderr
    assert "The job ignores noindex and nofollow" in said and "Left out" not in said
    assert sites.read(job).stored("a", "/private")

    said = scrapy_crawl(job, None, EGOR_OBEY_META_ROBOTS=True).stderr
    assert "The job ignores" not in said and "That keeps no URL out" in said
    assert left_out(job) == {"nofollow": 4}


def test_a_run_names_the_patterns_that_it_drops(sites, job):
    sites.serve("a", {"/": page()})
    command = ["crawl", sites.at("a"), "--job", job, "--delay", 0, "--exclude", "/kept"]
    assert "drops" not in egor(*command, "--exclude", r"\?sort=").stderr
    assert (
        r"--exclude replaces the job's, and drops: '\?sort='." in egor(*command, "--exclude", "/new").stderr
    )
