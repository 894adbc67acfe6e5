import gzip
import io
import json
import os
import random
import shutil
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
from warcio.archiveiterator import ArchiveIterator

from egor_scrapy.analysis.export import page_list, wacz
from egor_scrapy.analysis.export.body_query import body_query
from egor_scrapy.analysis.export.cdxj import write_cdxj
from egor_scrapy.analysis.export.surt import surt
from egor_scrapy.analysis.export.wacz import write_wacz
from egor_scrapy.errors import BadInput, Damaged
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.warc.write import Capture
from tests.commands import egor, scrapy_crawl
from tests.documents import pdf
from tests.replay import COLLECTIONS, pywb, tool
from tests.server import Answer, Web, page, site
from tests.viewer import replay_web_page

ODD = "/Caf%C3%A9%20x?b=2&A=1"
ROUTES = {
    "/": page("/chunked", "/gzip", "/moved", "/folder", ODD, "/hidden", text="<title>Home &amp;\né</title>"),
    "/chunked": Answer(
        b"7\r\n<p>in t\r\n9\r\nwo chunks\r\n0\r\n\r\n", headers={"Transfer-Encoding": "chunked"}
    ),
    "/gzip": Answer(gzip.compress(b"<p>was packed"), headers={"Content-Encoding": "gzip"}),
    "/moved": Answer(status=302, headers={"Location": "/target"}),
    "/target": "<p>arrived",
    "/folder": Answer(status=301, headers={"Location": "/folder/"}),
    "/folder/": "<p>the same key as its redirect",
    ODD: "<p>an odd URL",
    "/hidden": '<meta name="robots" content="noindex">',
}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    job = tmp_path_factory.mktemp("replay") / "job"
    with Web(1, site(ROUTES)) as web:
        scrapy_crawl(job, web.url(0), EGOR_STREAM_SIZE=3000)
    return SimpleNamespace(job=job, url=lambda path: web.url(0, path))


def index_of(job):
    write_cdxj(job, out := io.BytesIO())
    return out.getvalue().splitlines()


def test_each_stored_reply_has_a_line_that_leads_to_its_record(crawled):
    lines = index_of(crawled.job)
    entries = [json.loads(line.split(b" ", 2)[2]) for line in lines]
    assert lines == sorted(lines)
    assert sorted(e["url"] for e in entries) == sorted(
        map(crawled.url, {*ROUTES, "/robots.txt"} - {"/hidden"})
    )
    assert len({entry["filename"] for entry in entries}) > 1
    for entry in entries:
        data = (crawled.job / "streams" / entry["filename"]).read_bytes()
        member = gzip.decompress(data[int(entry["offset"]) :][: int(entry["length"])])
        record = next(ArchiveIterator(io.BytesIO(member)))
        assert record.rec_headers["WARC-Target-URI"] == entry["url"]
        assert record.http_headers.get_statuscode() == entry["status"]


def test_a_wacz_lists_pages_and_its_blocks_hold_the_index(crawled, tmp_path):
    write_wacz(crawled.job, tmp_path / "a.wacz")
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        assert {info.compress_type for info in archive.infolist()} == {zipfile.ZIP_STORED}
        _, *pages = map(json.loads, archive.read("pages/pages.jsonl").splitlines())
        _, block = archive.read("indexes/index.idx").splitlines()
        packed = archive.read("indexes/index.cdx.gz")[: json.loads(block.split(b" ", 2)[2])["length"]]
    titles = {each["url"]: each["title"] for each in pages}
    assert set(titles) == set(map(crawled.url, ["/", "/chunked", "/gzip", "/target", "/folder/", ODD]))
    assert titles[crawled.url("/")] == "Home & é"
    assert gzip.decompress(packed).splitlines() == index_of(crawled.job)


def test_a_copy_has_the_title_of_its_original(tmp_path):
    same = "<title>Tides</title><p>" + "High water is at noon. " * 200
    with Web(1, site({"/": page("/a", "/b"), "/a": same, "/b": same})) as web:
        scrapy_crawl(tmp_path / "job", web.url(0))
    assert sum(b"warc/revisit" in line for line in index_of(tmp_path / "job")) == 1
    write_wacz(tmp_path / "job", tmp_path / "a.wacz")
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        assert archive.read("pages/pages.jsonl").count(b'"title": "Tides"') == 2


