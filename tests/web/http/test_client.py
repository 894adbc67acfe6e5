import asyncio
import gzip
import socket
import struct
from dataclasses import replace

import pytest

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.client import Client
from egor_scrapy.web.http.messages import Query
from tests.web.http.servers import HELLO, OK, always, once, outcome, stalls_after


def endless(head, piece):
    def script(peer):
        peer.request()
        peer.send(head)
        while True:
            peer.send(piece)

    return script


@pytest.fixture
def silent_port():
    """A listener on 127.0.0.1 whose queue is full, so that connecting to it hangs."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        yield full.getsockname()[1]


def test_a_reply_keeps_both_heads_and_the_payload_as_sent(serve, fetch):
    zipped = gzip.compress(b"<p>page")
    head = b"HTTP/1.1 200 Fine\r\nX: caf\xe9\r\ncontent-ENCODING: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    server = serve(always(head + b"%x\r\n%b\r\n0\r\n\r\n" % (len(zipped), zipped)))
    reply = fetch(server.query("/a|b%2f?c=[1]#top", headers=[(b"User-Agent", b"egor")]))
    sent = b"GET /a|b%%2f?c=[1] HTTP/1.1\r\nHost: site.test:%d\r\nUser-Agent: egor\r\n\r\n" % server.port
    assert [reply.request_head] == server.requests == [sent]
    assert (reply.head, reply.payload, reply.body) == (head, zipped, b"<p>page")
    assert (reply.status, reply.chunked, reply.address, reply.truncated) == (200, True, "127.0.0.1", "")


def test_a_body_is_sent_with_its_true_length(serve, fetch):
    server = serve(always())
    fetch(server.query(method="POST", body=b"a=1", headers=[(b"content-length", b"99")]))
    assert server.requests[0].endswith(b"%d\r\nContent-Length: 3\r\n\r\na=1" % server.port)


def test_nothing_in_a_query_can_add_a_line_to_the_request(serve, fetch):
    server = serve(always())
    sent, *refused = fetch(
        server.query("/a b\r\nX: 1", host="user:secret@site.test", headers=[(b"A", b"1\r\nB: 2")]),
        server.query(headers=[(b"A: 1\r\nB", b"2")]),
        server.query(method="GET / HTTP/1.1\r\n"),
        server.query(host="a\r\nb"),
    )
    expected = (
        b"GET /a%%20b%%0D%%0AX:%%201 HTTP/1.1\r\nHost: site.test:%d\r\nA: 1  B: 2\r\n\r\n" % server.port
    )
    assert server.requests == [sent.request_head] == [expected]
    assert {failure.reason for failure in refused} == {Reason.INTERNAL_ERROR}


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (once(b""), Reason.CONNECTION_LOST),
        (once(HELLO[:-1]), Reason.CONNECTION_LOST),
        (once(b"220 mail ready\r\n"), Reason.BAD_REPLY),
        (lambda peer: peer.send(b"SSH-2.0-x\r\n"), Reason.BAD_REPLY),
    ],
)
def test_a_failure_names_its_cause_and_is_not_tried_again(serve, fetch, script, reason):
    server = serve(script)
    assert fetch(server.query()).reason is reason
    assert len(server.clients) == 1


def test_a_reset_is_not_the_end_of_a_body(serve, fetch):
    def script(peer):
        once(OK + b"\r\nhalf")(peer)
        peer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    assert fetch(serve(script).query()).reason is Reason.CONNECTION_LOST


@pytest.mark.parametrize("script", [stalls_after(HELLO[:-1]), endless(OK + b"\r\n", b"x")])
def test_one_deadline_covers_the_whole_reply(serve, fetch, script):
    failure = fetch(serve(script).query(timeout=0.2))
    assert (failure.reason, failure.detail) == (Reason.TIMEOUT, "no whole reply within 0.2 s")


@pytest.mark.parametrize(
    "script",
    [
        endless(OK + b"\r\n", b"x" * 4096),
        endless(OK + b"Content-Length: 99999999999\r\n\r\n", b"x" * 4096),
        endless(OK + b"Transfer-Encoding: chunked\r\n\r\n", b"400\r\n" + b"x" * 1024 + b"\r\n"),
        once(OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"x" * 10**6)),
    ],
)
def test_a_body_over_the_limit_is_cut_there(serve, fetch, script):
    reply = fetch(serve(script).query(max_size=100_000))
    assert (reply.body, reply.truncated) == (b"x" * 100_000, "length")


def test_an_unwanted_body_is_not_waited_for(serve, fetch):
    server = serve(stalls_after(OK + b"Content-Type: image/png\r\n\r\nPNG"))
    reply = fetch(server.query(wants_body=lambda _, headers: headers[b"content-type"] != [b"image/png"]))
    assert (reply.skipped, reply.payload, reply.body) == (True, b"", b"")


def test_a_callback_that_raises_fails_only_its_fetch(serve, fetch):
    server = serve(always())
    failure, reply = fetch(server.query(wants_body=lambda *_: 1 / 0), server.query())
    assert (failure.reason, reply.body) == (Reason.INTERNAL_ERROR, b"hello")


def test_a_refused_connection_says_so(fetch, closed_port):
    failure = fetch(Query(f"http://site.test:{closed_port}/", [], ["127.0.0.1"], 20, 0))
    assert failure.reason is Reason.CONNECT
    assert failure.detail == f"cannot connect to site.test:{closed_port}: connection refused"


def test_only_the_given_addresses_are_tried(serve, fetch):
    server = serve(always())
    assert fetch(server.query(host="127.0.0.1", addresses=[])).reason is Reason.CONNECT
    assert not server.clients


def test_a_connection_that_hangs_is_a_failure_to_connect(fetch, silent_port):
    assert (
        fetch(Query(f"http://site.test:{silent_port}/", [], ["127.0.0.1"], 0.1, 0)).reason is Reason.CONNECT
    )


def test_a_dead_address_leaves_time_for_the_next(serve, fetch, silent_port, closed_port, monkeypatch):
    monkeypatch.setattr("egor_scrapy.web.http.connect.MAX_SECONDS_BEFORE_NEXT_ADDRESS", 0.05)
    for port in (silent_port, closed_port):
        query = serve(always(), address="127.0.0.2", port=port).query()
        assert fetch(replace(query, addresses=["127.0.0.1", "127.0.0.2"])).address == "127.0.0.2"


def test_requests_leave_from_the_bound_address(serve, fetch):
    server = serve(always())
    fetch(server.query(), bind_address="127.0.0.3")
    assert server.clients == ["127.0.0.3"]
    with pytest.raises(BadInput, match="eth0"):
        Client(bind_address="eth0")


def test_abort_fails_running_and_waiting_fetches_but_not_later_ones(serve, with_client):
    slow, quick = serve(stalls_after()), serve(always())

    async def scenario(client):
        fetches = asyncio.gather(*(outcome(client, slow.query()) for _ in range(3)))
        while len(slow.requests) < 2:
            await asyncio.sleep(0.001)
        client.abort()
        client.abort()
        assert [failure.reason for failure in await fetches] == [Reason.CONNECTION_LOST] * 3
        assert (await client.fetch(quick.query())).body == b"hello"

    with_client(scenario, max_connections=2)


def test_a_fetch_cancelled_at_any_step_gives_back_its_connection(serve, with_client, authority):
    slow, quick = serve(stalls_after(), tls=authority.context("site.test")), serve(always())

    async def scenario(client):
        for steps in range(20):
            task = asyncio.create_task(client.fetch(slow.query()))
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert (await client.fetch(quick.query())).body == b"hello"

    with_client(scenario, max_connections=1, ca_file=authority.file)
