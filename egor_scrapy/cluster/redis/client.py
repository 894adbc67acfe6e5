"""The connection to Redis, made from scrapy-redis's settings, and what to do when it fails."""

import asyncio
import logging
import os
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis import exceptions
from scrapy.settings import BaseSettings
from scrapy_redis import connection, defaults

from egor_scrapy.errors import BadInput, EgorError, printable

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")
RETRY_SECONDS = 0.2
FAILURES = (exceptions.RedisError, OSError)
_PASSING = (exceptions.OutOfMemoryError, exceptions.ReadOnlyError, exceptions.MasterDownError)
_EXAMPLE = "such as redis://:PASSWORD@host:6379/0, or rediss://... for TLS"


def _parameters(settings: BaseSettings) -> dict[str, Any]:
    given = {key: settings[name] for name, key in connection.SETTINGS_PARAMS_MAP.items() if settings[name]}
    parameters: dict[str, Any] = defaults.REDIS_PARAMS | {"socket_connect_timeout": 5}
    if password := os.environ.get("EGOR_REDIS_PASSWORD"):
        parameters["password"] = password
    parameters |= settings.getdict("REDIS_PARAMS") | given
    if "url" in parameters:
        parts = urlsplit(parameters["url"])
        if (parts.scheme != "unix" and not re.fullmatch(r"/?\d*", parts.path)) or "@" in parts.fragment:
            raise ValueError  # most likely a password with a / or # in it, of which the rest would be shown
        if "@" in parts.query and "password=" not in parts.query:
            raise ValueError
    parameters.pop("retry_on_timeout")  # every call is repeated here
    return parameters | {"decode_responses": False, "protocol": 2, "retry": None}


class Link:
    def __init__(self, settings: BaseSettings, name: str) -> None:
        self.name = name
        try:
            self._parameters = _parameters(settings)
            self.redis: Any = connection.get_redis(**self._parameters | {"redis_cls": redis.asyncio.Redis})
            self.redis.connection_pool.make_connection()
        except (ValueError, TypeError, exceptions.RedisError):
            raise BadInput(
                f"REDIS_URL or REDIS_PARAMS cannot be used: give a URL {_EXAMPLE}, with any / ? # @ of the "
                "password written as %2F %3F %23 %40, and JSON with parameters that redis-py knows."
            ) from None
        used = self.redis.connection_pool.connection_kwargs
        self.place = used.get("path") or f"{used.get('host', 'localhost')}:{used.get('port', 6379)}"
        self.patience: float | None = None  # seconds, if Redis must answer soon or be taken for a slip
        self._password = used.get("password")
        self._failing_since: float | None = None

    def key(self, *words: str) -> str:
        return ":".join([self.name, *words])

    def blocking_client(self) -> Any:
        return connection.get_redis(**self._parameters | {"redis_cls": redis.Redis})

    async def persist(self, call: Callable[[], Awaitable[_Result]]) -> _Result:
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
        if self._failing_since is not None:
            logger.info("Redis at %s answers again.", self.place)
        self._failing_since = self.patience = None

    def failed(self, error: Exception) -> None:
        cause = printable(str(error).replace(self._password, "***") if self._password else str(error))
        cause = cause[:200].rstrip(". ") or type(error).__name__
        if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
            raise BadInput(
                f"Redis at {self.place} refuses the user name or password. Give it in REDIS_URL, {_EXAMPLE}, "
                f"or in the environment as EGOR_REDIS_PASSWORD. The user needs the keys {self.key('*')}."
            ) from None
        if isinstance(error, exceptions.ResponseError) and not isinstance(error, _PASSING):
            raise EgorError(
                f"Redis at {self.place} refuses a command: {cause}. Egor needs Redis 6.2 or later, "
                f"and the keys {self.key('*')} to itself."
            ) from None
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
            logger.warning("Waiting for Redis at %s: %s.", self.place, cause)
        if self.patience is not None and now - self._failing_since >= self.patience:
            raise EgorError(
                f"Cannot reach Redis at {self.place}: {cause}. Start it, or mend REDIS_URL."
            ) from None

    async def close(self) -> None:
        await self.redis.aclose()
