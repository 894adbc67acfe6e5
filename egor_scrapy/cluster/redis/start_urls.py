"""Seeds that are pushed to Redis, as scrapy-redis takes them: URLs, or JSON objects with a "url"."""

import asyncio
import json
import logging
from pathlib import Path

from egor_scrapy.cluster.redis.client import RedisClient
from egor_scrapy.errors import BadInput
from egor_scrapy.job.seeds import address as typed
from egor_scrapy.job.store import inbox
from egor_scrapy.rules.urls import UrlForm

logger = logging.getLogger(__name__)

_AT_ONCE = 5000
_MOST_WARNINGS = 20


class StartUrls:
    def __init__(
        self, client: RedisClient, key: str, job: Path, form: UrlForm, *, is_last_source: bool
    ) -> None:
        """`is_last_source` says that the spider has no start() that could still give a URL."""
        self._is_last_source = is_last_source
        self._client, self._key, self._job, self._form = client, key, job, form
        self._warnings = 0

    async def take(self) -> bool:
        """Move some to the job's inbox, on disk before any leaves Redis. Returns whether there were any."""
        kind, items = await self._client.retry(self._peek)
        if items:
            await asyncio.to_thread(lambda: inbox.post(self._job, filter(None, map(self._seed, items))))
            await self._client.retry(lambda: self._remove(kind, items))
        return bool(items)

    def refuse_if_needed(self) -> None:
        """For a job that has finished with no URL at all."""
        if self._is_last_source:
            raise BadInput(
                f"There are no seeds. Give a URL or a file of URLs, push some to {self._key} in Redis, "
                "or wait for them with --stay (EGOR_STAY)."
            )

    async def _peek(self) -> tuple[bytes, list[bytes]]:
        redis = self._client.redis
        if (kind := await redis.type(self._key)) == b"none":
            return kind, []
        if kind == b"set":
            return kind, await redis.srandmember(self._key, _AT_ONCE)
        return kind, await (redis.zrevrange if kind == b"zset" else redis.lrange)(self._key, 0, _AT_ONCE - 1)

    async def _remove(self, kind: bytes, items: list[bytes]) -> None:
        pipeline = self._client.redis.pipeline(transaction=False)
        if kind == b"list":
            for item in items:  # by value, as more may have been pushed at either end
                pipeline.lrem(self._key, 1, item)
        else:
            (pipeline.srem if kind == b"set" else pipeline.zrem)(self._key, *items)
        await pipeline.execute()

    def _seed(self, item: bytes) -> tuple[str, bool] | None:
        text = typed.visible(item.decode("utf-8", "replace"))
        if text.startswith("{"):
            try:
                fields = json.loads(text)
                if str(fields.get("method", "GET")).upper() != "GET":
                    self._warn(str(fields["url"]), "is not a GET request")
                    return None
                text = str(fields["url"]).strip()
            except (ValueError, KeyError, RecursionError):
                self._warn(text, 'is not JSON with a "url"')
                return None
        if (address := typed.address(text)) and (url := self._form.url(address[0])):
            return url, address[1]
        self._warn(text, "is not an http or https URL")
        return None

    def _warn(self, text: str, fault: str) -> None:
        self._warnings += 1
        level = logging.WARNING if self._warnings <= _MOST_WARNINGS else logging.DEBUG
        logger.log(level, "%s: %s %s; skipped", self._key, typed.shown(text), fault)
