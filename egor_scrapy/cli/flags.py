"""Flags that several commands share, so that each is read in one way."""

import argparse
import time
from contextlib import suppress
from datetime import UTC, datetime

from egor_scrapy.errors import BadInput, printable
from egor_scrapy.rules.outcomes import State

THRESHOLD = 0.75


def _limit(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise argparse.ArgumentTypeError("give a whole number, or 0 for all")
    return int(text)


def add_limit(parser: argparse.ArgumentParser, text: str, *, default: int) -> None:
    text += f" (default: {default}; 0 is all)" if default else ""
    parser.add_argument("-n", "--limit", type=_limit, default=default, metavar="N", help=text)


def add_shadow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shadow", action="store_true", help="as the last completed run left the job")


def _share(text: str) -> float:
    try:
        if 0 < (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a number above 0 and at most 1, such as {THRESHOLD}")


def add_threshold(parser: argparse.ArgumentParser, default: float | None = THRESHOLD) -> None:
    text = f"how much of their own text near copies share, from 0 to 1 (default: {THRESHOLD})"
    parser.add_argument("--threshold", type=_share, default=default, metavar="SHARE", help=text)


def add_since(parser: argparse.ArgumentParser) -> None:
    text = "a date or time in UTC, such as 2025-03-01T08:00, or an age: 36h, 7d"
    parser.add_argument("--since", metavar="TIME", help=text)


def read_since(text: str, flag: str = "--since") -> float:
    from egor_scrapy.run.config.values import seconds

    with suppress(ValueError, OverflowError):
        when = datetime.fromisoformat(text.strip())
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    with suppress(ValueError):
        if text.strip()[-1:].isalpha():
            return time.time() - seconds(text)
        if (number := seconds(text)) > 10**8:
            return number  # since 1970
    raise BadInput(
        f'{flag} cannot use "{printable(text)}". Give a date or time, such as 2025-03-01 or '
        "2025-03-01T08:00+01:00, or an age, such as 36h or 7d."
    )


def add_state(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", action="append", help="pending, fetched, failed or refused; repeatable")


def read_states(arguments: argparse.Namespace) -> list[int]:
    from egor_scrapy.run.config import values

    by_label = {state.label: int(state) for state in State}
    try:
        return [
            by_label[values.one_of(by_label)(word)] for word in values.words(",".join(arguments.state or []))
        ]
    except ValueError as error:
        raise BadInput(f"--state takes {error}") from None
