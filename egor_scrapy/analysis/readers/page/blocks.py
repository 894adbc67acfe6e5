"""The model of a page: blocks of text in reading order, each inside a chain of boxes."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple
from zlib import crc32

Kind = Literal["paragraph", "heading", "code", "row"]

PHRASE = 25  # letters; fewer are a label
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af]+")


class Style(NamedTuple):
    href: str | None = None  # as written; empty for a button
    code: bool = False
    emphasis: str = ""  # as Markdown writes it
    names: str = ""  # the classes of the inline elements around it, within its box


Run = tuple[str, Style]
BREAK: Run = ("\n", Style())  # told by identity from a newline in the source, which is only a space


@dataclass(slots=True, eq=False)
class Box:
    """An element that starts a new line. It holds the blocks from `start` up to `end`."""

    tag: str
    attributes: dict[str, str | None]
    parent: "Box | None"
    start: int
    end: int = 0
    number: int | None = None  # of an item in an ordered list

    def get(self, name: str) -> str:
        return self.attributes.get(name) or ""


@dataclass(slots=True, eq=False)
class TextBlock:
    """A paragraph, heading, piece of code or table row. It is kept or dropped whole."""

    kind: Kind
    text: str  # never blank
    box: Box
    cells: list[list[Run]]  # only a row has more than one

    @property
    def size(self) -> int:
        """In letters. A Chinese, Japanese or Korean character says as much as three."""
        text = self.text
        return len(text) if text.isascii() else 3 * len(text) - 2 * len(_WIDE.sub("", text))

    @property
    def linked(self) -> float:
        """The share of its text that is in links."""
        if self.kind == "heading" and all((style.href or "#")[0] == "#" for _, style in self.cells[0]):
            return 0  # a link to itself, or back to the contents
        linked = whole = 0
        for cell in self.cells:
            for text, style in cell:
                whole += (size := len(text.strip()))
                if style.href is not None:
                    linked += size
        return linked / (whole or 1)

    @property
    def key(self) -> int:
        """The same for the same text in the same kind of box, on any page and in any process."""
        text = self.text.encode(errors="replace")
        return crc32(f"{self.box.tag} {self.box.get('class')}".encode(errors="replace")) << 32 | crc32(text)


class Layout(NamedTuple):
    blocks: list[TextBlock]
    boxes: list[Box]  # each after its parent; none is empty


def names_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


def lines_of(runs: list[Run]) -> list[list[Run]]:
    lines: list[list[Run]] = [[]]
    for run in runs:
        if run is BREAK:
            lines.append([])
        else:
            lines[-1].append(run)
    return lines


def text_of(runs: list[Run]) -> str:
    """On one line, with each run of white space as one space."""
    return " ".join("".join([text for text, _ in runs]).split())
