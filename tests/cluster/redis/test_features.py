"""What the planner decides with the help of its fetchers, when those are on other machines."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

from benchmarks.copies import prose
from tests.cluster.servers import Redis, says
from tests.commands import egor, records, rows, start, wait_for
from tests.crawl.stub_dns import name_server
from tests.server import Answer, Web, page

SHOP, ORIGINAL, MIRROR = range(3)
AISLES, PAGES = 30, 120


def answer(hit):
    if hit.site == SHOP and hit.path == "/sitemap.xml":
        listed = f"<url><loc>http://{hit.headers['host']}/unlinked</loc></url>"
        return Answer(f"<urlset>{listed}</urlset>", type="application/xml")
    if hit.path in ("/robots.txt", "/llms.txt") or hit.path.endswith(".xml"):
        return Answer("", 404)
    if hit.headers.get("if-none-match") == '"1"':
        return Answer("", 304)
    if hit.site != SHOP:
        number = int(hit.path[1:] or 0)
        links = (f"/{n}" for n in range(5 * number + 1, min(5 * number + 6, PAGES)))
        body = page(*links, text=f"<p>{prose(number, 40)}</p><p>Served by {hit.headers['host']}</p>")
    elif hit.path == "/":
        aisles = "".join(f'<a href="/a{n}">Cars</a>' for n in range(AISLES))
        body = page(text=f'{aisles}<a href="/z">Sailing boats</a>')
    else:
        body = page(text=prose(hit.path, 40))
    return Answer(body, headers={"ETag": '"1"'})


def test_an_order_by_text_a_budget_sitemaps_mirrors_and_revisits(tmp_path):
    job = tmp_path / "job"
    with Web(3, answer) as web, Redis(tmp_path) as redis, redis.fetcher("--stay", "--workers", 2) as fetcher:
        flags = ["--redis", redis.url, "--delay", 0, "--sitemaps", "--skip-mirrors", "-s", "EGOR_MAX_LAG=inf"]
        says(fetcher, "Waiting for a planner")
        os.kill(int(Path(f"/proc/{fetcher.pid}/task/{fetcher.pid}/children").read_text()), signal.SIGKILL)
        says(fetcher, "Starting another")
        says(fetcher, "Waiting for a planner", 2)

        focus = ["--order", "query", "--query", "sail boat", "--max-pages", 4]
        egor("crawl", web.url(SHOP), "--job", job, *flags, *focus)
        first = [url for url in web.pages() if url != web.url(SHOP, "/sitemap.xml")]
        first.remove(web.url(SHOP, "/llms.txt"))  # which no budget counts
        assert len(first) == 4 and web.url(SHOP, "/z") in first

        egor("crawl", web.url(ORIGINAL), web.url(MIRROR), "--job", job, *flags)
        known, since = rows(job), len(web.hits)
        assert len(web.pages()) == len(set(web.pages()))
        assert known[web.url(SHOP, "/unlinked")]["state"] == "fetched"
        assert sum(row["reason"] == "mirror" for row in known.values()) > PAGES / 4

        pages = {url for url, row in known.items() if row["status"] == 200 and not url.endswith(".xml")}
        with start("recrawl", job, "--continuous", "--every", 1, *flags) as planner:
            wait_for(lambda: not Counter([*pages] * 2) - Counter(web.pages(since)), 90)
            planner.send_signal(signal.SIGINT)
            assert "Traceback" not in planner.finish().stderr

    again = [hit for hit in web.hits[since:] if web.url(hit.site, hit.path) in pages]
    assert {hit.headers.get("if-none-match") for hit in again} == {'"1"'}
    stored = [record for record in records(job) if record.url in pages]
    assert sorted(record.url for record in stored if record.type == "response") == sorted(pages)
    assert {record.url for record in stored if record.type == "revisit"} == pages
    assert json.loads(egor("status", job, "--json").stdout)["requests"] >= 3 * len(pages)


def test_fetchers_get_the_halves_of_meta_robots_and_an_embeds_referer(tmp_path):
    def answer(hit):
        text = f'<meta name="robots" content="none"><img src="{web.url(1, "/i.png")}">'
        return Answer(page("/held", text=text)) if hit.path == "/" else Answer("", 404)

    with Web(2, answer) as web, Redis(tmp_path) as redis, redis.fetcher():
        flags = ["--redis", redis.url, "--delay", 0, "--types", "all", "-s", "EGOR_OBEY_NOINDEX=false"]
        flags += ["-s", f"EGOR_ALLOWED_NETWORKS={web.host(1)}"]
        said = egor("crawl", web.url(0), "--job", tmp_path / "job", *flags).stderr
    assert web.pages() == [web.url(0), web.url(1, "/i.png")] and web.hits[-1].headers["referer"] == web.url(0)
    assert "1 link held back by nofollow" in said and "not stored" not in said


def test_a_paused_address_reaches_a_fetcher_that_never_saw_the_429(tmp_path):
    def answer(hit):
        return (
            Answer("", 404) if hit.path == "/robots.txt" else Answer("", 429, headers={"Retry-After": "3600"})
        )

    job = tmp_path / "job"
    with (
        Web(1, answer) as web,
        Redis(tmp_path) as redis,
        name_server(lambda name: web.host(0)) as (server, _),
    ):
        seeds = [f"http://site{n}.test:{web.port}/" for n in range(20)]
        flags = ["--redis", redis.url, "--delay", 0, "-s", "EGOR_ADDRESS_CONCURRENCY=1"]
        for some in (seeds[:10], seeds):
            with redis.fetcher("-s", f"EGOR_NAMESERVERS={server}"):
                said = egor("crawl", *some, "--job", job, *flags).stderr
            assert len(web.pages()) == 3
    assert "hosts at its address ask for a pause" in said
    assert {rows(job)[seed]["reason"] for seed in seeds[10:]} == {"host-asked-to-wait"}


def test_a_trap_ends_by_the_marks_that_a_fetcher_sends(tmp_path):
    def answer(hit):
        year = hit.path.partition("?year=")[2]
        return Answer(page(f"/cal?year={int(year) + 1}", text="No events")) if year else Answer("", 404)

    job = tmp_path / "job"
    with Web(1, answer) as web, Redis(tmp_path) as redis, redis.fetcher():
        flags = ["--redis", redis.url, "--delay", 0, "--max-pages", 200, "-s", "EGOR_MAX_SAME_PAGES=10"]
        said = egor("crawl", web.url(0, "/cal?year=1"), "--job", job, *flags).stderr
    assert 10 < len(web.pages()) < 50 and "Traps: 1 URL left out" in said
    assert [row["reason"] for row in rows(job).values() if row["reason"]] == ["trap-same-pages"]
