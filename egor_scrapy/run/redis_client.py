"""The connection to Redis that scrapy-redis's settings describe."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from redis.exceptions import RedisError
from scrapy.settings import BaseSettings
from scrapy_redis import connection, defaults

from egor_scrapy.cluster.redis.client import EXAMPLE_URL, RedisClient
from egor_scrapy.errors import BadInput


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
    for name in ("redis_cls", "retry_on_timeout"):  # RedisClient chooses the class, and repeats every call
        parameters.pop(name, None)
    return parameters


def redis_client(
    settings: BaseSettings, crawl_name: str, *, connect_seconds: float | None, quiet: bool = False
) -> RedisClient:
    try:
        return RedisClient(_parameters(settings), crawl_name, connect_seconds=connect_seconds, quiet=quiet)
    except (ValueError, TypeError, RedisError):
        raise BadInput(
            f"REDIS_URL or REDIS_PARAMS cannot be used: give a URL {EXAMPLE_URL}, with any / ? # @ of the "
            "password written as %2F %3F %23 %40, and JSON with parameters that redis-py knows."
        ) from None
