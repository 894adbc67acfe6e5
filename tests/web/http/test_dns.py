import asyncio
import socket
import struct

import pytest
import uvloop

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.dns import MAX_LOOKUPS_AT_ONCE, Resolver
from egor_scrapy.web.http.messages import DownloadFailed


class Names:
    """A lookup and a clock that a test controls."""

    def __init__(self, answer=(["192.0.2.1"], 100), **options):
        self.answer, self.asked, self.now = answer, [], 0.0
        self.running = self.most_running = 0
        self.resolver = Resolver(lookup=self.lookup, clock=lambda: self.now, **options)

    async def lookup(self, host):
        self.asked.append(host)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await (asyncio.Event().wait() if self.answer is None else asyncio.sleep(0))
        self.running -= 1
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer

    def resolve(self, *hosts):
        async def together():
            return await asyncio.gather(*map(self.resolver.resolve, hosts), return_exceptions=True)

        return asyncio.run(together())


def test_literals_and_localhost_need_no_lookup():
    resolver = Names().resolver
    assert resolver.cached("192.0.2.9") == ("192.0.2.9",)
    assert resolver.cached("[::1]") == resolver.cached("::1") == ("::1",)
    assert resolver.cached("localhost") == resolver.cached("a.b.LOCALHOST.") == ("127.0.0.1", "::1")
    assert (
        resolver.cached("notlocalhost") is resolver.cached("localhost.test") is resolver.cached("h1") is None
    )


def test_callers_share_one_lookup_and_get_ipv4_first():
    names = Names((["2001:db8::1", "192.0.2.1", "192.0.2.1"], 100))
    assert set(names.resolve(*["a.test"] * 5)) == {("192.0.2.1", "2001:db8::1")}
    assert names.asked == ["a.test"]


@pytest.mark.parametrize(("ttl", "kept"), [(0, 60), (100, 100), (10**9, 3600)])
def test_an_answer_is_kept_for_its_ttl_within_bounds(ttl, kept):
    names = Names((["192.0.2.1"], ttl))
    names.resolve("a.test")
    names.now = kept - 1
    assert names.resolver.cached("a.test") == ("192.0.2.1",)
    names.now = kept
    assert names.resolver.cached("a.test") is None


@pytest.mark.parametrize(("answer", "kept"), [(([], 0), 300), (OSError("refused"), 0.5), (None, 0.5)])
def test_a_missing_name_is_remembered_long_and_a_transient_failure_briefly(answer, kept):
    names = Names(answer, timeout=0.01 if answer is None else 10)
    assert names.resolve("a.test")[0].reason is Reason.DNS
    names.now = kept - 0.1
    with pytest.raises(DownloadFailed, match=r"a\.test"):
        names.resolver.cached("a.test")
    names.now = kept
    assert names.resolver.cached("a.test") is None


def test_lookups_at_once_and_the_cache_are_bounded():
    names, hosts = Names(size=10), [f"h{n}.test" for n in range(200)]
    assert set(names.resolve(*hosts)) == {("192.0.2.1",)}
    assert names.most_running == MAX_LOOKUPS_AT_ONCE
    assert sum(names.resolver.cached(host) is not None for host in hosts) == 10


def test_a_cancelled_caller_leaves_the_others_waiting_until_close():
    async def scenario():
        resolver = Names(None).resolver
        first, second = (asyncio.create_task(resolver.resolve("a.test")) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        await asyncio.wait([first])
        assert not second.done()
        await resolver.close()
        with pytest.raises(DownloadFailed, match="stopped"):
            await second

    asyncio.run(scenario())


class NameServer(asyncio.DatagramProtocol):
    """Knows www.test, fails for broken.test, and denies the rest (RFC 1035 4.1)."""

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, caller):
        question = data[12 : data.index(b"\0", 12) + 5]
        code = {b"\3www\4test\0": 0, b"\6broken\4test\0": 2}.get(question[:-4].lower(), 3)
        record = b""
        if code == 0 and question[-4:-2] == b"\0\1":
            record = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 120, 4) + socket.inet_aton("192.0.2.5")
        header = data[:2] + struct.pack("!5H", 0x8180 | code, 1, bool(record), 0, 0)
        self.transport.sendto(header + question + record, caller)


@pytest.mark.parametrize("new_loop", [asyncio.SelectorEventLoop, uvloop.new_event_loop])
def test_the_default_lookup_asks_a_name_server(new_loop):
    async def scenario():
        loop = asyncio.get_running_loop()
        server, _ = await loop.create_datagram_endpoint(NameServer, local_addr=("127.0.0.1", 0))
        resolver = Resolver(nameservers=[f"127.0.0.1:{server.get_extra_info('sockname')[1]}"])
        try:
            assert await resolver.resolve("www.test") == ("192.0.2.5",)
            with pytest.raises(DownloadFailed, match="no such host"):
                await resolver.resolve("gone.test")
            with pytest.raises(DownloadFailed, match="failed"):
                await resolver.resolve("broken.test")
        finally:
            await resolver.close()
            server.close()

    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(scenario())
