"""The flags of the commands that crawl. Those that stand for a setting come from the table of settings."""

import argparse
from typing import Any, Literal

from egor_scrapy.errors import BadInput

Section = Literal["job", "run", "recrawl", "agent", "fetcher"]


def add_setting_flags(group: argparse._ActionsContainer, section: Section) -> None:
    from egor_scrapy.run.config.table import TABLE

    for row in TABLE.values():
        if (flag := row.flag) is None:
            continue
        own_section = "recrawl" if flag.recrawl_only else "job" if row.is_remembered else "run"
        own_section = "agent" if flag.agent_only else own_section
        if not (text := {own_section: flag.help, "fetcher": flag.fetcher_help}.get(section)):
            continue
        name, _, placeholder = flag.usage.partition(" ")
        kind: dict[str, Any]
        if flag.repeatable:
            kind, text = {"action": "append", "metavar": placeholder}, f"{text}; repeatable"
        elif placeholder:
            kind = {"metavar": placeholder}
        elif row.is_remembered:  # it stays on until --no-... turns it off
            kind = {"action": argparse.BooleanOptionalAction}
        else:
            kind = {"action": "store_const", "const": True}
        group.add_argument(name, dest=row.name, help=text, **kind)


def add_flags(parser: argparse.ArgumentParser, *, feeds: bool = True) -> None:
    text = "a TOML file whose keys are these flags' names; a flag wins over it"
    parser.add_argument("--config", dest="EGOR_CONFIG", metavar="FILE", help=text)
    add_setting_flags(parser.add_argument_group("which pages belong to the job"), "job")
    add_setting_flags(parser.add_argument_group("this run"), "run")
    add = parser.add_argument_group("as in Scrapy").add_argument
    add("-s", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    add("-a", action="append", default=[], metavar="NAME=VALUE", help="a spider argument")
    if feeds:
        text = "append an item for each page to FILE"
        add("-o", "--output", dest="o", action="append", metavar="FILE", help=text)
        add("-O", action="append", metavar="FILE", help="the same, but overwrite FILE")
    add("-v", "--verbose", action="store_true", help="show Scrapy's log, and each request")


def _pairs(flag: str, words: list[str]) -> dict[str, str]:
    if not all("=" in word for word in words):
        raise BadInput(f"{flag} takes NAME=VALUE, such as -s DOWNLOAD_DELAY=2 or -a scope=host.")
    return dict(word.split("=", 1) for word in words)


def read_flags(
    arguments: argparse.Namespace, *, not_from_file: tuple[str, ...] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the spider arguments that the flags stand for, with those of the config file."""
    from egor_scrapy.run.config.table import TABLE

    given = vars(arguments)
    flags = {name: value for name, value in given.items() if name in TABLE and value not in (None, [])}
    settings = _pairs("-s", given["s"]) | {name: value for name, value in flags.items() if name.isupper()}
    spider = _pairs("-a", given.get("a", [])) | {
        name: value for name, value in flags.items() if name.islower()
    }
    if not (file := settings.pop("EGOR_CONFIG", "")):
        return settings, spider
    from egor_scrapy.run.config.file import read_config_file

    more_settings, more = read_config_file(file, overridden=[*settings, *spider, *not_from_file])
    return more_settings | settings, more | spider
