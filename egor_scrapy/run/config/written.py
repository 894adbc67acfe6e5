"""Writing a job down as a config file, from its options and the settings that its last crawl was given."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from egor_scrapy import files
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.file import NAMES
from egor_scrapy.run.config.sites import as_given
from egor_scrapy.run.config.table import TABLE

NAME = "settings.json"
_VERSION = 1
_KEYS = {name: key for key, name in NAMES.items()}
_NOT_THE_CRAWLS = ("JOBDIR", "EGOR_CONFIG", "LOG_", "SCRAPY_", "SETTINGS_MODULE")
# Of Scrapy's settings outside the table, those that only name code, and so hold no secret.
_COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")


def last_settings(job: Path) -> dict[str, Any]:
    """None stands for a value that was withheld. A file that is lost or damaged counts as empty."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        fields = json.loads((job / NAME).read_bytes())
        files.check_version(job / NAME, fields["format_version"], _VERSION)
        return dict(fields["settings"])
    return {}


def _plain(name: str, value: object) -> object:
    if isinstance(value, BaseSettings):
        value = dict(value)
    is_safe = name in _COMPONENTS or str(value).lower() in ("true", "false") or isinstance(value, int | float)
    with suppress(TypeError, ValueError):
        if not TABLE[name].secret if name in TABLE else is_safe:
            return json.loads(json.dumps(value))
    return None


def given_settings(settings: BaseSettings) -> dict[str, Any]:
    """What the user gave and the job does not remember. Of a project's own settings, only Egor's count."""
    return {
        name: _plain(name, settings[name])
        for name in map(str, settings)
        if (
            (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["addon"] and not TABLE[name].is_remembered
            if name in TABLE
            else settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]
        )
        and not name.startswith(_NOT_THE_CRAWLS)
    }


def keep_settings(job: Path, given: Mapping[str, Any]) -> None:
    """A run that was given none leaves the last run's. The contact and the delay stay until replaced."""
    before = last_settings(job)
    kept = {name: before[name] for name in ("EGOR_CONTACT", "DOWNLOAD_DELAY") if name in before} | dict(given)
    if given and kept != before:
        files.replace(job / NAME, json.dumps({"format_version": _VERSION, "settings": kept}).encode())


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_toml(key)} = {_toml(each)}" for key, each in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    if isinstance(value, str):
        return '"' + "".join(map(_escaped, value)) + '"'
    return str(value).lower().removesuffix(".0")


def _escaped(letter: str) -> str:
    return "\\" * (letter in '"\\') + letter if letter.isprintable() else f"\\U{ord(letter):08x}"


def _remembered(options: Options) -> dict[str, Any]:
    new = Options(embeds="")
    return {
        name: value
        for name, row in TABLE.items()
        if row.option
        and name not in ("DEPTH_LIMIT", "EGOR_SITES")
        and (value := getattr(options, row.option)) != getattr(new, row.option)
    } | ({"EGOR_SCOPE_RULES": options.scope_rules} if options.scope_rules else {})


def _as_typed(name: str, value: object) -> object:
    """A flag's value is text, even if it is a number."""
    if isinstance(value, str) and isinstance(getattr(TABLE.get(name), "default", None), int | float):
        with suppress(ValueError):
            return json.loads(value)
    return value


def config_lines(seeds: Iterable[str], options: Options, settings: Mapping[str, Any]) -> Iterator[str]:
    values = {name: _as_typed(name, value) for name, value in settings.items()} | _remembered(options)
    # TOML has no null, which is how a component is turned off, but Scrapy reads JSON text as well.
    values |= {n: json.dumps(v) for n, v in values.items() if isinstance(v, dict) and None in v.values()}
    if withheld := [name for name, value in values.items() if value is None]:
        yield f"# Left out, as they may hold secrets: {', '.join(withheld)}"
    yield "seeds = ["
    yield from (f"  {_toml(seed)}," for seed in seeds)
    yield "]"
    values = {name: value for name, value in values.items() if value is not None}
    yield from (f"{_KEYS[name]} = {_toml(value)}" for name, value in values.items() if name in _KEYS)
    tables = {"settings": {name: value for name, value in values.items() if name not in _KEYS}}
    tables |= {f"sites.{_toml(name)}": rules for name, rules in as_given(options.sites).items()}
    for heading, table in tables.items():
        if table:
            yield f"\n[{heading}]"
            yield from (f"{key} = {_toml(value)}" for key, value in table.items())
