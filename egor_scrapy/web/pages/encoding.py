"""The text of a reply, decoded as a browser decodes it (WHATWG HTML 13.2.3)."""

import re
from codecs import BOM_UTF8

from w3lib.encoding import html_body_declared_encoding, html_encoding, read_bom, to_unicode

# Guessing an encoding takes 0.2 s a megabyte, so it sees only this much beyond the page's opening ASCII.
_SAMPLE_BYTES = 64 << 10
_ASCII = re.compile(rb"[\x00-\x7f]*+")


def _encoding(body: bytes, content_type: bytes | None) -> str:
    if len(body) > 4 * _SAMPLE_BYTES and not html_body_declared_encoding(_padded(body)):
        opening = _ASCII.match(body)
        body = body[: (opening.end() if opening else 0) + _SAMPLE_BYTES]
    return html_encoding(content_type.decode("latin-1") if content_type else None, _padded(body))


def _padded(body: bytes) -> bytes:
    return body + b" " if body[-5:].lower() == b"<meta" else body  # w3lib 2.6 panics on such an end


def decode_text(body: bytes, content_type: bytes | None) -> tuple[str, str]:
    """The text, and Python's name for its encoding. Bad bytes become U+FFFD."""
    encoding = _encoding(body, content_type)
    return _decode(body, encoding), encoding


def to_utf8(body: bytes, content_type: bytes | None, *, repair: bool = True) -> tuple[bytes, str]:
    """As `decode_text`, but in UTF-8. Without `repair`, UTF-8 is not decoded, and keeps its bad bytes."""
    encoding = _encoding(body, content_type)
    if encoding == "utf-8" and (not repair or body.isascii()):
        return body.removeprefix(BOM_UTF8), encoding
    return _decode(body, encoding).encode(), encoding


def _decode(body: bytes, encoding: str) -> str:
    return to_unicode(body.removeprefix(read_bom(body)[1] or b""), encoding)
