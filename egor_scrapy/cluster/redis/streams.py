"""The two ends of a Redis stream.

The reader makes the stream and keeps it from expiring, and a writer never does. So nothing piles up for
a reader that has gone. An entry is deleted as it is acknowledged, so a stream holds only what is in flight.
"""

from redis.exceptions import ResponseError

from egor_scrapy.cluster.redis.client import RedisClient

Entry = tuple[bytes, bytes]  # id and message

_FIELD, _GROUP = b"m", "egor"
_AT_ONCE = 256
_WAIT_MILLISECONDS = 200


async def append(client: RedisClient, messages: list[tuple[str, bytes]]) -> None:
    """Each message goes to the stream of its key. After a failure, some may go twice."""

    async def attempt() -> None:
        pipeline = client.redis.pipeline(transaction=False)
        for key, message in messages:
            pipeline.xadd(key, {_FIELD: message}, nomkstream=True)
        for outcome in await pipeline.execute(raise_on_error=False):
            if isinstance(outcome, Exception):  # redis-py would put the message into the error's text
                raise outcome

    await client.retry(attempt)


class GroupReader:
    def __init__(self, client: RedisClient, key: str, consumer: str, *, seconds: float) -> None:
        """The stream lasts for `seconds` after the latest `renew`."""
        self.caught_up = False
        self._client, self._key, self._consumer, self._seconds = client, key, consumer, int(seconds)
        self._reclaim_from: bytes | None = b"0-0"

    async def create(self) -> None:
        try:
            await self._client.redis.xgroup_create(self._key, _GROUP, "0", mkstream=True)
        except ResponseError as error:
            if not str(error).startswith("BUSYGROUP"):
                raise
        await self.renew()

    async def renew(self) -> None:
        await self._client.redis.expire(self._key, self._seconds)

    async def read(self) -> list[Entry]:
        """First what was delivered and not acknowledged: to a reader that died, or on a broken connection."""
        return await self._client.retry(self._read)

    async def _read(self) -> list[Entry]:
        redis, key, start = self._client.redis, self._key, self._reclaim_from
        self._reclaim_from, self.caught_up = start or b"0-0", False
        try:
            if start is not None:
                after, entries, *_ = await redis.xautoclaim(key, _GROUP, self._consumer, 0, start, _AT_ONCE)
                self._reclaim_from = None if after == b"0-0" else after
            else:
                found = await redis.xreadgroup(
                    _GROUP, self._consumer, {key: ">"}, _AT_ONCE, _WAIT_MILLISECONDS
                )
                entries = found[0][1] if found else []
                self._reclaim_from, self.caught_up = None, len(entries) < _AT_ONCE
        except ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
            await self.create()  # Redis has started again, empty
            return []
        return [(entry, fields.get(_FIELD, b"")) for entry, fields in entries if fields]

    async def acknowledge(self, entries: list[bytes]) -> None:
        async def attempt() -> None:
            pipeline = self._client.redis.pipeline(transaction=False)
            await pipeline.xack(self._key, _GROUP, *entries).xdel(self._key, *entries).execute()

        if entries:
            await self._client.retry(attempt)

    async def delete(self) -> None:
        await self._client.redis.delete(self._key)
