"""Print a script with which your shell completes commands and flags.

  egor completion bash > ~/.local/share/bash-completion/completions/egor
  egor completion zsh > ~/.zfunc/_egor
  egor completion fish > ~/.config/fish/completions/egor.fish

The script is complete in itself, so pressing Tab starts no Python. Write it again after an upgrade.
"""

import argparse

from egor_scrapy.cli.main import COMMANDS, fill_parser, summary_of
from egor_scrapy.rules.outcomes import State

_FOLDERS = ("JOB", "DIR")
_FILES = ("FILE", "SEED", "WARC")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell to write it for")


def run(arguments: argparse.Namespace) -> None:
    import shtab

    from egor_scrapy.planner.orders.registry import ORDERS
    from egor_scrapy.rules.options import SCOPES

    # The commands check these themselves, as they take lists or give hints that argparse would not.
    words = {
        "--scope": SCOPES,
        "--embeds": ("any", "scope"),
        "--types": ("html", "documents", "all"),
        "--order": tuple(ORDERS),
        "--state": tuple(state.label for state in State),
    }
    root = argparse.ArgumentParser(prog="egor")
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers()
    for name in COMMANDS:
        parser = commands.add_parser(name, help=summary_of(name))
        fill_parser(parser, name)
        for action in parser._actions:
            if action.option_strings and action.option_strings[0] in words:
                action.choices = words[action.option_strings[0]]
            elif action.metavar in _FOLDERS + _FILES:
                vars(action)["complete"] = shtab.DIRECTORY if action.metavar in _FOLDERS else shtab.FILE
    print(shtab.complete(root, arguments.shell))
