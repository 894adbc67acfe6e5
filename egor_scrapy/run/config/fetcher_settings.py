"""The settings that a planner shares over Redis, and how a fetcher applies them."""

import logging
import urllib.request
from collections.abc import Mapping
from typing import Any

from scrapy.settings import BaseSettings, Settings

from egor_scrapy.run.config.config import is_given
from egor_scrapy.run.config.setting import Sharing
from egor_scrapy.run.config.table import TABLE

logger = logging.getLogger(__name__)

# A fetcher takes no other setting from Redis: some name code to import, or a file to write.
_SENT = [name for name, row in TABLE.items() if row.sharing in (Sharing.SHARED, Sharing.OWN_WINS)]
_IDENTITY = {"EGOR_CONTACT", "USER_AGENT"}  # a fetcher that has either of its own takes neither


def shared_settings(settings: BaseSettings) -> dict[str, Any]:
    values = settings.copy_to_dict()
    return {name: values.get(name) for name in _SENT}


def apply_shared_settings(shared: Mapping[str, Any], settings: Settings) -> None:
    own = {name for name in _SENT if TABLE[name].sharing is Sharing.OWN_WINS and is_given(settings, name)}
    if own & _IDENTITY:
        own |= _IDENTITY
    proxies = urllib.request.getproxies_environment() if settings.getbool("HTTPPROXY_ENABLED") else {}
    if proxies.keys() & {"http", "https", "all"}:
        own.add("EGOR_PROXY")
    values = settings.copy_to_dict()
    for name in _SENT:
        if name in shared and name not in own:
            if is_given(settings, name) and _text(values[name]) != _text(shared[name]):
                logger.info("The planner's %s is used, not this fetcher's.", name)
            if name in settings:
                del settings[name]  # or a dictionary would be merged with the old one
            settings.set(name, shared[name], "cmdline")


def _text(value: object) -> str:
    """A number is text on a command line."""
    return str(value).removesuffix(".0")
