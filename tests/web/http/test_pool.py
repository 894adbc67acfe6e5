import asyncio
import errno

import pytest

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.connection import BytesInFlight, Connection
from tests.web.http.servers import HELLO, OK, always, once


async def until_closed(server):
    while any(thread.is_alive() for thread in list(server.threads)):
        await asyncio.sleep(0.002)


def hangs_up_on_the_second_request(peer):
    once(HELLO)(peer)
    peer.request()


def test_a_connection_is_reused_only_for_its_origin_and_address(serve, fetch):
    server = serve(always())
    moved = serve(always(), address="127.0.0.2", port=server.port)
    fetch(server.query(), server.query("/2"), server.query(host="other.test"), moved.query(), server.query())
    assert (len(server.requests), len(server.clients), len(moved.clients)) == (4, 2, 1)


def test_a_connection_with_stray_bytes_is_not_reused(serve, fetch):
    server = serve(always(HELLO + OK + b"Content-Length: 4\r\n\r\nfake"))
    assert [reply.body for reply in fetch(server.query(), server.query())] == [b"hello"] * 2
    assert len(server.clients) == 2


def test_a_request_lost_on_a_stale_connection_is_sent_again(serve, fetch):
    server = serve(hangs_up_on_the_second_request)
    assert [reply.body for reply in fetch(server.query(), server.query())] == [b"hello"] * 2


def test_a_post_is_never_sent_twice(serve, fetch):
    server = serve(hangs_up_on_the_second_request)
    assert fetch(server.query(), server.query(method="POST"))[1].reason is Reason.CONNECTION_LOST
    assert len(server.requests) == 2


def test_the_oldest_idle_connection_makes_room(serve, with_client):
    old, recent, new = (serve(always()) for _ in range(3))

    async def scenario(client):
        for server in (old, recent, new, recent):
            await client.fetch(server.query())
        await until_closed(old)

    with_client(scenario, max_connections=2, idle_seconds=100)
    assert len(recent.clients) == 1


def test_open_connections_never_pass_the_limit(serve, with_client, monkeypatch):
    server = serve(always())
    made, counts = [], []
    connection_made = Connection.connection_made

    def counting(connection, transport):
        made.append(transport)
        counts.append(sum(not each.is_closing() for each in made))
        connection_made(connection, transport)

    monkeypatch.setattr(Connection, "connection_made", counting)

    async def scenario(client):
        for _ in range(2):
            await asyncio.gather(*(client.fetch(server.query(host=f"h{n % 7}.test")) for n in range(20)))

    with_client(scenario, max_connections=3)
    assert (len(server.requests), max(counts)) == (40, 3)


def test_idle_connections_expire(serve, with_client):
    server = serve(always())

    async def scenario(client):
        await client.fetch(server.query())
        await until_closed(server)

    with_client(scenario, idle_seconds=0.01)


def test_idle_connections_give_way_when_descriptors_run_out(serve, with_client, monkeypatch):
    first, second = serve(always()), serve(always())

    async def scenario(client):
        await client.fetch(first.query())
        loop_class = type(asyncio.get_running_loop())
        create_connection = loop_class.create_connection

        def scarce(*args, **options):
            if first.threads[0].is_alive():
                raise OSError(errno.EMFILE, "Too many open files")
            return create_connection(*args, **options)

        monkeypatch.setattr(loop_class, "create_connection", scarce)
        return await client.fetch(second.query())

    assert with_client(scenario, idle_seconds=100).body == b"hello"


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("framing", [b"Content-Length: 1500000\r\n", b""])
def test_bodies_far_over_the_cap_on_bytes_all_arrive(serve, with_client, authority, secure, framing):
    body = b"0123456789" * 150_000
    server = serve(
        once(OK + framing + b"\r\n" + body), tls=authority.context("site.test") if secure else None
    )

    async def scenario(client):
        return await asyncio.gather(*(client.fetch(server.query()) for _ in range(6)))

    replies = with_client(scenario, max_bytes_in_flight=10_000, ca_file=authority.file)
    assert [len(reply.body) for reply in replies] == [len(body)] * 6


class Reading:
    paused = False

    def pause(self):
        self.paused = True

    def resume(self):
        self.paused = False


def test_over_the_cap_one_large_body_and_all_small_ones_go_on():
    in_flight = BytesInFlight(100, allowance=10)
    readings = first, second, third, small = [Reading() for _ in range(4)]
    for reading, size in zip(readings, (200, 50, 150, 10), strict=True):
        in_flight.hold(reading, size)
    assert [reading.paused for reading in readings] == [False, True, True, False]
    in_flight.release(first)
    assert (second.paused, third.paused) == (True, False)
    in_flight.release(third)
    assert (second.paused, small.paused, in_flight.total) == (False, False, 60)
