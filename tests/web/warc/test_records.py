import gzip
import uuid
from base64 import b32encode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from hashlib import sha1
from io import BytesIO

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from warcio.archiveiterator import ArchiveIterator

from egor_scrapy.web.warc.http_block import split_reply
from egor_scrapy.web.warc.read import parse_record
from egor_scrapy.web.warc.revisits import first_record, revisit_of
from egor_scrapy.web.warc.write import Capture, digest, record_id, warc_date

REQUEST = b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n"
HEADS = [
    b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n",
    b"HTTP/1.0 200\nX-Name:caf\xe9  \xff\nX-Folded: a\n\tb\nno colon\n\n",
]


def records(head, body):
    capture = Capture("http://example.org/", 1e9, 1, "192.0.2.1", REQUEST)
    return capture.stored(head, body, chunked=False, truncated="")[0]


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("body", [b"", b"<p>text\r\n\r\n" * 5000], ids=["empty", "long"])
def test_a_reply_and_its_request_are_stored_byte_for_byte_with_digests_that_warcio_accepts(head, body):
    packed = records(head, body)
    response, rest = first_record(packed)
    assert (response.block, first_record(rest)[0].block) == (head + body, REQUEST)
    assert split_reply(response.block).body() == body
    read = ArchiveIterator(BytesIO(packed), check_digests="raise")
    assert [(r.rec_type, r.content_stream().read()) for r in read] == [("response", body), ("request", b"")]


@pytest.mark.parametrize(("not_modified", "block"), [(False, HEADS[1]), (True, b"")])
def test_a_revisit_keeps_the_head_alone_or_nothing_after_a_304(not_modified, block):
    original, again = (first_record(records(HEADS[1], b"body"))[0] for _ in range(2))
    revisit = first_record(revisit_of(again, original, not_modified=not_modified))[0]
    assert (revisit.kind, revisit.block) == ("revisit", block)
    assert revisit.fields["warc-refers-to"] == original.fields["warc-record-id"]


def test_threads_that_make_records_at_once_do_not_mix_them():
    bodies = [b"%d " % n * 20_000 for n in range(100)]
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda body: records(HEADS[0], body), bodies))
    assert [first_record(each)[0].block for each in made] == [HEADS[0] + body for body in bodies]


def test_a_record_id_is_a_random_uuid():
    ids = {record_id() for _ in range(200)}
    assert len(ids) == 200
    for text in ids:
        parsed = uuid.UUID(text[1:-1])
        assert (parsed.version, parsed.variant, f"<{parsed.urn}>") == (4, uuid.RFC_4122, text)


def test_a_record_cut_at_any_byte_or_followed_by_more_is_refused():
    whole = gzip.decompress(first_record(records(HEADS[0], b"body"))[1])
    assert parse_record(whole).block == REQUEST
    for content in [*(whole[:size] for size in range(len(whole))), whole + b"\r\n"]:
        with pytest.raises(ValueError, match="record"):
            parse_record(content)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_gzipped_body_is_not_compressed_again(chunked):
    text = b" ".join(b"%d" % (number * number) for number in range(5000))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n" + b"Transfer-Encoding: chunked\r\n" * chunked
    capture, body = Capture("http://example.org/", 1e9, 1, "", b""), gzip.compress(text)
    packed = capture.stored(head + b"\r\n", body, chunked=chunked, truncated="")[0]
    assert body in packed
    read = ArchiveIterator(BytesIO(packed), check_digests="raise")
    assert [record.content_stream().read() for record in read] == [text]
    assert len(records(HEADS[0], text)) < len(text) * 0.6


@given(st.binary(), st.floats(-1e10, 1e11))
@example(b"", 1e9 + 0.9999996)
def test_digests_and_dates_are_spelt_as_the_standard_library_spells_them(data, time):
    assert digest(data[:3], data[3:]) == "sha1:" + b32encode(sha1(data).digest()).decode()
    assert warc_date(time) == datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
