"""What a reader extracts from a document, and the errors that it raises."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from egor_scrapy.errors import EgorError

MAX_UNPACKED = 256 * 2**20  # bytes from an archive or a converter, since a small file can hold far more
MAX_TEXT = 10_000_000  # characters. A reader stops once it has more, and that is how a cut is known
TEXT_WAS_CUT = f"only the first {MAX_TEXT:,} characters of its text are read"

_LINE_END = re.compile("\r\n?|[\v\f\x85]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\ud800-\udfff\ufeff\ufffe\uffff]")


class Unreadable(EgorError):
    """A document is damaged, locked or too large, or what reads its format is not installed."""


class NotInstalled(Unreadable):
    """The message names what to install, and is the same for all documents that need it."""


class Link(NamedTuple):
    url: str
    text: str


@dataclass(frozen=True, slots=True)
class Content:
    text: str = ""
    title: str = ""
    language: str = ""  # as the document declares it
    links: tuple[Link, ...] = ()  # as written, so perhaps relative
    markdown: str = ""  # empty if the reader knows no structure


def clean(text: str) -> str:
    """Removes control characters other than tab and newline, so that any file or terminal can take it."""
    if _NOT_TEXT.search(text):
        text = _NOT_TEXT.sub("", _LINE_END.sub("\n", text))
    return text.strip("\n").rstrip()


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if text.isprintable() else clean(text)


@contextmanager
def reading() -> Iterator[None]:
    """Each parser has errors of its own for bad input."""
    try:
        yield
    except Unreadable:
        raise
    except MemoryError:
        raise Unreadable("it needs more memory than its reader may have") from None
    except Exception as error:
        raise Unreadable(f"it is damaged: {one_line(str(error))[:200] or type(error).__name__}") from error


def import_extra(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        command = f"{shlex.quote(sys.executable)} -m pip install {package}"
        raise NotInstalled(f"{purpose} needs {package}. Install it with `{command}`.") from None
