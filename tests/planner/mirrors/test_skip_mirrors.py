"""One web, with each case on sites of its own."""

import json
import re
from contextlib import contextmanager

from benchmarks.copies import prose
from tests.commands import egor, rows, scrapy_crawl
from tests.server import Answer, Web, page

PAGES = 120
ORIGINAL, EXACT, BANNER, OWN_NEWS, SCATTERED, LOOK_ALIKE, BROKEN, STAND_IN, TWICE = range(9)
LOST = range(100, 110)  # pages that BROKEN has lost, and its mirror has kept
SECTIONS = ("news", "docs", "shop")


def path_of(number):
    return f"/{SECTIONS[number % 3]}/{number}.html" if number else "/"


def text_of(site, number):
    own = (
        site in (LOOK_ALIKE, TWICE)
        or (site == OWN_NEWS and number % 3 == 0)
        or (site == SCATTERED and number % 4 == 1)
    )
    return prose((site if own else BROKEN if site in (BROKEN, STAND_IN) else ORIGINAL, number), 20)


def answer(hit):
    root = re.match("(/v[12])?", hit.path)[0]
    if hit.site == TWICE and not root:
        return Answer(page("/v1/", "/v2/"))
    number = int(found[1]) if (found := re.search(r"(\d+)\.html", hit.path)) else 0
    if hit.path != root + path_of(number) or (hit.site == BROKEN and number in LOST):
        return Answer("Not found", 404)
    links = [root + path_of(n) for n in range(5 * number + 1, min(5 * number + 6, PAGES))]
    if hit.site == EXACT and number == 7:
        links.append(path_of(500))
    banner = f"<p>Our mirror was updated at {number % 24}:00 today</p>" if hit.site == BANNER else ""
    return Answer(
        page(*links, text=f"{banner}<p>{prose('template', 300)}</p><p>{text_of(hit.site, number)}</p>")
    )


@contextmanager
def crawled(job, workers):
    with Web(9, answer) as web:
        seeds = [web.url(site) for site in range(9)]
        flags = ["--job", job, "--delay", 0, "-s", "EGOR_MAX_LAG=inf", "--workers", workers]
        messages = egor("crawl", *seeds, "--skip-mirrors", *flags).stderr
        yield web, messages, rows(job), web.pages()


def assert_mirrors_are_skipped_and_nothing_is_lost(web, messages, known, asked):
    def skipped(site, root=""):
        return [
            url
            for url, row in known.items()
            if url.startswith(web.url(site, root)) and row["reason"] == "mirror"
        ]

    assert len(asked) == len(set(asked))
    for site in (ORIGINAL, SCATTERED, LOOK_ALIKE, BROKEN):
        assert {web.url(site, path_of(n)) for n in range(PAGES)} <= set(asked)
    assert {web.url(TWICE, "/v1" + path_of(n)) for n in range(PAGES)} <= set(asked)
    assert min(len(skipped(BANNER)), len(skipped(TWICE, "/v2/")), len(skipped(STAND_IN))) > PAGES / 2
    assert {web.url(OWN_NEWS, path_of(n)) for n in range(0, PAGES, 3)} <= set(asked)
    assert {web.url(STAND_IN, path_of(n)) for n in LOST} <= set(asked)
    assert web.url(EXACT, path_of(500)) in asked
    refused = [url for url, row in known.items() if row["reason"] == "mirror"]
    assert not set(refused) & set(asked)
    assert f"has saved {len(refused)} requests" in messages
    assert f"{web.url(TWICE, '/v2/')} is a mirror of {web.url(TWICE, '/v1/')}" in messages


def test_several_fetchers_skip_mirrors(tmp_path):
    with crawled(tmp_path / "job", workers=2) as outcome:
        assert_mirrors_are_skipped_and_nothing_is_lost(*outcome)


def test_mirrors_stay_skipped_until_a_run_without_the_option(tmp_path):
    with crawled(job := tmp_path / "job", workers=1) as (web, messages, known, asked):
        assert_mirrors_are_skipped_and_nothing_is_lost(web, messages, known, asked)
        groups = [json.loads(line) for line in egor("mirrors", job, "--json").stdout.splitlines()]
        (twice,) = [group for group in groups if web.url(TWICE, "/v1/") in group["hosts"]]
        assert twice["kind"] == "whole"
        assert twice["evidence"][0]["skipped"][1] > PAGES / 2
        scrapy_crawl(job, None, EGOR_SKIP_MIRRORS=True)
        assert web.pages() == asked
        scrapy_crawl(job, None)
        assert sorted(web.pages()) == sorted(rows(job))
