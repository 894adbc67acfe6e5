"""Files that pages embed from other sites."""

import json
import socket

import msgspec
import pytest

from egor_scrapy.job.store.manifest import Manifest, write_manifest
from tests.commands import egor, rows, scrapy_crawl
from tests.crawl.sites import disallow, redirect
from tests.server import Answer, page

IMAGE = Answer(b"PNG", type="image/png")


def images(*urls):
    return "".join(f'<img src="{url}">' for url in urls)


def serve_cdn(sites):
    sheet = f'<link rel="stylesheet" href="{sites.at("cdn", "/t.css")}">'
    there = [sites.at("cdn", path) for path in ("/shut.png", "/moved.png", "/gone.png")]
    sites.serve(
        "a", {"/docs/?v=1": page(sites.at("cdn"), text=sheet + images("/own.png", *there))}, seed="/docs/?v=1"
    )
    front = '<link rel="sitemap" href="/map.xml"><meta http-equiv="refresh" content="0; url=/welcome">'
    routes = {
        "/robots.txt": disallow("/shut", f"Sitemap: {sites.at('cdn', '/named.xml')}"),
        "/t.css": Answer("@font-face{src:url(f.woff2)}", type="text/css"),
        "/moved.png": redirect(sites.at("a", "/back.png")),
        "/gone.png": redirect("/front"),
        "/front": page("/prices", text=front + images("/logo.png")),
    }
    sites.serve("cdn", routes, seed=None)


TAKEN = ["/f.woff2", "/front", "/gone.png", "/moved.png", "/t.css"]


@pytest.mark.parametrize("workers", [1, 2])
def test_another_site_gives_what_a_page_needs_and_none_of_its_pages(sites, job, workers):
    serve_cdn(sites)
    shy = '<meta name="referrer" content="no-referrer">' + images("/i.png")
    sites.serve("shy", {"/": page(text=shy), "/i.png": IMAGE})
    login = {"HTTPAUTH_USER": "me", "HTTPAUTH_PASS": "secret"}
    sites.crawl(job, scope="prefix", types="all", EGOR_SITEMAPS=1, EGOR_WORKERS=workers, **login)
    assert sites.asked("cdn") == TAKEN
    assert all("authorization" in hit.headers for hit in sites.hits_of("a"))
    assert not any("authorization" in hit.headers for hit in sites.hits_of("cdn"))
    assert "1 embedded file refused by robots.txt" in sites.log
    sent = {sites.url(hit.site, hit.path): hit.headers.get("referer") for hit in sites.hits}
    expected = {
        sites.at("a", "/docs/?v=1"): None,
        sites.at("a", "/own.png"): sites.at("a", "/docs/?v=1"),
        sites.at("a", "/back.png"): sites.at("a"),  # shortened on its way through the other site
        sites.at("cdn", "/robots.txt"): None,
        sites.at("cdn", "/t.css"): sites.at("a"),
        sites.at("cdn", "/front"): sites.at("a"),
        sites.at("cdn", "/f.woff2"): sites.at("cdn", "/t.css"),
        sites.at("shy", "/i.png"): None,
    }
    assert {url: sent[url] for url in expected} == expected


def test_allowed_domains_keep_embeds_in_scope_until_the_user_says_any(sites, job):
    serve_cdn(sites)
    sites.crawl(job, types="all", allowed_domains=sites.host(sites.number("a")), REFERER_ENABLED=False)
    assert not sites.hits_of("cdn") and not any("referer" in hit.headers for hit in sites.hits)
    assert "4 embedded files refused, for being on another site" in sites.log
    assert json.loads(egor("status", job, "--json").stdout)["left_out"] == {"embeds-scope": 4}
    assert "--embeds any takes it" in egor("why", job, sites.at("cdn", "/t.css")).stdout
    scrapy_crawl(job, None, EGOR_EMBEDS="any")
    assert sites.asked("cdn") == TAKEN


def test_the_address_guard_judges_an_embeds_host(sites, job):
    serve_cdn(sites)
    sites.crawl(job, types="all", EGOR_ALLOWED_NETWORKS=None)
    assert not sites.hits_of("cdn") and "4 embedded files refused, for an address" in sites.log


def test_a_job_from_before_the_choice_keeps_to_its_sites(sites, job):
    serve_cdn(sites)
    sites.crawl(job)
    fields = json.loads((job / "job.json").read_text())
    del fields["options"]["embeds"]
    write_manifest(job, msgspec.convert(fields, Manifest))
    scrapy_crawl(job, None, types="all")
    assert "/own.png" in sites.asked("a") and not sites.hits_of("cdn")


def test_a_dead_host_of_embeds_is_named_and_leaves_the_crawl_finished(sites, job, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        there = [sites.at("cdn", "/respelled.png"), sites.at("cdn", "/late.png")]
        sites.serve("a", {"/": page(text=images(*there, *(f"{dead}{n}.png" for n in range(100))))})
        routes = {
            "/respelled.png": redirect("/respelled.png;jsessionid=1"),
            "/late.png": [Answer(status=403), IMAGE],
        }
        sites.serve("cdn", routes, seed=None)
        sites.crawl(job, types="all", RETRY_TIMES=0, EGOR_ALLOWED_NETWORKS="127.0.0.0/8")
        assert "101 embedded files that could not be fetched" in sites.log and "are left" not in sites.log
        assert f"100 at {dead} (robots-unreachable)" in sites.log and f"1 at {sites.at('cdn')}" in sites.log
        assert {hit.headers.get("referer") for hit in sites.hits_of("cdn")[1:]} == {sites.at("a")}
        never_asked = next(url for url, row in rows(job).items() if dead in url and not row["reason"])
        assert "its host was put off (robots-unreachable" in egor("why", job, never_asked).stdout
        assert f"{job}: finished" in egor("status", job).stdout
        egor("report", job, "-o", tmp_path / "report.html")
        assert "Finished with" in (tmp_path / "report.html").read_text()

        sites.seeds.append(dead)
        sites.crawl(job, RETRY_TIMES=0, EGOR_ALLOWED_NETWORKS="127.0.0.0/8")
    assert sites.fate("cdn", "/late.png") == "fetched"
    assert "are left" in sites.log and "stopped, with URLs left" in egor("status", job).stdout
