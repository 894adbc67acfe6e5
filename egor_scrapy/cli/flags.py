"""Flags that several commands share, so that each is read in one way."""

import argparse

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.outcomes import State


def _limit(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise argparse.ArgumentTypeError("give a whole number, or 0 for all")
    return int(text)


def add_limit(parser: argparse.ArgumentParser, text: str, *, default: int) -> None:
    text += f" (default: {default}; 0 is all)" if default else ""
    parser.add_argument("-n", "--limit", type=_limit, default=default, metavar="N", help=text)


def add_shadow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shadow", action="store_true", help="as the last completed run left the job")


def add_state(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", action="append", help="pending, fetched, failed or refused; repeatable")


def read_states(arguments: argparse.Namespace) -> list[int]:
    from egor_scrapy.config import values

    by_label = {state.label: int(state) for state in State}
    try:
        return [
            by_label[values.one_of(by_label)(word)] for word in values.words(",".join(arguments.state or []))
        ]
    except ValueError as error:
        raise BadInput(f"--state takes {error}") from None
