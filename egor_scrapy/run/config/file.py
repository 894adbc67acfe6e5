"""A crawl in a TOML file. Its keys are the flags in the table of settings, whose rows check each value."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from scrapy.settings import default_settings

from egor_scrapy.errors import BadInput, did_you_mean, printable
from egor_scrapy.run.config.setting import ReadValue
from egor_scrapy.run.config.sites import SITE_KEYS, site_name
from egor_scrapy.run.config.table import TABLE

NAMES = {"seeds": "seeds", "job": "job"} | {
    row.flag.usage.split()[0].removeprefix("--"): name for name, row in TABLE.items() if row.flag
}
_LARGEST = 16 * 2**20
_LISTS = ("seeds", "allowed-domains", "include", "exclude", "allow-post", "order-domains")
_PATHS = {"job", "JOBDIR", "EGOR_CA_FILE"} | {
    name for name, row in TABLE.items() if row.flag and row.flag.usage.endswith(" FILE")
}
_TWINS = {"job": "JOBDIR", "JOBDIR": "job", "depth": "DEPTH_LIMIT", "DEPTH_LIMIT": "depth"}
_SETTINGS = [name for name in (*TABLE, *dir(default_settings)) if name.isupper()]
_KEY = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_LINE = re.compile(rf"\s*(\[*)\s*({_KEY}(?:\s*\.\s*{_KEY})*)\s*[]=]")

Place = tuple[str, ...]


def _line_of(text: str, place: Place) -> int:
    """tomllib keeps no positions. Returns the first line that names the most of a key's path."""
    table: list[str] = []
    best, found = 0, 1
    for number, line in enumerate(text.split("\n"), 1):
        if start := _LINE.match(line):
            keys = [key.strip("\"'") for key in re.findall(_KEY, start[2])]
            table, keys = (keys, keys) if start[1] else (table, table + keys)
            shared = min(len(keys), len(place))
            if shared > best and tuple(keys[:shared]) == place[:shared]:
                best, found = shared, number
    return found


