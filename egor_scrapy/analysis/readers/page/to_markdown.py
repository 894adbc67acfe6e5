"""Writes a page's blocks as Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from egor_scrapy.analysis.readers.content import clean
from egor_scrapy.analysis.readers.markdown import escape_inline, escape_start, table
from egor_scrapy.analysis.readers.page.blocks import Box, Run, TextBlock, lines_of

Resolve = Callable[[str], str | None]  # from a link as written to an absolute URL

_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#]+)", re.A)
_NOT_IN_URL = re.compile(r"[\x00-\x20()<>\\`|\x7f]")
_SPACES = re.compile(r"\s+")
_MAX_NESTING = 10


def to_markdown(blocks: Sequence[TextBlock], resolve: Resolve) -> str:
    parts: list[str] = []
    started: set[Box] = set()  # list items that have their marker
    before: list[Box] = []
    for box, text in _pieces(blocks, resolve):
        around = _containers(box)
        first = rest = gap = ""
        for each in around:
            marker = "> " if each.tag == "blockquote" else "- " if each.number is None else f"{each.number}. "
            indent = marker if each.tag == "blockquote" else " " * len(marker)
            first += indent if each in started else marker
            rest += indent
            gap += indent if each in before else ""
        if parts and not _follows_in_list(around, before, started):
            parts.append(gap.rstrip())
        started.update(around)
        head, *others = text.split("\n")
        parts += [first + head, *(rest + line if line else rest.rstrip() for line in others)]
        before = around
    return "\n".join(parts)


def _follows_in_list(around: list[Box], before: list[Box], started: set[Box]) -> bool:
    if not (around and before) or (item := around[-1]).tag != "li" or item in started:
        return False
    return any(each.parent is item.parent for each in before) or (
        before[-1] in around and item.number in (None, 1)
    )


def _containers(box: Box | None) -> list[Box]:
    """The list items and quotes around a box, outermost first."""
    found = []
    while box:
        if box.tag in ("li", "blockquote"):
            found.append(box)
        box = box.parent
    return found[::-1][:_MAX_NESTING]


def _pieces(blocks: Sequence[TextBlock], resolve: Resolve) -> Iterator[tuple[Box, str]]:
    for _, group in groupby(blocks, lambda block: block.box.parent if block.kind == "row" else block):
        block, *others = group
        if block.kind == "row":
            text = table([[_inline(cell, resolve) for cell in row.cells] for row in (block, *others)])
        elif block.kind == "code":
            fence = _fence(block.text, 3)
            text = f"{fence}{_language(block)}\n{block.text}\n{fence}"
        elif block.kind == "heading":
            title = re.sub(r"(?<!\S)#+$", r"\\\g<0>", _inline(block.cells[0], resolve))
            text = title and f"{'#' * int(block.box.tag[1])} {title}"
        else:
            lines = (escape_start(_inline(line, resolve)) for line in lines_of(block.cells[0]))
            text = "  \n".join(filter(None, lines))
        if text:
            yield block.box, text


def _language(block: TextBlock) -> str:
    names, box = [block.cells[0][0][1].names], block.box
    for _ in range(3):
        names.append(box.get("class"))
        box = box.parent or box
    return found[1] if (found := _LANGUAGE.search(" ".join(names))) else ""


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def _inline(runs: list[Run], resolve: Resolve) -> str:
    parts = [""]
    # Runs are joined before they are escaped, so that no markup can form across two of them.
    for url, group in groupby(runs, lambda run: resolve(run[1].href) if run[1].href else None):
        text = _styled(list(group))
        if url and (label := text.strip()):
            if parts[-1].endswith("!"):  # which would make an image of the link
                parts[-1] = parts[-1][:-1] + r"\!"
            target = _NOT_IN_URL.sub(lambda found: f"%{ord(found[0]):02X}", url)
            text = text.replace(label, f"[{label}]({target})", 1)
        parts.append(text)
    return " ".join("".join(parts).split())


def _styled(runs: list[Run]) -> str:
    parts: list[str] = []
    code, plain = "", ""  # not yet written
    for mark, group in groupby(runs, lambda run: "`" if run[1].code else run[1].emphasis):
        text = _SPACES.sub(" ", "".join(text for text, _ in group))
        if not text.isprintable():
            text = clean(text + ".")[:-1]
        core = text.strip()
        if mark == "`" and core:
            code += text
            continue
        if code and text:
            parts += [escape_inline(plain), _code_span(code)]
            code = plain = ""
        # Markdown reads a mark beside punctuation, or beside another mark, as a plain asterisk.
        after_space = text.startswith(" ") or plain.endswith(" ")
        if mark and core[-1:].isalnum() and (after_space or (core[0].isalnum() and (plain or not parts))):
            parts += [escape_inline(plain), text.replace(core, mark + escape_inline(core) + mark, 1)]
            plain = ""
        else:
            plain += text
    return "".join([*parts, escape_inline(plain), _code_span(code) if code else ""])


def _code_span(text: str) -> str:
    core = text.strip()
    fence, space = _fence(core, 1), " " * ("`" in core)
    return text.replace(core, fence + space + core + space + fence, 1)
