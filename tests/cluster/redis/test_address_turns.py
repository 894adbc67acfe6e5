"""The limit for an address, among fetchers that meet at a real Redis."""

import asyncio
import time
from contextlib import ExitStack, asynccontextmanager
from itertools import accumulate

import pytest

from egor_scrapy.cluster.redis.address_turns import RedisTurns
from egor_scrapy.cluster.redis.client import RedisClient
from egor_scrapy.fetcher.fetcher import Fetcher
from egor_scrapy.fetcher.health import PolitenessSettings
from egor_scrapy.fetcher.pacer import Pacing
from egor_scrapy.fetcher.proxies import Proxies
from egor_scrapy.fetcher.visit import note_reply, rebuilt_reply
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.dns import Resolver
from tests.cluster.servers import Redis
from tests.commands import rows, start
from tests.crawl.stub_dns import name_server
from tests.server import Answer, Web, page, site

ADDRESS = "192.0.2.1"


class OneAddress(Resolver):
    def cached(self, name):
        return (ADDRESS,)


class Side:
    """A fetcher whose hosts are all on one address. It sends nothing: the test ends each request."""

    def __init__(self, redis, folder, *, limit, delay, lease):
        self.reports, self.faults = [], []
        self.turns = RedisTurns(
            RedisClient({"url": redis.url}, "c", connect_seconds=None, quiet=True),
            connections=8,
            lease=lease,
            on_ready=self.on_ready,
            on_fault=self.faults.append,
            job=folder,
        )
        self.fetcher = Fetcher(
            PolitenessSettings(Pacing(delay, per_address=limit)),
            self,
            robots=None,
            resolver=OneAddress(),
            guard=AddressGuard([ADDRESS]),
            proxies=Proxies(use_environment=False),
            hands_back=True,
            shared=self.turns.turns,
        )

    def on_ready(self): ...
    def on_rules(self, ticket, rules): ...

    def on_report(self, report, *, hurry):
        self.reports.append(report)

    def take(self, *names):
        self.fetcher.take([Task(f"http://{name}.test/", 0) for name in names])
        return self

    def started(self):
        if ticket := self.fetcher.next_ticket():
            self.fetcher.start_request(ticket)
        return ticket

    def end(self, ticket, status=200, headers=None):
        note_reply(ticket, rebuilt_reply(status, headers or {}, b"", address=ADDRESS))
        self.fetcher.settle(ticket)


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as server:
        server.client.hset("c:agents:view", "id", "1")
        yield server


@asynccontextmanager
async def sides(redis, folder, count, *, limit=1, delay=0, lease=60):
    made = [Side(redis, folder, limit=limit, delay=delay, lease=lease) for _ in range(count)]
    for side in made:
        side.turns.start()
    try:
        yield made
    finally:
        for side in made:
            await side.turns.close()
    assert not any(side.faults for side in made)


async def until(condition):
    async with asyncio.timeout(20):
        while not (value := condition()):
            await asyncio.sleep(0.002)
    return value


async def never(condition):
    for _ in range(25):
        assert not condition()
        await asyncio.sleep(0.002)


async def in_line(redis, side, place):
    await until(lambda: side.started() or redis.client.hlen(f"c:at:{ADDRESS}") == place)


def test_fetchers_that_wait_are_served_in_turn_and_leave_nothing(redis, tmp_path):
    async def main():
        async with sides(redis, tmp_path, 3) as three:
            side, ticket, order = three[0], await until(three[0].take("a", "b", "c").started), []
            await in_line(redis, three[1].take("d", "e", "f"), 2)
            await in_line(redis, three[2].take("g", "h", "i"), 3)
            for _ in range(8):
                order.append(three.index(side))
                assert not any(each.started() for each in three)
                side.end(ticket)
                [(side, ticket)] = await until(lambda: [(s, t) for s in three if (t := s.started())])
            side.end(ticket)
        return order

    assert asyncio.run(main()) == [0, 1, 2, 0, 1, 2, 0, 1]
    assert not redis.client.keys("c:at:*")


