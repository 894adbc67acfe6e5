"""Checks of Scrapy's own settings, where a slip would end in a traceback or in a feed that is not written."""

import logging
import os
from pathlib import Path

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object

from egor_scrapy.config.table import REMEMBERED_SETTINGS, SETTINGS
from egor_scrapy.errors import BadInput, did_you_mean, printable

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")
# By the type of a setting's default: how Scrapy reads it, and what that takes.
_KINDS = {
    bool: ("getbool", "true or false"),
    int: ("getfloat", "a number"),
    float: ("getfloat", "a number"),
}


def check_values(settings: BaseSettings) -> None:
    """Those of the command line, which come as text. No value is shown, as it may hold a password."""
    for name in map(str, settings):
        if settings.getpriority(name) != SETTINGS_PRIORITIES["cmdline"]:
            continue
        if name in SETTINGS or name in REMEMBERED_SETTINGS:
            continue
        if kind := _KINDS.get(type(getattr(default_settings, name, None))):
            try:
                getattr(settings, kind[0])(name)
            except (ValueError, TypeError):
                raise BadInput(f"{name} cannot be used: give {kind[1]}.") from None
    if isinstance(level := settings["LOG_LEVEL"], str) and level not in logging.getLevelNamesMapping():
        hint = did_you_mean(level, _LEVELS, quote="", otherwise=f"The levels are {', '.join(_LEVELS)}.")
        raise BadInput(f"There is no LOG_LEVEL {printable(level)}.{hint}")


def check_components(settings: BaseSettings) -> None:
    for name in _COMPONENTS:
        for path, order in settings.getdict(name).items():
            try:
                if order is not None:
                    load_object(path)
            except (ImportError, NameError, ValueError) as error:
                raise BadInput(
                    f"{name} names {path}, which cannot be loaded: {error}. Check it and PYTHONPATH."
                ) from None


def check_feeds(settings: BaseSettings) -> None:
    """Scrapy opens a feed only at its first item, and goes on without it if that fails."""
    for feed in map(str, settings.getdict("FEEDS")):
        if ":" in feed or "%" in feed:
            continue  # not a local file, or its name is not known yet
        path = Path(feed).absolute()
        there = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if there.is_dir() == (there == path) or not os.access(there, os.W_OK):
            raise BadInput(
                f"Items cannot be written to {feed}. Name a file in a folder that you may write to."
            )
