"""Links that are not in a page's body: in PDFs, downloads and sitemaps of other names."""

import gzip
import json
import shutil
import subprocess

from tests.commands import egor, rows, scrapy_crawl, wait_for
from tests.documents import archive, pdf, word
from tests.processes import environment, python
from tests.server import Answer, page


def download(body, **headers):
    return Answer(
        body, type="application/octet-stream", headers={n.replace("_", "-"): v for n, v in headers.items()}
    )


def test_documents_are_told_by_name_or_start_and_their_links_followed_in_a_repair_too(sites, job):
    routes = {
        "/a.pdf": Answer(pdf("Report", link="annex"), type="application/pdf"),
        "/named": download(b"plain words", Content_Disposition='attachment; filename="notes.txt"'),
        "/bare": download(b"\n" + pdf("Minutes", link=sites.at("a", "/minutes"))),
        "/packed": download(gzip.compress(word("<w:p><w:t>Letter</w:t></w:p>")), Content_Encoding="gzip"),
        "/program": Answer(type="application/octet-stream", endless=b"\x7fELF" * 1000),
        "/zip": download(archive({"a.c": "int a;"})),
        "/shut.pdf": Answer(
            pdf("", link="/no"), type="application/pdf", headers={"X-Robots-Tag": "nofollow"}
        ),
        "/broken.pdf": Answer(b"%PDF-1.4 and no more", type="application/pdf"),
    }
    ends = {"/annex": page(*(f"/{n}" for n in range(9))), "/minutes": page(text="end")}
    sites.serve("a", routes | ends | {"/": page(*routes)})
    sites.crawl(job, EGOR_MAX_LINKS=8)
    listed = {url.removeprefix(sites.at("a", "/")): row for url, row in rows(job).items()}
    assert {name for name, row in listed.items() if row["reason"] == "content-type"} == {"program", "zip"}
    assert {"annex", "minutes", "7"} <= set(listed) and not {"no", "8"} & set(listed)
    assert "1 PDF damaged" in sites.log and "1 page with more links" in sites.log
    assert "its links were not read" in egor("why", job, sites.at("a", "/broken.pdf")).stdout
    texts = {row["url"]: row["text"] for row in map(json.loads, egor("export", job).stdout.splitlines())}
    assert [texts[sites.at("a", path)] for path in ("/named", "/bare")] == ["plain words", "Minutes"]

    def left_out():
        return json.loads(egor("status", job, "--json").stdout)["left_out"]

    assert left_out() == {"nofollow": 1, "links-cut": 1, "pdf-unread": 1}
    scrapy_crawl(job, None)  # with the usual limit, so that the pages are read again
    assert left_out() == {"nofollow": 1, "pdf-unread": 1}
    before = set(rows(job))
    shutil.rmtree(job / "journal")
    egor("repair", job)
    assert set(rows(job)) == before and left_out()["pdf-unread"] == 1


def test_other_names_are_tried_only_where_no_sitemap_is_found(sites, job):
    index = Answer("<sitemapindex><sitemap><loc>/posts.xml</loc></sitemap></sitemapindex>", type="text/xml")
    posts = Answer("<urlset><url><loc>/post</loc></url></urlset>", type="text/xml")
    sites.serve("a", {"/": page(), "/sitemap_index.xml": index, "/posts.xml": posts, "/post": page()})
    sites.serve("b", {"/": page(), "/sitemap.xml": posts, "/post": page()})
    sites.crawl(job, EGOR_SITEMAPS=True)
    asked = sites.pages()
    assert {sites.at("a", "/post"), sites.at("b", "/post")} <= set(asked)
    assert sites.at("b", "/sitemap_index.xml") not in asked
    assert {row["state"] for row in rows(job).values()} == {"fetched"}


def test_a_crawl_stops_with_pdfs_queued_and_loses_none_of_their_links(sites, job):
    routes = {f"/{n}.pdf": Answer(pdf(f"No {n}", link=f"/{n}"), type="application/pdf") for n in range(6)}
    sites.serve("a", routes | {"/": page(*routes)})
    slow = (
        "import time; from egor_scrapy.web.pages.links import PageReader as R; read = R.read_pdf;"
        "R.read_pdf = lambda *given: (time.sleep(5), read(*given)); import egor_scrapy.__main__"
    )
    command = python("-c", slow, "crawl", *sites.seeds, "--job", job, "--delay", 0)
    with subprocess.Popen(command, env=environment({}), stderr=subprocess.PIPE, text=True) as running:
        try:
            wait_for(lambda: sum(path in routes for path in sites.asked("a")) >= 2, 90)
        finally:
            running.terminate()
        said = running.communicate(timeout=60)[1]
    assert "Traceback" not in said and "To go on" in said
    states = {url: row["state"] for url, row in rows(job).items() if url.endswith(".pdf")}
    assert "pending" in states.values() and "failed" not in states.values()
    sites.crawl(job)
    assert {f"/{n}" for n in range(6)} <= set(sites.asked("a"))
