import asyncio

import pytest
from redis.exceptions import ResponseError

from egor_scrapy.cluster.redis import streams
from egor_scrapy.cluster.redis.client import RedisClient
from egor_scrapy.errors import EgorError
from tests.cluster.servers import Redis


def test_a_lack_of_replicas_is_waited_out_and_the_url_cannot_choose_the_protocol(tmp_path, caplog):
    async def scenario():
        client = RedisClient({"url": f"{redis.url}?protocol=3&db=0"}, "egor", connect_seconds=5)
        reader = streams.GroupReader(client, "egor:s", "me", seconds=60)
        await reader.create()
        assert await reader.read() == []
        redis.client.config_set("min-replicas-to-write", 1)
        asyncio.get_running_loop().call_later(0.3, redis.client.config_set, "min-replicas-to-write", 0)
        await streams.append(client, [("egor:s", b"hello")])
        entries = await reader.read()
        await client.close()
        return [message for _, message in entries]

    with Redis(tmp_path) as redis:
        assert asyncio.run(scenario()) == [b"hello"]
    assert "NOREPLICAS" in caplog.text


def test_only_refusals_that_will_not_pass_end_a_crawl():
    client = RedisClient({}, "egor", connect_seconds=None)
    client.failed(ResponseError("MISCONF Redis is configured to save RDB snapshots"))
    client.failed(ResponseError("Command # 1 (XACK egor:s) of pipeline caused error: BUSY Redis is busy"))
    with pytest.raises(EgorError, match="needs Redis 6"):
        client.failed(ResponseError("unknown command 'XAUTOCLAIM'"))


def test_refused_writes_are_logged_once_though_reads_are_answered(caplog, monkeypatch):
    caplog.set_level("INFO")
    client = RedisClient({}, "egor", connect_seconds=None)
    for now in (0, 1, 2, 3):
        monkeypatch.setattr("time.monotonic", lambda now=now: now)
        client.failed(ResponseError("NOREPLICAS Not enough good replicas to write"))
        client.answered()
    assert len(caplog.messages) == 1
    monkeypatch.setattr("time.monotonic", lambda: 10)
    client.answered()
    assert "answers again" in caplog.messages[1]
