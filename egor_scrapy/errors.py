"""Errors that reach a user as a message and an exit code, never as a traceback."""

import errno
import logging
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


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


def as_fault(error: Exception, job: Path) -> EgorError:
    """Turns any error that stops work on a job into a message for the user."""
    if isinstance(error, EgorError):
        return error
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return EgorError(
            f"Cannot use {error.filename or job}: {error.strerror or error}. "
            f"{'Make room' if full else 'Mend that'}, then run the same command: nothing is lost."
        )
    logging.getLogger(__name__).error("A fault in Egor itself", exc_info=error)
    return EgorError(f"Stopped by a fault in Egor itself: {error!r}. {job} is safe as last committed.")


def printable(text: str) -> str:
    """Text from the web, made harmless for a terminal or a log."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _stem(name: str) -> str:
    """Drops the prefixes that many names share, as they would make any two look alike."""
    return name.lower().lstrip("-").removeprefix("egor_")


def did_you_mean(word: str, choices: Iterable[str], *, quote: str = '"', otherwise: str = "") -> str:
    """A sentence to append, with a leading space, naming the choice that `word` misspells or is part of."""
    stem, by_stem = _stem(word), {_stem(choice): choice for choice in choices}
    alike = get_close_matches(stem, by_stem, n=1, cutoff=0.65)
    wholes = [each for each in by_stem if len(stem) > 2 and stem in each]
    if close := alike or sorted(wholes, key=lambda each: each.index(stem)):
        return f" Did you mean {quote}{by_stem[close[0]]}{quote}?"
    return otherwise and f" {otherwise}"
