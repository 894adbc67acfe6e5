"""The `egor` command. A command's file imports what is heavy only when it runs."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from egor_scrapy.errors import BadInput, EgorError, as_fault, nearest
from egor_scrapy.version import VERSION

COMMANDS = (
    "crawl",
    "recrawl",
    "add",
    "status",
    "urls",
    "fetcher",
    "verify",
    "repair",
    "process",
    "links",
    "export",
    "search",
    "cat",
    "rank",
    "graph",
    "compare",
    "changes",
    "watch",
    "duplicates",
    "mirrors",
    "demo",
)
# The names of the original Egor's programs.
_ALIASES = {"robot.Process": "process", "robot.HtmlParser": "links", "BinaryItemsInput": "urls"}
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`.")


def _parser_of(name: str) -> argparse.ArgumentParser:
    module = import_module(f"egor_scrapy.cli.{name}")
    parser = _Parser(
        prog=f"egor {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    return parser


def _overview() -> str:
    lines = [f"  {name:10} {(_parser_of(name).description or '').splitlines()[0]}" for name in COMMANDS]
    head = "Egor is a batch web crawler: breadth first, polite, into WARC, and safe to kill."
    usage = "usage: egor COMMAND [ARGUMENTS]"
    return "\n".join([usage, "", head, "", *lines, "", "`egor COMMAND --help` says more. Try `egor demo`."])


def _run(words: list[str]) -> None:
    if not words or words[0] in ("-h", "--help", "help"):
        print(_parser_of(words[1]).format_help() if words[1:2] and words[1] in COMMANDS else _overview())
        return
    if words[0] == "--version":
        print(f"Egor {VERSION}")
        return
    words = [_ALIASES.get(words[0], words[0]), *words[1:]]
    if words[0] not in COMMANDS:
        raise BadInput(f'There is no command "{words[0]}". Did you mean "{nearest(words[0], COMMANDS)}"?')
    parser = _parser_of(words[0])
    arguments, unknown = parser.parse_known_intermixed_args(words[1:])
    if unknown and unknown[0].startswith("-"):
        flags = [flag for action in parser._actions for flag in action.option_strings]
        raise BadInput(
            f"There is no flag {unknown[0]}. Did you mean {nearest(unknown[0].split('=')[0], flags)}?"
        )
    if unknown:
        parser.error(f'"{unknown[0]}" is one argument too many')
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains at exit
    except OSError as error:
        raise as_fault(error, getattr(arguments, "job", None) or Path()) from None


def main() -> None:
    try:
        _run(sys.argv[1:])
    except EgorError as error:
        say(f"egor: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def say(message: str) -> None:
    """Messages go to stderr, so that stdout holds only data."""
    print(message, file=sys.stderr, flush=True)
