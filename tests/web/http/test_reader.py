import pytest
from hypothesis import given
from hypothesis import strategies as st

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.reader import ReplyReader

OK = b"HTTP/1.1 200 OK\r\n"
FIVE = b"Content-Length: 5\r\n\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"

# What comes before the head, the head, and the bytes that must read as "hello".
ACCEPTED = {
    "plain": (b"", OK + FIVE, b"hello"),
    "bare LF": (b"", b"HTTP/1.1 200 OK\nContent-Length: 5\n\n", b"hello"),
    "mixed line ends": (b"", b"HTTP/1.1 200 OK\nContent-Length: 5\n\r\n", b"hello"),
    "blank lines first": (b"\r\n\r\n\n", OK + FIVE, b"hello"),
    "junk first": (b"\xef\xbb\xbf0\r\n", OK + FIVE, b"hello"),
    "no reason": (b"", b"HTTP/1.1 200\r\n" + FIVE, b"hello"),
    "no status": (b"", b"HTTP/1.1 OK\r\n" + FIVE, b"hello"),
    "no version": (b"", b"HTTP 200 OK\r\n" + FIVE, b"hello"),
    "lower case": (b"", b"http/1.1  200 ok\r\n" + FIVE, b"hello"),
    "space before the colon": (b"", OK + b"Content-Length : 5\r\n\r\n", b"hello!"),
    "no colon": (b"", OK + b"nonsense\r\n more\r\n: x\r\n" + FIVE, b"hello"),
    "odd bytes": (b"", OK + b"X-\xe9: caf\xe9\0\r\n" + FIVE, b"hello"),
    "length twice": (b"", OK + b"Content-Length: 5, 5\r\n" + FIVE, b"hello"),
    "length is a word": (b"", OK + b"Content-Length: many\r\n\r\n", b"hello"),
    "length is negative": (b"", OK + b"Content-Length: -1\r\n\r\n", b"hello"),
    "bytes past the length": (b"", OK + FIVE, b"hello world"),
    "ended by closing": (b"", b"HTTP/1.0 200 OK\r\n\r\n", b"hello"),
    "interim replies": (b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hint\r\nLink: x\r\n\r\n", OK + FIVE, b"hello"),
    "chunks": (b"", CHUNKED, b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"),
    "chunks and a length": (b"", CHUNKED[:-2] + b"Content-Length: 2\r\n\r\n", b"5\r\nhello\r\n0\r\n\r\n"),
    "extensions and trailers": (b"", CHUNKED, b"05 ;a=b\r\nhello\r\n0;c\r\nX: y\r\n\r\n"),
    "sloppy chunk endings": (b"", CHUNKED, b"1\nh\n1 \r\ne\r\n\r\n0x3\r\nllo0\r\n"),
    "last chunk with no line end": (b"", CHUNKED, b"5\r\nhello\r\n0"),
    "labelled chunked but not": (b"", CHUNKED, b"hello"),
}

REFUSED = [
    (b"", Reason.CONNECTION_LOST),
    (b"HTT", Reason.CONNECTION_LOST),
    (OK + b"Content-Type: text/html\r\n", Reason.CONNECTION_LOST),
    (OK + FIVE + b"hell", Reason.CONNECTION_LOST),
    (CHUNKED + b"5\r\nhel", Reason.CONNECTION_LOST),
    (CHUNKED + b"5\r\nhello\r\n", Reason.CONNECTION_LOST),
    (CHUNKED + b"2\r\nhello\r\n0\r\n\r\n", Reason.BAD_REPLY),
    (b"220 mail ready\r\n", Reason.BAD_REPLY),
    (b"GET / HTTP/1.1\r\n\r\n", Reason.BAD_REPLY),
    (b"HTTP/1.1 20000 OK\r\n\r\n", Reason.BAD_REPLY),
    (OK + b"Content-Length: 4\r\n" + FIVE + b"hello", Reason.BAD_REPLY),
    (b"HTTP/1.1 100 Go\n\n" * 33 + OK + FIVE + b"hello", Reason.BAD_REPLY),
]


def read(*pieces, **options):
    reader = ReplyReader(**options)
    for piece in pieces:
        if piece and not reader.done:
            reader.feed(piece)
    if not reader.done:
        reader.end()
    return reader


def every_cut(wire):
    yield [wire[at : at + 1] for at in range(len(wire))]
    for at in range(len(wire) + 1):
        yield [wire[:at], wire[at:]]


@pytest.mark.parametrize(("before", "head", "rest"), ACCEPTED.values(), ids=ACCEPTED)
def test_what_browsers_accept_reads_the_same_cut_at_any_byte(before, head, rest):
    for pieces in every_cut(before + head + rest):
        reader = read(*pieces)
        assert (reader.head.status, reader.head.raw, reader.payload()) == (200, head, b"hello")
        assert reader.chunked == (b"chunked" in head and rest != b"hello")


@pytest.mark.parametrize(("wire", "reason"), REFUSED)
def test_a_broken_reply_fails_the_same_cut_at_any_byte(wire, reason):
    for pieces in every_cut(wire):
        with pytest.raises(DownloadFailed) as caught:
            read(*pieces)
        assert caught.value.reason is reason


def test_headers_are_unfolded_and_keep_their_order():
    reader = read(OK + b"A: 1\r\nB :  x\r\n\ty\r\na:\xe9\0!\r\n\r\n")
    assert reader.head.headers == {b"a": [b"1", b"\xe9 !"], b"b": [b"x y"]}


def test_a_redirect_needs_no_blank_line():
    assert read(b"HTTP/1.0 302 Found\r\nLocation: /x\r\n").head.headers == {b"location": [b"/x"]}


def test_a_redirect_counts_though_its_body_never_ends():
    moved = b"HTTP/1.1 301 Moved\r\nLocation: /x\r\n"
    assert read(moved + FIVE + b"he").payload() == b"he"
    reader = ReplyReader()
    reader.feed(moved + b"\r\n")
    assert (reader.done, reader.reusable) == (True, False)


def test_a_head_may_be_long_but_not_endless():
    assert read(OK + b"X: " + b"x" * 250_000 + b"\r\n" + FIVE + b"hello").payload() == b"hello"
    with pytest.raises(DownloadFailed, match="over 256 KiB"):
        read(OK, *[b"X: y\r\n" * 1000] * 50)


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_some_replies_have_no_body_whatever_they_state(method, status):
    reader = read(b"HTTP/1.1 %d X\r\n" % status + FIVE, method=method)
    assert (reader.payload(), reader.reusable) == (b"", True)


@pytest.mark.parametrize("name", ["plain", "ended by closing", "chunks"])
@pytest.mark.parametrize("limit", [1, 4, 5, 6])
def test_only_a_body_over_the_limit_is_cut(name, limit):
    for pieces in every_cut(b"".join(ACCEPTED[name])):
        reader = read(*pieces, max_size=limit)
        assert (reader.payload(), reader.truncated) == (b"hello"[:limit], limit < 5)
        assert not (reader.truncated and reader.reusable)


@pytest.mark.parametrize(
    ("wire", "reusable"),
    [
        (OK + FIVE + b"hello", True),
        (OK + FIVE + b"hello!", False),
        (OK + b"Connection: Upgrade, Close\r\n" + FIVE + b"hello", False),
        (b"HTTP/1.0 200 OK\r\n" + FIVE + b"hello", False),
        (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + FIVE + b"hello", True),
        (CHUNKED + b"0\r\nX: y\r\n\r\n", True),
        (CHUNKED + b"0\r\n", False),
        (CHUNKED + b"0\r\n\r\nmore", False),
    ],
)
def test_a_connection_is_reusable_only_after_a_clean_end(wire, reusable):
    assert read(wire).reusable == reusable


FRAGMENTS = [OK, FIVE, CHUNKED, b"\r\n", b"\n", b"\r", b"5", b"0", b";", b":", b" ", b"HTTP/", b"f" * 17]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=12))
def test_any_bytes_give_a_reply_or_a_named_failure_however_they_are_cut(pieces):
    def result(*parts):
        try:
            reader = read(*parts)
        except DownloadFailed as failure:
            return failure.reason
        return reader.head, reader.payload()

    assert result(*pieces) == result(b"".join(pieces))
