import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.web.http.compression import decode, decode_reply, zstd
from egor_scrapy.web.http.messages import DownloadFailed

PAGE = b"<html>" + random.Random(0).randbytes(6000).hex(" ", 3).encode()
PACKERS = {
    "gzip": (b"gzip", gzip.compress),
    "zlib": (b"deflate", zlib.compress),
    "raw": (b"deflate", lambda data: zlib.compress(data, wbits=-15)),
    "brotli": (b"br", lambda data: brotli.compress(data, quality=4)),
    "zstd": (b"zstd", zstd.compress),
}
LABELS = [b"gzip", b"X-GZIP", b"deflate", b"br", b"zstd"]
each_packer = pytest.mark.parametrize(("label", "pack"), PACKERS.values(), ids=PACKERS)


def decoded(payload, label=None, max_size=0, kind=b"text/html"):
    headers = {b"content-type": [kind]} | ({b"content-encoding": [label]} if label else {})
    return decode(payload, headers, max_size)


@each_packer
@pytest.mark.parametrize("page", [PAGE, b"<p>hi", b""], ids=["long", "short", "empty"])
def test_each_coding_is_undone_under_its_label(label, pack, page):
    assert decoded(pack(page), label) == decoded(pack(page), label.upper()) == (page, False)


@each_packer
def test_junk_after_the_stream_is_ignored(label, pack):
    assert decoded(pack(PAGE) + b"\n<!-- cached -->", label) == (PAGE, False)


@each_packer
def test_a_stream_cut_short_gives_its_start(label, pack):
    page = PAGE * 20 + random.Random(1).randbytes(50_000)
    body, cut = decoded(pack(page)[:-100], label)
    assert (page.startswith(body), len(body) > len(PAGE), cut) == (True, True, False)


@each_packer
@pytest.mark.parametrize("kept", [30, 3000, -20])
def test_a_page_whose_stream_is_cut_short_is_a_failure(label, pack, kept):
    headers, payload = {b"content-encoding": [label]}, pack(PAGE)[:kept]
    with pytest.raises(DownloadFailed, match="cut short"):
        decode_reply(200, headers, payload, 0)
    as_stored = decode(payload, headers, 0)
    assert decode_reply(404, headers, payload, 0) == as_stored
    assert decode_reply(200, headers, payload, 0, was_cut=True) == as_stored


@each_packer
def test_junk_a_wrong_label_and_the_limit_are_no_failure(label, pack):
    for payload in (pack(PAGE) + b"\n<!-- cached -->", PAGE, b"", b"%PDF-1.4\n\0\1" * 99, pack(PAGE * 9)):
        headers = {b"content-encoding": [label]}
        assert decode_reply(200, headers, payload, 50_000) == decode(payload, headers, 50_000)


@each_packer
def test_only_a_body_over_the_limit_is_cut(label, pack):
    assert decoded(pack(PAGE), label, len(PAGE)) == (PAGE, False)
    assert decoded(pack(PAGE), label, len(PAGE) - 1) == (PAGE[:-1], True)
    assert decoded(pack(PAGE * 200), label) == (PAGE * 200, False)


@each_packer
def test_a_bomb_is_cut_in_bounded_memory(label, pack):
    bomb = pack(b" " * 40_000_000)
    tracemalloc.start()
    try:
        assert decoded(bomb, label, 100_000) == (b" " * 100_000, True)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("label", [*LABELS, b"utf-8", b"identity", b"none", b","])
def test_a_label_on_plain_bytes_changes_nothing(label):
    rests = [b"<p>some text", b'"a", 1, 2]', b"^2 is a square", b'<html><a href="/x">a link</a>\n' * 30]
    texts = [bytes([first]) + rest for first in (*b"\t\n\r", *range(32, 127)) for rest in rests]
    for plain in [
        PAGE,
        b"",
        b"User-agent: *\n",
        PAGE.decode().encode("utf-16"),
        b"%PDF-1.4\n\0\1" * 99,
        *texts,
    ]:
        assert decoded(plain, label) == (plain, False)


@pytest.mark.parametrize(("label", "pack"), [PACKERS["gzip"], PACKERS["zstd"]])
def test_members_are_joined_but_not_without_end(label, pack):
    assert decoded(pack(b"a") + pack(b"") + pack(PAGE), label) == (b"a" + PAGE, False)
    assert decoded(pack(b"a") + pack(b"") * 30_000, label) == (b"a", True)


def test_gzip_may_have_a_file_name_and_a_wrong_checksum():
    packed = gzip.compress(PAGE)
    assert (
        decoded(packed[:3] + b"\x08" + packed[4:10] + b"a.html\0" + packed[10:-8] + bytes(8), b"gzip")[0]
        == PAGE
    )


def test_stacked_codings_are_undone_last_first():
    assert decoded(brotli.compress(gzip.compress(PAGE), quality=1), b"gzip, br")[0] == PAGE
    assert decoded(gzip.compress(PAGE), b"gzip, gzip")[0] == PAGE


def test_a_coding_that_is_not_named_is_not_guessed():
    packed = gzip.compress(PAGE)
    assert decoded(packed)[0] == decoded(packed, b"zstd")[0] == packed
    assert decoded(gzip.compress(packed), b"gzip")[0] == packed
    assert decoded(packed, kind=b"application/gzip")[0] == packed


@given(st.sampled_from(list(PACKERS.values())), st.integers(0, 60), st.binary(max_size=8), st.booleans())
def test_damage_never_raises_or_passes_the_limit(packer, at, noise, ends_there):
    label, pack = packer
    packed = pack(PAGE[:2000])
    body, _ = decoded(packed[:at] + noise + (b"" if ends_there else packed[at + len(noise) :]), label, 1500)
    assert len(body) <= 1500