@dataclass
class _ConfigReader:
    path: Path
    text: str
    values: dict[str, Any] = field(default_factory=dict)  # by the names of settings and arguments

    def refuse(self, place: Place, message: str) -> NoReturn:
        raise BadInput(printable(f"{self.path}, line {_line_of(self.text, place)}: {message}"))

    def check(self, place: Place, value: object, read: ReadValue | None) -> None:
        try:
            if read is not None:
                read(value)
        except ValueError as error:
            self.refuse(
                place, f"{place[-1]} cannot be used: give {error}" + "." * (str(error)[-1] not in ".?")
            )

    def check_kind(self, place: Place, value: object) -> None:
        """The readers take any value as text, so a list or a table in the wrong place would pass."""
        if isinstance(value, list) and place[-1] in _LISTS:
            if not all(isinstance(each, str) for each in value):
                self.refuse(place, f"{place[-1]} takes a list of texts, each in quotes.")
        elif isinstance(value, list | dict):
            self.refuse(
                place, f"{place[-1]} takes {'a list, not a table' if place[-1] in _LISTS else 'one value'}."
            )
        elif place[-1] in (*_LISTS, "job", "contact") and not isinstance(value, str):
            self.refuse(place, f"{place[-1]} takes text in quotes.")
        if place[-1] in ("include", "exclude") and "\b" in "".join(value):  # type: ignore[arg-type]
            self.refuse(place, r"in double quotes, \b is a backspace. Put the pattern in single quotes.")

    def table(self, place: Place, value: object, example: str) -> Mapping[str, Any]:
        if not isinstance(value, dict):
            self.refuse(place, f"{place[-1]} must be a table, under a heading such as {example}.")
        return value

    def beside_file(self, name: str) -> str:
        return str(self.path.parent / Path(name).expanduser())

    def put(self, place: Place, name: str, value: Any) -> None:
        if name in self.values:
            self.refuse(place, f"{name} is given twice, under two names. Keep one.")
        self.check(place, value, TABLE[name].read if name in TABLE else None)
        if name == "seeds":
            seeds = [value] if isinstance(value, str) else value
            value = [path if os.path.isfile(path := self.beside_file(s)) else s for s in seeds]  # noqa: PTH113
        self.values[name] = (
            self.beside_file(value) if name in _PATHS and value and isinstance(value, str) else value
        )

    def read(self, document: Mapping[str, Any]) -> None:
        for key, value in document.items():
            if key == "settings":
                self.read_settings(self.table((key,), value, "[settings]"))
            elif key == "sites":
                self.read_sites(self.table((key,), value, '[sites."example.org"]'))
            elif key in NAMES:
                self.check_kind((key,), value)
                self.put((key,), NAMES[key], value)
            elif key in _SETTINGS:
                self.refuse((key,), f"{key} is a setting. Put it under the heading [settings].")
            else:
                keys = [*NAMES, "settings", "sites"]
                hint = did_you_mean(key, keys, otherwise="The keys are the flags of `egor crawl --help`.")
                self.refuse((key,), f'there is no key "{key}".{hint}')

    def read_settings(self, settings: Mapping[str, Any]) -> None:
        for name, value in settings.items():
            place = "settings", name
            if name in NAMES:
                self.refuse(place, f'"{name}" is no setting. Move it above the first heading.')
            if name == "EGOR_CONFIG":
                self.refuse(place, "one file cannot name another. Copy its keys here.")
            is_ours = name.startswith("EGOR") or not name.isupper() or f"EGOR_{name}" in TABLE
            # Any other name may be a setting of the user's own components.
            if name not in _SETTINGS and (is_ours or get_close_matches(name, _SETTINGS, 1, 0.93)):
                hint = did_you_mean(name, _SETTINGS, quote="", otherwise="docs/settings.md lists them.")
                self.refuse(place, f"there is no setting {name}.{hint}")
            self.put(place, name, value)

    def read_sites(self, sites: Mapping[str, Any]) -> None:
        seen = set()
        for name, rules in sites.items():
            self.check(("sites", name), name, site_name)
            if site_name(name) in seen:
                self.refuse(("sites", name), f"{site_name(name)} has two tables. Join them.")
            seen.add(site_name(name))
            for key, value in self.table(("sites", name), rules, '[sites."example.org"]').items():
                place = "sites", name, key
                if isinstance(value, dict):
                    self.refuse(place, 'a name with dots needs quotes, as in [sites."example.org"].')
                if key not in SITE_KEYS:
                    takes = f"A site takes {', '.join(SITE_KEYS)}."
                    hint = did_you_mean(key, SITE_KEYS, otherwise=takes)
                    if key in NAMES:
                        hint = f" {takes} Move it above the first heading."
                    self.refuse(place, f'a site has no key "{key}".{hint}')
                self.check_kind(place, value)
                self.check(place, value, SITE_KEYS[key])
        self.put(("sites",), "EGOR_SITES", sites)


def read_config_file(name: str, *, overridden: Collection[str] = ()) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns its settings and its spider arguments, less those that are `overridden` by flags."""
    path = Path(name).expanduser()
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise BadInput(
                f"{path} is over {_LARGEST >> 20} MB. Keep seeds in a file of their own, and name that."
            )
        reader = _ConfigReader(path, re.sub("\r\n?", "\n", data.decode("utf-8-sig")))
        reader.read(tomllib.loads(reader.text))
    except OSError as error:
        raise BadInput(f"The config file {path} cannot be read: {error.strerror}. Check its name.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = "Text goes in straight quotes, and a pattern with a backslash in single ones: '\\.pdf$'."
        if b"\xc2\xa0" in data:
            advice = f"It has no-break spaces, as text from a web page may: type plain ones. {advice}"
        raise BadInput(f"{path} is not TOML: {printable(str(error))}. {advice}") from None
    kept = {
        name: value
        for name, value in reader.values.items()
        if name not in overridden and _TWINS.get(name) not in overridden
    }
    return {n: v for n, v in kept.items() if n.isupper()}, {n: v for n, v in kept.items() if n.islower()}
