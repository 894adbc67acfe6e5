"""From a seed file's bytes to its text, a piece at a time: gzip, encodings and line ends."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Protocol

from charset_normalizer import CharsetMatch, from_bytes
from charset_normalizer.utils import any_specified_encoding

from egor_scrapy.errors import BadInput

MAX_LINE_LENGTH = 1 << 16
_PIECE = 1 << 18

_SAVE_AS = "Save it as CSV or plain text, and name that file."
_UNPACK = "Unpack it first; of packed files only gzip is read."
_IMPORT = "To take its pages into a job, use `egor import`. `egor links` prints only its links."
_IN_WACZ = (
    "To take its pages into a job, use `egor import`. For only its links, unzip it, and use `egor links`."
)
_NOT_TEXT = [
    (re.compile(magic, re.DOTALL), kind, remedy)
    for magic, kind, remedy in [
        (rb"\s*WARC/\d\.\d+\r?\n", "a WARC file", _IMPORT),
        (
            rb"PK\x03\x04.*(?:archive/[ -~]{1,200}\.warc|pages/pages\.jsonl|indexes/index\.)",
            "a WACZ file",
            _IN_WACZ,
        ),
        (rb"PK\x03\x04.*(?:\[Content_Types\]|xl/|mimetype)", "a spreadsheet or an office document", _SAVE_AS),
        (rb"\xd0\xcf\x11\xe0", "a spreadsheet or an office document", _SAVE_AS),
        (rb'\s*(?:\{\s*"|\[\s*\{|\[ *")', "JSON", "Take its URLs out, one on each line, as `jq -r` does."),
        (rb"%PDF-", "a PDF document", _SAVE_AS),
        (rb"\{\\rtf", "a rich text document", _SAVE_AS),
        (rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", "an archive", _UNPACK),
        (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "packed with bzip2, xz or zstd", _UNPACK),
    ]
]
_WIDE = ("utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class _Replayed:
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Readable) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int, /) -> bytes:
        return self._head.read(size) or self._rest.read(size)

    def seek(self, offset: int, /) -> int:
        raise io.UnsupportedOperation


def read_text(stream: Readable, name: str) -> Iterator[str]:
    """The text in pieces of bounded size, with every line end as \\n."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        yield from map(newlines.decode, _decoded(_unpacked(stream), name))
        yield newlines.decode("", final=True)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{name} is a damaged or unfinished gzip file. Copy or pack it again.") from error


def lines_of(pieces: Iterable[str]) -> Iterator[list[str]]:
    """Whole lines, in batches. An endless line is cut, but stays longer than MAX_LINE_LENGTH."""
    rest = ""
    for piece in pieces:
        lines = (rest + piece).split("\n")
        rest = lines.pop()[: MAX_LINE_LENGTH + 1]
        yield lines
    if rest:
        yield [rest]


def _unpacked(stream: Readable) -> Iterator[bytes]:
    """The bytes in pieces that each end between two characters, whatever the encoding."""
    data = stream.read(_PIECE)
    for _ in range(3):  # a download is sometimes packed twice
        if data.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=_Replayed(data, stream), mode="rb")
            data = stream.read(_PIECE)
    while len(data) == _PIECE:  # a terminal would wait for a second Ctrl-D if asked again
        piece = bytearray(data)
        while not piece[-2:].isascii() and len(piece) < 2 * _PIECE and (more := stream.read(4)):
            piece += more
        yield bytes(piece)
        data = stream.read(_PIECE)
    yield data


def _decoded(pieces: Iterator[bytes], name: str) -> Iterator[str]:
    """Each piece is judged anew, as the first letter beyond ASCII may come late in a long list."""
    head = next(pieces)
    for magic, kind, remedy in _NOT_TEXT:
        if magic.match(head):
            raise BadInput(f"{name} is {kind}. {remedy}")
    declared = any_specified_encoding(head) if head.lstrip().startswith(b"<") else None
    narrow = ["utf_8", declared or "cp1252"]
    encodings = [*narrow, *_WIDE]
    for piece in filter(None, chain([head], pieces)):
        # The library ranks readings as prose. A list of URLs is not prose, so all are kept and ranked here.
        readings = from_bytes(piece, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
        best = max(readings, key=_likeness_to_a_list, default=None)
        if best is None or _is_binary(text := str(best)):
            raise BadInput(
                f"{name} is not a text file in UTF-8, UTF-16, UTF-32 or Windows-1252. "
                "Save it as UTF-8, with one URL on each line."
            )
        encodings = [best.encoding] if best.encoding in _WIDE else narrow
        yield text.lstrip("\ufeff")


def _is_binary(text: str) -> bool:
    return len(_CONTROLS.findall(text, 0, 4096)) > max(8, min(len(text), 4096) // 50)


def _likeness_to_a_list(reading: CharsetMatch) -> tuple[int, bool, bool]:
    text = str(reading)
    marks = sum(map(text.count, "/.\n")) - text.count("\0")
    return marks, reading.encoding == "utf_8", reading.encoding not in _WIDE
