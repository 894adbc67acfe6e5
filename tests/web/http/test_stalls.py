import asyncio
import time

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.compression import decode_reply
from tests.web.http.servers import HELLO, outcome, stalls_after


def test_time_for_which_the_process_was_busy_is_not_held_against_a_server(serve, with_client):
    def soon(peer):
        peer.request()
        time.sleep(0.1)
        peer.send(HELLO)

    async def scenario(client):
        asyncio.get_running_loop().call_soon(asyncio.get_running_loop().call_soon, time.sleep, 1)
        return await asyncio.gather(*(outcome(client, each.query(timeout=0.7)) for each in servers))

    servers = serve(soon), serve(stalls_after())
    reply, failure = with_client(scenario)
    assert reply.body == b"hello" and reply.latency < 0.7
    assert failure.reason is Reason.TIMEOUT


def test_a_stall_just_as_a_reply_ends_does_not_cost_the_reply(serve, with_client, monkeypatch):
    def slowly(*arguments, **named):
        time.sleep(0.3)
        return decode_reply(*arguments, **named)

    def hello(peer):
        peer.request()
        peer.send(HELLO)

    monkeypatch.setattr("egor_scrapy.web.http.client.decode_reply", slowly)
    query = serve(hello).query()
    assert with_client(lambda client: client.fetch(query)).body == b"hello"