def test_export_writes_both_formats_by_name_or_by_suffix(crawled, tmp_path):
    index = index_of(crawled.job)
    assert egor("export", crawled.job, "--format", "cdxj").stdout.encode().splitlines() == index
    egor("export", crawled.job, "-o", tmp_path / "a.cdxj")
    assert (tmp_path / "a.cdxj").read_bytes().splitlines() == index
    egor("export", crawled.job, "--format", "wacz", "-o", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert gzip.decompress(archive.read("indexes/index.cdx.gz")).splitlines() == index
    refused = egor("export", crawled.job, "--format", "wacz", check=False)
    assert (refused.returncode, refused.stdout) == (2, "") and "-o pages.wacz" in refused.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.cdxj", "a.zip"]


def test_of_a_running_job_only_what_is_committed_is_written(tmp_path):
    def fetch(url, method, size):
        capture = Capture(url, 1e9, 0, "", method + b" / HTTP/1.1\r\n\r\n")
        body = random.Random(1).randbytes(size)
        records, _ = capture.stored(b"HTTP/1.1 200 OK\r\n\r\n", body, chunked=False, truncated="")
        job.record(Visit(url, 1e9), records)

    with closing(JobWriter(tmp_path / "job")) as job:
        with pytest.raises(BadInput, match="fetched nothing"):
            write_wacz(job.path, tmp_path / "a.wacz")
        fetch("http://a.example/form", b"POST", 10)
        job.commit()
        (stream,) = job.path.glob("streams/*")
        committed = stream.read_bytes()
        fetch("http://a.example/later", b"GET", 2**21)
        assert stream.stat().st_size > len(committed)
        assert [line.split()[:2] for line in index_of(job.path)] == [
            [b"example,a)/form?__wb_method=post", b"20010909014640"]
        ]
        write_wacz(job.path, tmp_path / "a.wacz")
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        assert archive.read(f"archive/{stream.name}") == committed


def test_a_damaged_job_leaves_an_older_wacz_as_it_was(crawled, tmp_path):
    job, out = shutil.copytree(crawled.job, tmp_path / "job"), tmp_path / "a.wacz"
    os.truncate(max(job.glob("streams/*")), 700)
    out.write_text("older")
    with pytest.raises(Damaged):
        write_wacz(job, out)
    assert out.read_text() == "older"
    assert set(tmp_path.iterdir()) == {job, out}


def test_keys_are_those_of_pywb():
    draw = random.Random(5)
    hosts = [
        "example.org",
        "www.Example.org",
        "www2.a.b.example:8080",
        "127.0.0.1:443",
        "[::1]:81",
        "é.example.",
    ]
    pieces = [
        *"/////??&&==aB.;+|~'é #%",
        "%2F",
        "%2e",
        "%252e",
        "..",
        "%26",
        "%3F",
        "%23",
        "%00",
        "a-",
        "x.aspx",
    ]
    pieces += [f"sid={'a1' * 16}", f"PHPSESSID={'b' * 32}", "cfid=1&cftoken=2", f"/(S({'c' * 24}))/", "%0A"]
    urls = [
        normalize(
            f"http{draw.choice(['', 's'])}://{draw.choice(hosts)}/" + "".join(draw.choices(pieces, k=n % 12))
        )
        for n in range(5000)
    ]
    script = (
        "import sys, pywb.utils.canonicalize as c\nfor url in sys.stdin: print(c.canonicalize(url.strip()))"
    )
    theirs = tool("python", "-c", script, input="\n".join(urls)).splitlines()
    assert [(url, key, surt(url)) for url, key in zip(urls, theirs, strict=True) if key != surt(url)] == []


def test_the_bodies_of_posts_go_into_keys_as_in_pywb():
    parts = b'--x\r\nContent-Disposition: form-data; name="a b"\r\n\r\n1&2\r\n--x--\r\n'
    cases = [
        ("application/x-www-form-urlencoded", b"q=tide+tables&page=%32"),
        ("application/x-www-form-urlencoded", b"q=\xff"),
        ("application/json; charset=utf-8", '{"q": "é #", "v": {"q": [1, 2.0, 2.5, true, null]}}'.encode()),
        ("application/json", b"{not"),
        ("application/json", b'{"long": "%b"}' % (b"x" * 5000)),
        ("text/plain", b'{"a": 1}'),
        ("text/plain", b"words"),
        ("multipart/form-data; boundary=x", parts),
        ("application/octet-stream", b"\0\1\2"),
    ]
    script = f"""import io, pywb.warcserver.inputrequest as r
for kind, body in {cases}:
    print(r.MethodQueryCanonicalizer("POST", kind, len(body), io.BytesIO(body)).query or "")"""
    head = b"POST / HTTP/1.1\r\nContent-Type: %b\r\n\r\n"
    ours = [body_query(head % kind.encode() + body) for kind, body in cases]
    assert ours == tool("python", "-c", script).splitlines()


@pytest.mark.parametrize("limit", [zipfile.ZIP64_LIMIT, 3000, 1000, 100])
def test_a_member_has_an_extra_field_in_the_directory_if_it_has_one_in_its_header(
    crawled, tmp_path, monkeypatch, limit
):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
    write_wacz(crawled.job, tmp_path / "a.wacz")
    data = (tmp_path / "a.wacz").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        assert archive.testzip() is None
        for info in archive.infolist():
            in_header = int.from_bytes(data[info.header_offset + 28 :][:2], "little")
            assert bool(in_header) == (info.file_size > limit) and (info.extra or not in_header)


def test_replay_web_page_opens_a_wacz_with_and_without_zip64_and_across_blocks(
    crawled, tmp_path, monkeypatch
):
    write_wacz(crawled.job, tmp_path / "plain.wacz")
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    monkeypatch.setattr(wacz, "_BLOCK_LINES", 1)
    with closing(JobWriter(tmp_path / "job")) as job:
        for path in ["a/", *(f"a-{n}" for n in range(9))]:
            capture = Capture(url := f"http://a.example/{path}", 1e9, 0, "", b"GET / HTTP/1.1\r\n\r\n")
            head, body = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", f"<p>at {path}".encode()
            job.record(Visit(url, 1e9), capture.stored(head, body, chunked=False, truncated="")[0])
        job.commit()
    write_wacz(job.path, tmp_path / "large.wacz")
    with replay_web_page(tmp_path) as show:
        assert show("plain.wacz", crawled.url("/gzip")).text == "was packed"
        assert show("large.wacz", "http://a.example/a/").text == "at a/"


def test_pages_past_the_room_for_text_are_listed_and_counted(crawled, tmp_path, monkeypatch):
    monkeypatch.setattr(page_list, "MOST_TEXT", 1)
    assert write_wacz(crawled.job, tmp_path / "a.wacz") == 5
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        _, *pages = map(json.loads, archive.read("pages/pages.jsonl").splitlines())
    assert [bool(each["text"]) for each in pages] == [True] + [False] * 5


def test_a_wacz_of_a_job_without_all_types_comes_with_a_warning(crawled, tmp_path):
    assert "--types all" in egor("export", crawled.job, "-o", tmp_path / "a.wacz").stderr


def test_the_makers_of_wacz_find_it_valid(crawled, tmp_path):
    write_wacz(crawled.job, tmp_path / "a.wacz")
    assert "the passed WACZ is valid" in tool("wacz", "validate", "-f", tmp_path / "a.wacz")


def test_pywb_replays_from_the_index_and_from_the_wacz(crawled, tmp_path):
    with pywb(crawled.job, tmp_path) as get:
        for collection in COLLECTIONS:
            at = f"/{collection}/2999mp_/"
            for path, text in {
                "/": "Home &amp;",
                "/chunked": "<p>in two chunks",
                "/gzip": "<p>was packed",
                "/target": "<p>arrived",
                "/folder/": "the same key",
                ODD: "an odd URL",
            }.items():
                status, _, body = get(at + crawled.url(path))
                assert status == 200 and text in body, (collection, path)
            status, location, _ = get(at + crawled.url("/moved"))
            assert status == 302 and location.endswith(crawled.url("/target"))
            assert get(at + crawled.url("/hidden"))[0] == 404


def test_links_resolve_in_replay_as_the_pages_spell_them(tmp_path):
    spelt = {
        "/a?id=1&fbclid=x&utm_source=y": "page a",
        "/b;jsessionid=A1B2?q=1": "page b",
        "/caf%c3%a9%7e": "page c",
        "/copy?gclid=1": "page d",
        "/i.svg?_ga=2": "an image",
    }
    long = "page d " * 900
    routes = {
        "/": page(*list(spelt)[:4], "/d", "/go", "/get", text='<img src="/i.svg?_ga=2">'),
        "/a?id=1": "page a",
        "/b?q=1": "page b",
        "/caf%C3%A9~": "page c",
        "/d": long,
        "/copy": Answer(long, wait=0.3),  # stored as a revisit
        "/i.svg": Answer("an image", type="image/svg+xml"),
        "/go": Answer(status=302, headers={"Location": "/e;jsessionid=C3"}),
        "/e": "page e",
        "/get": Answer(pdf("Report"), type="application/octet-stream"),
    }
    with Web(1, site(routes)) as web:
        scrapy_crawl(job := tmp_path / "job", web.url(0), types="all")
    spelt["/e;jsessionid=C3"] = "page e"
    indexed = {json.loads(line.split(b" ", 2)[2])["url"] for line in index_of(job)}
    assert indexed == {web.url(0, path) for path in (*routes, *spelt, "/robots.txt")}
    with pywb(job, tmp_path) as get:
        for collection in COLLECTIONS:
            for path, text in spelt.items():
                status, _, body = get(f"/{collection}/2999mp_/{web.url(0, path)}")
                assert status == 200 and text in body, (collection, path)
    with zipfile.ZipFile(tmp_path / "a.wacz") as archive:
        pages = archive.read("pages/pages.jsonl")
    assert b'/get"' in pages and b"fbclid" not in pages
