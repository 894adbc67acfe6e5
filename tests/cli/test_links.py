import gzip
import io
import json

import brotli
import pytest

from egor_scrapy.errors import BadInput, Damaged
from egor_scrapy.job.seeds.depth_lines import read_depth_lines
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.warc.read import read_records
from egor_scrapy.web.warc.write import Capture
from tests.commands import egor

SITE = "http://a.example"


def record(kind, url, block, extra=""):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{extra}Content-Length: {len(block)}"
    return head.encode() + b"\r\n\r\n" + block + b"\r\n\r\n"


def reply(body, extra="", status=200):
    return f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\n{extra}\r\n".encode() + body


def link(name):
    return f"<a href='/{name}'>".encode()


def chunks(data):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (data[:5], data[5:], b""))


CHUNKED, GZIP = "Transfer-Encoding: chunked\r\n", "Content-Encoding: gzip\r\n"
FOREIGN = {
    "plain": record("response", SITE, reply(link("plain"))),
    "brackets": record("response", f"<{SITE}/>", reply(link("brackets"))),
    "chunks": record("response", SITE, reply(chunks(gzip.compress(link("chunks"))), CHUNKED + GZIP)),
    "stale-labels": record("response", SITE, reply(link("stale-labels"), CHUNKED + GZIP)),
    "brotli": record("response", SITE, reply(brotli.compress(link("brotli")), "Content-Encoding: br\r\n")),
    "interim": record("response", SITE, b"HTTP/1.1 100 Continue\r\n\r\n" + reply(link("interim"))),
    "resource": record("resource", SITE, link("resource"), "content-type:\r\n text/html\r\n"),
    "moved": record("response", SITE, reply(link("no"), "Location: /moved\r\n", 301)),
    "revisit": record("revisit", SITE, reply(b"", "Location: /revisit\r\n", 302)),
    "noindex": record("response", SITE, reply(link("noindex"), "X-Robots-Tag: noindex\r\n")),
}
SILENT = [
    record("warcinfo", "", b"software: other\r\n"),
    record("request", SITE, b"GET / HTTP/1.1\r\n\r\n"),
    record("response", "dns:a.example", b"20200101 a.example. 1 IN A 192.0.2.1"),
    record("response", SITE, b"not HTTP" + link("no")),
    record("revisit", SITE, b""),
    record("response", SITE, reply(link("no"), status=404)),
    record("response", SITE, reply(b"<meta name=robots content=nofollow>" + link("no"))),
    record("response", f"{SITE}/robots.txt", reply(link("no"))),
    record("resource", "metadata://gnu.org/wget.log", link("no"), "Content-Type: text/html\r\n"),
    record("metadata", SITE, b"outlink: http://a.example/no E img/@src\r\n"),
]
RECORDS = [*SILENT, *FOREIGN.values()]
PACKINGS = {
    "plain": b"".join,
    "whole": lambda records: gzip.compress(b"".join(records)),
    "each": lambda records: b"".join(map(gzip.compress, records)),
    "twice": lambda records: gzip.compress(b"".join(map(gzip.compress, records))),
}


def read(data):
    return read_records(io.BufferedReader(io.BytesIO(data)), "a.warc")


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_gives_the_same_records(packing):
    found = list(read(PACKINGS[packing](RECORDS)))
    assert len(found) == len(RECORDS)
    assert found == list(read(b"".join(RECORDS)))


@pytest.mark.parametrize("packing", ["plain", "whole", "each"])
def test_a_file_cut_at_any_byte_gives_its_whole_records_and_then_an_error(packing):
    pack, two = PACKINGS[packing], RECORDS[-2:]
    data, whole = pack(two), list(read(pack(two)))
    ends = {"plain": [len(two[0]), len(data)], "whole": [], "each": [len(pack(two[:1]))]}[packing]
    for size in range(1, len(data)):
        found, failed = [], False
        try:
            for each in read(data[:size]):
                found.append(each)
        except Damaged:
            failed = True
        assert found == whole[: len(found)]
        assert failed != any(0 <= end - size <= (4 if packing == "plain" else 0) for end in ends), size
        assert found or size <= (ends or [len(data)])[0]


def test_another_kind_of_file_is_refused_and_an_empty_one_is_not():
    assert list(read(b"")) == []
    with pytest.raises(BadInput, match="not a WARC"):
        list(read(b"http://a.example/\n"))


def test_another_tools_links_are_printed_at_depth_one():
    printed = egor("robot.HtmlParser", "-m", "-a", input=PACKINGS["whole"](RECORDS)).stdout
    assert printed.splitlines() == [f"1 {SITE}/{name}" for name in FOREIGN]


def test_our_links_are_one_deeper_and_redirects_and_embeds_are_not():
    def stored(block, role=""):
        return Capture(f"{SITE}/", 0, 4, "", b"", role).stored(block, b"", chunked=False, truncated="")[0]

    members = [
        stored(reply(link("link") + b"<img src=/image>")),
        stored(reply(b"", "Location: /moved\r\n", 301)),
        stored(reply(link("no")), "robots"),
        Capture(f"{SITE}/", 0, 6, "", b"").unstored("noindex", 200, [f"{SITE}/noindex"]),
    ]
    printed = egor("links", "-", "--json", "--embeds", input=b"".join(members)).stdout
    found = {row["url"].removeprefix(SITE): row["depth"] for row in map(json.loads, printed.splitlines())}
    assert found == {"/link": 5, "/image": 4, "/moved": 4, "/noindex": 7}


def test_a_bad_file_is_named_and_hides_no_links(tmp_path):
    (tmp_path / "torn").write_bytes(FOREIGN["plain"] + FOREIGN["moved"][:-20])
    (tmp_path / "good").write_bytes(FOREIGN["chunks"])
    done = egor("links", "-i", "missing", "torn", "good", cwd=tmp_path, check=False)
    assert done.stdout == f"1 {SITE}/plain\n1 {SITE}/chunks\n"
    assert done.returncode == 4
    assert "missing cannot be read" in done.stderr
    assert "torn is cut short after 1 whole record," in done.stderr


def test_a_rendered_page_gives_the_links_and_routes_of_its_dom(tmp_path):
    def rendered(name, headers=""):
        capture = Capture(f"{SITE}/{name}", 0, 2, "", b"GET / HTTP/1.1\r\n\r\n")
        records, _ = capture.stored(reply(b"", headers), link(f"{name}-sent"), chunked=False, truncated="")
        return records + capture.conversion(link(f"{name}-made") + link(f"{name}#/route"))[0]

    (tmp_path / "stream").write_bytes(rendered("app") + rendered("shut", "X-Robots-Tag: nofollow\r\n"))
    said = egor("links", tmp_path / "stream").stdout
    urls = [f"{SITE}/app-sent", f"{SITE}/app#/route", f"{SITE}/app-made"]
    assert said.splitlines() == [f"3 {url}" for url in urls]
    lines = read_depth_lines(io.BytesIO(said.encode()), "in", UrlForm(), pytest.fail, routes=True)
    assert list(lines) == [(url, 3) for url in urls]
