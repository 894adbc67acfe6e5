"""Errors that reach a user as a message and an exit code, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class EgorError(Exception):
    """The message says what happened, where, and what to do."""

    exit_code = 1


class BadInput(EgorError):
    """A seed, setting, argument or file from the user cannot be used."""

    exit_code = 2


class JobInUse(EgorError):
    """Another process is writing the job."""

    exit_code = 3


class Damaged(EgorError):
    """A file of a job does not hold what was written to it."""

    exit_code = 4


class NewerFormat(EgorError):
    """A file was written by a later release."""

    exit_code = 4


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that `word` is most likely a slip for."""
    by_lower = {choice.lower(): choice for choice in choices}
    return by_lower[get_close_matches(word.lower(), by_lower, n=1, cutoff=0)[0]]
