"""The connection to Redis, and what to do when it fails."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import redis
import redis.asyncio
from redis import exceptions

from egor_scrapy.errors import BadInput, EgorError, printable

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")
RETRY_SECONDS = 0.2
_REFUSAL_SECONDS = 2.0  # Redis may refuse writes and answer reads, so an answer this soon proves nothing
FAILURES = (exceptions.RedisError, OSError)
_TRANSIENT = (exceptions.OutOfMemoryError, exceptions.ReadOnlyError, exceptions.MasterDownError)
# redis-py has no class for these: too few replicas, a failed save, a long script, a cluster in flux.
_TRANSIENT_CODES = re.compile(r"\b(?:NOREPLICAS|MISCONF|BUSY|TRYAGAIN|CLUSTERDOWN) ")
_REPLY_FORM = re.compile(r"(?<=[?&])(?:protocol|decode_responses)=[^&]*")
EXAMPLE_URL = "such as redis://:PASSWORD@host:6379/0, or rediss://... for TLS"


def _connect(kind: Any, url: str | None = None, **parameters: Any) -> Any:
    return kind.from_url(url, **parameters) if url else kind(**parameters)


class RedisClient:
    def __init__(
        self, parameters: dict[str, Any], name: str, *, connect_seconds: float | None, quiet: bool = False
    ) -> None:
        """`parameters` are redis-py's, and may hold a "url". `name` is the crawl's, and begins every key.

        If Redis has never answered after `connect_seconds`, calls raise: the URL is probably wrong.
        A `quiet` client does not log that Redis is away, as another does.
        """
        self.name, self._quiet = name, quiet
        self._parameters: dict[str, Any] = parameters | {
            "decode_responses": False,
            "protocol": 2,
            "retry": None,
        }
        if url := self._parameters.get("url"):  # what a URL says would win
            self._parameters["url"] = _REPLY_FORM.sub("", url)
        self.redis: Any = _connect(redis.asyncio.Redis, **self._parameters)
        self.redis.connection_pool.make_connection()  # it raises if a parameter is unknown
        used = self.redis.connection_pool.connection_kwargs
        self.address = used.get("path") or f"{used.get('host', 'localhost')}:{used.get('port', 6379)}"
        self._give_up_after = connect_seconds
        self._password = used.get("password")
        self._failing_since: float | None = None
        self._refusing_until = 0.0

    def key(self, *words: str) -> str:
        return ":".join([self.name, *words])

    def blocking_client(self) -> Any:
        return _connect(redis.Redis, **self._parameters)

    async def retry(self, call: Callable[[], Awaitable[_Result]]) -> _Result:
        """Repeat a call until Redis answers. Raises EgorError if waiting cannot help."""
        while True:
            try:
                result = await call()
            except FAILURES as error:
                self.failed(error)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self.answered()
                return result

    def answered(self) -> None:
        self._give_up_after = None
        if self._failing_since is not None and time.monotonic() >= self._refusing_until:
            if not self._quiet:
                logger.info("Redis at %s answers again.", self.address)
            self._failing_since = None

    def failed(self, error: Exception) -> None:
        cause = printable(str(error).replace(self._password, "***") if self._password else str(error))
        cause = cause[:200].rstrip(". ") or type(error).__name__
        if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
            raise BadInput(
                f"Redis at {self.address} refuses the user name or password. Give it in REDIS_URL, "
                f"{EXAMPLE_URL}, or in the environment as EGOR_REDIS_PASSWORD. "
                f"The user needs the keys {self.key('*')}."
            ) from None
        is_transient = isinstance(error, _TRANSIENT) or _TRANSIENT_CODES.search(str(error))
        if isinstance(error, exceptions.ResponseError) and not is_transient:
            raise EgorError(
                f"Redis at {self.address} refuses a command: {cause}. Egor needs Redis 6.2 or later, "
                f"and the keys {self.key('*')} to itself."
            ) from None
        now = time.monotonic()
        if is_transient:
            self._refusing_until = now + _REFUSAL_SECONDS
        if self._failing_since is None:
            self._failing_since = now
            if not self._quiet:
                logger.warning("Waiting for Redis at %s: %s.", self.address, cause)
        if self._give_up_after is not None and now - self._failing_since >= self._give_up_after:
            raise EgorError(
                f"Cannot reach Redis at {self.address}: {cause}. Start it, or correct REDIS_URL."
            ) from None

    async def close(self) -> None:
        await self.redis.aclose()
