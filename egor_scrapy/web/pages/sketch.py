"""A page's sketch: enough to tell a copy from a page with the same template, without reading either again.

It is a version byte, then four bytes for each of the page's longest blocks of text, longest first: a
weight, which is about the count of words, and a hash of three bytes.
"""

import struct
from zlib import crc32

from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.web.pages.stamps import without_stamps

_VERSION = b"\x01"
_BLOCKS, _MAX_TEXT = 128, 2**20
_BREAK = "\x00"  # the parser leaves none in text


def sketch_of(tree: LexborHTMLParser) -> bytes:
    if tree.body is None:
        return b""
    code = {node.text() for node in tree.body.css("script,style")}
    seen = [text for text in tree.body.text(separator=_BREAK).split(_BREAK) if text not in code]
    text = without_stamps(" ".join(_BREAK.join(seen)[:_MAX_TEXT].lower().split()))
    blocks = {block_of(piece) for piece in map(str.strip, text.split(_BREAK)) if piece}
    longest = sorted(blocks, reverse=True)[:_BLOCKS]
    return _VERSION + struct.pack(f">{len(longest)}I", *longest)


def block_of(text: str) -> int:
    data = text.encode(errors="replace")
    return min(len(data) // 6 + 1, 255) << 24 | crc32(data) & 0xFFFFFF


def blocks_in(sketch: bytes) -> tuple[int, ...]:
    """Empty if the sketch is of another version."""
    return struct.unpack_from(f">{len(sketch) // 4}I", sketch, 1) if sketch[:1] == _VERSION else ()


def weight(blocks: set[int]) -> int:
    return sum(block >> 24 for block in blocks)
