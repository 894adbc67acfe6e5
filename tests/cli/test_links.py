import gzip
import io
import json
from argparse import Namespace

import brotli
import pytest

from egor_scrapy.cli.links import run
from egor_scrapy.errors import BadInput, Damaged
from egor_scrapy.job.seeds.depth_lines import read_depth_lines
from egor_scrapy.rules.urls import UrlForm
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


def test_another_tools_links_are_printed_at_depth_one():
    printed = egor("robot.HtmlParser", "-m", "-a", input=gzip.compress(b"".join(RECORDS))).stdout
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
    assert "torn: record 2 is cut short. Skipped: 1 record;" in done.stderr


def test_links_go_on_after_damage_and_an_empty_file_is_no_fault(tmp_path, capfd):
    def links(data):
        (tmp_path / "a").write_bytes(data)
        run(Namespace(input=[], files=[str(tmp_path / "a")], embeds=False, json=False))

    links(b"")
    with pytest.raises(BadInput, match="holds no WARC record"):
        links(b"http://a.example/\n")
    first, second = (gzip.compress(FOREIGN[name]) for name in ("plain", "moved"))
    with pytest.raises(Damaged, match="record 1 is cut short"):
        links(first[:30])
    with pytest.raises(Damaged, match="record 1 cannot be unpacked"):
        links(first[:-8] + bytes(8) + second)
    assert capfd.readouterr().out == f"1 {SITE}/moved\n"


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
