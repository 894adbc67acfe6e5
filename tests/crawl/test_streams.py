"""What a crawl stores, read back by two WARC readers."""

import gzip
import json
import random
import re
import zlib

import brotli
import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType

from egor_scrapy.version import VERSION
from tests.commands import egor
from tests.crawl.sites import Sites, redirect
from tests.server import Answer, page

BODY = page("/found", text="café").encode()
ODD_HEAD = b"HTTP/1.1 200 Fine By Me\r\ncontent-TYPE:  text/html\r\nX-B: caf\xe9\r\nX-A: 1\r\nX-B: 2\r\n\r\n"


def chunked(body, **headers):
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:7], body[7:], b""))
    return Answer(chunks, headers={"Transfer-Encoding": "chunked"} | headers)


def encoded(body, name):
    return Answer(body, headers={"Content-Encoding": name})


WHOLE = {
    "plain": Answer(BODY),
    "chunked": chunked(BODY),
    "gzip": encoded(gzip.compress(BODY), "gzip"),
    "chunked gzip": chunked(gzip.compress(BODY), **{"Content-Encoding": "gzip"}),
    "deflate": encoded(zlib.compress(BODY), "deflate"),
    "odd head": Answer(raw=ODD_HEAD + BODY),
}
UNASKED = {"brotli": encoded(brotli.compress(BODY), "br"), "mislabelled": encoded(BODY, "gzip")}
CUT = {
    "long": Answer(BODY + random.Random(1).randbytes(200_000)),
    "long in chunks": chunked(BODY + b"x" * 200_000),
    "endless": Answer(BODY, endless=b"x" * 20_000),
    "bomb": encoded(gzip.compress(BODY + b" " * 10**7), "gzip"),
}
TYPED = {
    "/a.pdf": Answer("%PDF", type="application/pdf"),
    "/untyped": Answer("words", type=None),
    "/picture": Answer(type="image/png", endless=(b"x", 0.1)),
    "/wiki/File:A.png": "a page about a picture",
}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crawl")
    with Sites() as web:
        for name, answer in (WHOLE | CUT | UNASKED).items():
            web.serve(name, {"/": answer})
        web.serve("types", TYPED | {"/": page(*TYPED, "/b.png")})
        web.serve(
            "moved", {"/": redirect("/there?utm_source=x&a=1"), "/there?a=1": page("/there?a=1&gclid=2")}
        )
        settings = ["-s", "DOWNLOAD_MAXSIZE=100k", "-s", "EGOR_STREAM_SIZE=20k", "-O", folder / "items.jsonl"]
        flags = ["--job", folder / "job", "--delay", "0", "--timeout", "1m", "--contact", "ann@example.org"]
        web.result = egor("crawl", *web.seeds, *flags, *settings)
        yield web.read(folder / "job")


@pytest.fixture(scope="module")
def by_fastwarc(web):
    bodies = {}
    for path in (web.job / "streams").iterdir():
        with path.open("rb") as file:
            assert all(r.verify_block_digest() for r in ArchiveIterator(file, parse_http=False))
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response, parse_http=False):
                if (url := record.headers["WARC-Target-URI"]) in map(web.at, [*WHOLE, *CUT]):
                    record.parse_http(auto_decode="all")
                    bodies[url] = record.reader.read()
    return bodies


@pytest.mark.parametrize("name", WHOLE)
def test_a_reply_reads_back_the_same_in_warcio_and_fastwarc(web, by_fastwarc, name):
    (record,) = web.stored(name)
    assert record.body == by_fastwarc[web.at(name)] == BODY
    assert record.headers["WARC-IP-Address"] == web.host(web.number(name))
    assert "WARC-Truncated" not in record.headers and "WARC-Payload-Digest" in record.headers


@pytest.mark.parametrize("name", CUT)
def test_a_body_over_the_limit_is_cut_and_marked(web, by_fastwarc, name):
    (record,) = web.stored(name)
    mark = "Egor-Body-Cut" if name == "bomb" else "WARC-Truncated"
    assert record.headers[mark] == "length" and len(record.block) < 103_000
    assert record.body.startswith(BODY) and by_fastwarc[web.at(name)].startswith(BODY)
    assert web.fate(name) == "fetched truncated"


@pytest.mark.parametrize("name", [*WHOLE, *CUT, *UNASKED])
def test_links_are_read_whatever_the_encoding(web, name):
    assert web.asked(name) == ["/", "/found"]


def test_the_head_and_the_encoding_are_kept_as_sent(web):
    assert web.stored("odd head")[0].block == ODD_HEAD + BODY
    assert web.stored("gzip")[0].block.endswith(WHOLE["gzip"].body)


def test_only_encodings_that_warc_readers_unpack_are_asked_for(web):
    assert {hit.headers["accept-encoding"] for hit in web.hits} == {"gzip, deflate"}


def test_streams_rotate_and_each_starts_with_a_warcinfo(web):
    names = [path.name for path in (web.job / "streams").iterdir()]
    assert len(names) > 1 and all(re.fullmatch(r"stream-\d{4}(-\d\d){4}-.*\.warc\.gz", n) for n in names)
    kinds = [record.type for record in web.records]
    assert kinds[0] == "warcinfo" and kinds.count("warcinfo") == len(names)
    assert kinds.count("request") >= kinds.count("response")
    assert all(record.member.startswith(b"WARC/1.1\r\n") for record in web.records)


def test_documents_are_stored_and_other_types_skipped(web):
    assert all(web.stored("types", path) for path in ("/a.pdf", "/untyped", "/wiki/File:A.png"))
    assert web.fate("types", "/picture") == "refused content-type" and not web.stored("types", "/picture")
    assert web.fate("types", "/b.png") == "refused extension" and "/b.png" not in web.asked("types")


def test_tracking_parameters_are_dropped_from_links_and_redirects(web):
    assert web.asked("moved") == ["/", "/there?a=1"]


def test_the_feed_has_a_small_item_for_each_page(web):
    lines = (web.job.parent / "items.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["url"] for line in lines) == sorted(web.pages())
    assert max(map(len, lines)) < 400


def test_the_contact_is_sent_and_messages_stay_off_stdout(web):
    assert {hit.headers["user-agent"] for hit in web.hits} == {f"Egor/{VERSION} (+ann@example.org)"}
    assert web.result.stdout == "" and "--contact" not in web.result.stderr
