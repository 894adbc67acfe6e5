"""The `egor` command. A command's file imports what is heavy only when it runs."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from egor_scrapy import formatting, progress
from egor_scrapy.errors import BadInput, EgorError, as_fault, did_you_mean, printable
from egor_scrapy.version import VERSION

# Each has a file of its name, whose docstring is its help: a summary, a blank line, and examples.
GROUPS = {
    "Crawl": ("demo", "crawl", "add", "fetcher", "agent", "config"),
    "Steer a crawl": ("pause", "resume", "stop", "set"),
    "See what happened": ("status", "urls", "why", "log", "broken", "qa", "report"),
    "Use the pages": ("export", "search", "cat", "duplicates", "mirrors"),
    "Keep them fresh": ("recrawl", "changes", "watch"),
    "Study the links": ("rank", "graph", "compare"),
    "One round at a time": ("process", "links"),
    "Upkeep": ("import", "merge", "compact", "verify", "repair", "completion"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
# The names of the original Egor's programs.
_ALIASES = {"robot.Process": "process", "robot.HtmlParser": "links", "BinaryItemsInput": "urls"}
_INTERRUPTED = 130
_FLAGS_IN_USAGE = 8  # with more, the usage line names only what must be given
_EPILOG = """`egor COMMAND --help` has examples. Data goes to stdout, and --json makes it
JSON Lines. Exit codes: 0 done, 1 failed, 2 bad input, 3 job in use, 4 job
damaged or too new, 130 interrupted."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See `{self.prog} --help`.")


def _doc_lines(name: str) -> list[str]:
    return (import_module(f"egor_scrapy.cli.{name}").__doc__ or name).splitlines()


def summary_of(name: str) -> str:
    return _doc_lines(name)[0].removesuffix(".")


def fill_parser(parser: argparse.ArgumentParser, name: str) -> None:
    module = import_module(f"egor_scrapy.cli.{name}")
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    for action in parser._actions:
        if action.metavar == "JOB":
            action.help = action.help or "the job's folder"


def _parser_of(name: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"egor {name}",
        description="\n".join(_doc_lines(name)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    fill_parser(parser, name)
    if len(parser._actions) > _FLAGS_IN_USAGE:
        parser.usage = " ".join(["%(prog)s", *_required(parser), "[FLAGS]"])
    return parser


def _required(parser: argparse.ArgumentParser) -> Iterator[str]:
    for action in parser._actions:
        if not action.option_strings:
            yield {"*": "[{}...]", "?": "[{}]"}.get(str(action.nargs), "{}").format(action.metavar)
        elif action.required:
            yield f"{action.option_strings[0]} {action.metavar}"


def _overview() -> str:
    lines = ["Egor is a batch web crawler: breadth first, polite, into WARC, and safe to kill."]
    lines += ["usage: egor COMMAND [ARGUMENTS]", ""]
    for title, names in GROUPS.items():
        lines += [title, *(f"  {name:11} {summary_of(name)}" for name in names)]
    return "\n".join([*lines, "", _EPILOG])


def _command(word: str) -> str:
    if (name := _ALIASES.get(word, word)) in COMMANDS:
        return name
    if "://" in word:
        raise BadInput(
            printable(f"A command comes first. To crawl that site: {formatting.command('crawl', word)}")
        )
    hint = did_you_mean(word, COMMANDS, otherwise="See `egor --help`.")
    raise BadInput(printable(f'There is no command "{word}".{hint}'))


def _run(words: list[str]) -> None:
    if not words or words[0] in ("-h", "--help", "help"):
        print(_parser_of(_command(words[1])).format_help().rstrip() if words[1:] else _overview())
        return
    if words[0] == "--version":
        print(f"Egor {VERSION}")
        return
    parser = _parser_of(_command(words[0]))
    arguments, unknown = parser.parse_known_intermixed_args(words[1:])
    if unknown and unknown[0].startswith("-"):
        flags = [flag for action in parser._actions for flag in action.option_strings]
        flag = unknown[0].partition("=")[0]
        hint = did_you_mean(flag, flags, quote="", otherwise=f"See `{parser.prog} --help`.")
        raise BadInput(printable(f"There is no flag {flag}.{hint}"))
    if unknown:
        parser.error(f'"{unknown[0]}" is one argument too many')
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise as_fault(error, getattr(arguments, "job", None) or Path()) from None


def _prepare_output() -> None:
    for number, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:  # it was closed, and a job's file must not take its number
            os.dup2(os.open(os.devnull, os.O_WRONLY), number)
            setattr(sys, name, os.fdopen(number, "w"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale is
    progress.turn_on()


def _end_output() -> None:
    """What cannot be written is dropped here, or Python would report it at exit."""
    progress.wipe()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main() -> None:
    _prepare_output()
    try:
        _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        pass  # the reader has all that it wants
    except OSError as error:
        say(f"egor: The output cannot be written: {error.strerror or error}.")
        sys.exit(EgorError.exit_code)
    except EgorError as error:
        say(f"egor: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    finally:
        _end_output()


def unwind_on_sigterm() -> None:
    """So that drafts are removed and workers ended, as after Ctrl-C."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def say(message: str) -> None:
    """Messages go to stderr, so that stdout holds only data."""
    with suppress(BrokenPipeError):  # the work goes on even if stderr is closed
        print(message, file=sys.stderr, flush=True)