def test_an_address_takes_so_many_starts_in_a_delay_from_all_together(redis, tmp_path):
    async def main():
        starts = []

        async def work(side):
            for _ in range(3):
                starts.append((ticket := await until(side.started)).sent_at)
                side.end(ticket)

        async with sides(redis, tmp_path, 3, limit=2, delay=0.1) as three:
            await asyncio.gather(*(work(side.take("a", "b", "c")) for side in three))
        return starts

    starts = asyncio.run(main())
    assert min(later - start for start, later in zip(starts, starts[2:], strict=False)) >= 0.099


def test_a_turn_outlasts_the_lease_while_its_fetcher_lives_and_no_longer(redis, tmp_path):
    async def main():
        async with sides(redis, tmp_path, 2, lease=0.4) as (one, two):
            await until(one.take("a").started)
            first = redis.client.hvals(f"c:at:{ADDRESS}")
            await until(lambda: redis.client.hvals(f"c:at:{ADDRESS}") not in (first, []))
            await one.turns._loops.stop()  # as a kill would
            assert (await until(two.take("b").started)).host == "b.test"

    asyncio.run(main())


def test_429s_that_different_fetchers_met_pause_the_address_for_all(redis, tmp_path):
    async def main():
        async with sides(redis, tmp_path, 4) as (*three, last):
            for name, side in zip("abc", three, strict=True):
                side.end(await until(side.take(name).started), 429, {b"retry-after": [b"3600"]})
            last.take("d")
            await until(lambda: last.started() or last.reports)
            assert [report.visit.reason for report in last.reports] == [Reason.HOST_ASKED_TO_WAIT]

    asyncio.run(main())


def test_nothing_starts_without_redis_and_it_learns_again_what_is_held(redis, tmp_path):
    async def main():
        async with sides(redis, tmp_path, 2, lease=2) as (one, two):
            ticket = await until(one.take("a").started)
            redis.__exit__()
            await never(two.take("b").started)
            two.fetcher.drop_tasks()
            assert [report.recalled for report in two.reports] == [True] and not two.fetcher.unsettled
            redis.__enter__()
            await in_line(redis, two.take("b"), 2)
            redis.client.hset("c:agents:view", "id", "2")
            two.turns.turns.ask_again(ADDRESS)
            await never(two.started)
            one.end(ticket)
            assert (await until(two.started)).host == "b.test"

    asyncio.run(main())


def test_agents_and_their_workers_share_an_address_from_the_first_request(tmp_path):
    routes = {
        "/robots.txt": Answer("", 404, wait=0.02),
        "/": Answer(page("/a"), wait=0.02),
        "/a": Answer(page(), wait=0.02),
    }
    with (
        Web(1, site(routes)) as web,
        Redis(tmp_path) as redis,
        name_server(lambda name: web.host(0)) as (names, _),
        ExitStack() as stack,
    ):
        seeds = [f"http://site{n}.test:{web.port}/" for n in range(24)]
        flags = ["--redis", redis.url, "--delay", 0, "--wait-for", 2, "-s", "EGOR_LEASE_SECONDS=2"]
        flags += ["-s", "EGOR_ADDRESS_CONCURRENCY=2", "-s", f"EGOR_NAMESERVERS={names}"]
        jobs = [tmp_path / "1", tmp_path / "2"]
        agents = [
            stack.enter_context(start("agent", *seeds, "--job", job, "--workers", job.name, *flags))
            for job in jobs
        ]
        for agent in agents:
            agent.finish()
    now = time.monotonic()
    steps = sorted(step for hit in web.hits for step in ((hit.arrived, 1), (hit.answered or now, -1)))
    assert max(accumulate(change for _, change in steps)) == 2
    fetched = [sum(row["state"] == "fetched" for row in rows(job).values()) for job in jobs]
    assert all(fetched) and sum(fetched) == 48
