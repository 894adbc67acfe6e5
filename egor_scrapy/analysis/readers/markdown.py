"""Writes Markdown (CommonMark, with GitHub's tables) in which a document's text stays text."""

import re
from collections.abc import Sequence

# An underscore inside a word, and an ampersand that starts no entity, mean nothing.
_INLINE = re.compile(r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_LINE_START = re.compile(r"^(?:\d{1,9}(?=[.)](?:\s|$))|(?=[#>|]|[-+](?:\s|$)|[-=:][-=:|\s]*$))")


def escape_inline(text: str) -> str:
    return _INLINE.sub(r"\\\g<0>", text)


def escape_start(line: str) -> str:
    """Keeps a line from opening a heading, list, quote, rule or table."""
    return _LINE_START.sub(r"\g<0>\\", line)


def escape(line: str) -> str:
    return escape_start(escape_inline(line.strip()))


def text_as_markdown(text: str) -> str:
    """A paragraph for each line."""
    return "\n\n".join(filter(None, map(escape, text.split("\n"))))


def table(rows: Sequence[Sequence[str]]) -> str:
    """The cells are Markdown of one line each. The first row is the header."""
    width = max(map(len, rows))
    header = [*rows[0], *[""] * (width - len(rows[0]))]
    lines = (
        " | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, ["---"] * width, *rows[1:])
    )
    return "\n".join(f"| {line} |" for line in lines)
