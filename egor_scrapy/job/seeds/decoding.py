"""From a seed file's bytes to its text, a piece at a time: gzip, encodings and line ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Protocol

import webencodings

from egor_scrapy.errors import BadInput

LONGEST_LINE = 1 << 16
_PIECE = 1 << 18

_SAVE_AS = "Save it as CSV or plain text, and name that file."
_UNPACK = "Unpack it first; of packed files only gzip is read."
_NOT_TEXT = [
    (re.compile(magic, re.DOTALL), kind, remedy)
    for magic, kind, remedy in [
        (rb"PK\x03\x04.*(?:\[Content_Types\]|xl/|mimetype)", "a spreadsheet or an office document", _SAVE_AS),
        (rb"\xd0\xcf\x11\xe0", "a spreadsheet or an office document", _SAVE_AS),
        (rb'\s*(?:\{\s*"|\[\s*\{|\[ *")', "JSON", "Take its URLs out, one on each line, as `jq -r` does."),
        (rb"%PDF-", "a PDF document", _SAVE_AS),
        (rb"\{\\rtf", "a rich text document", _SAVE_AS),
        (rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", "an archive", _UNPACK),
        (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "packed with bzip2, xz or zstd", _UNPACK),
    ]
]
# UTF-32 goes first, as its little-endian mark begins with UTF-16's.
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DECLARED = re.compile(rb"<(?:meta\s[^>]{0,200}charset|\?xml\s[^>]{0,200}encoding)=[\"']?([\w-]+)", re.I)
_NOT_UTF8 = re.compile("[\udc80-\udcff]+")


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
    try:
        data = stream.read(_PIECE)
        for _ in range(3):  # a download is sometimes packed twice
            if data.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=_Replayed(data, stream), mode="rb")
                data = stream.read(_PIECE)
        decoder = io.IncrementalNewlineDecoder(_decoder(data, name), translate=True)
        text = _mended(decoder.decode(data)).lstrip("\ufeff")
        if len(_CONTROLS.findall(text, 0, 4096)) > max(8, min(len(text), 4096) // 50):
            raise BadInput(f"{name} is not a text file. Give a list with one URL on each line.")
        while len(data) == _PIECE:  # a terminal would wait for a second Ctrl-D if asked again
            yield text
            data = stream.read(_PIECE)
            text = _mended(decoder.decode(data))
        yield text + _mended(decoder.decode(b"", final=True))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInput(f"{name} is a damaged or unfinished gzip file. Copy or pack it again.") from error


def lines_of(pieces: Iterable[str]) -> Iterator[list[str]]:
    """Whole lines, in batches. An endless line is cut, but stays longer than LONGEST_LINE."""
    rest = ""
    for piece in pieces:
        lines = (rest + piece).split("\n")
        rest = lines.pop()[: LONGEST_LINE + 1]
        yield lines
    if rest:
        yield [rest]


def _decoder(head: bytes, name: str) -> codecs.IncrementalDecoder:
    for magic, kind, remedy in _NOT_TEXT:
        if magic.match(head):
            raise BadInput(f"{name} is {kind}. {remedy}")
    if encoding := _wide_encoding(head[:4096]) or _declared_encoding(head[:4096]):
        return codecs.getincrementaldecoder(encoding)("replace")
    return codecs.getincrementaldecoder("utf-8")("surrogateescape")


def _wide_encoding(head: bytes) -> str | None:
    for encoding in _WIDE:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    if b"\0" not in head:
        return None
    # With no mark, the right one is that which finds ASCII: every URL has plenty.
    for encoding in _WIDE:
        text = head.decode(encoding, "replace")
        if sum(" " <= char <= "~" for char in text) * 4 > len(text):
            return encoding
    return None


def _declared_encoding(head: bytes) -> str | None:
    if not head.lstrip().startswith(b"<") or not (declared := _DECLARED.search(head)):
        return None
    encoding = webencodings.lookup(declared[1].decode())
    # An editor that saves a page as UTF-8 leaves the old declaration in it.
    is_utf8 = not head.isascii() and "\ufffd" not in head.decode(errors="replace")[:-1]
    if not encoding or is_utf8 or encoding.name.startswith(("utf-", "replacement", "x-user", "iso-2022")):
        return None
    return str(encoding.codec_info.name)


def _mended(text: str) -> str:
    """Bytes that are not UTF-8 are Windows-1252. Judged one by one, as lists get joined from both."""
    if text.isascii():
        return text
    return _NOT_UTF8.sub(
        lambda run: run[0].encode(errors="surrogateescape").decode("cp1252", "replace"), text
    )
