"""The text of a reply, decoded as a browser decodes it (WHATWG HTML 13.2.3)."""

from codecs import BOM_UTF8

from w3lib.encoding import html_to_unicode


def decode_text(body: bytes, content_type: bytes | None) -> tuple[str, str]:
    """The text, and Python's name for its encoding. Bad bytes become U+FFFD."""
    if body[-5:].lower() == b"<meta":
        body += b" "  # w3lib 2.6 panics on a page that ends just there
    encoding, text = html_to_unicode(content_type.decode("latin-1") if content_type else None, body)
    return text, encoding


def to_utf8(body: bytes, content_type: bytes | None) -> tuple[bytes, str]:
    """As `decode_text`, but in valid UTF-8. For most pages that is `body` itself, which saves a copy."""
    text, encoding = decode_text(body, content_type)
    if encoding == "utf-8" and "\ufffd" not in text:
        return body.removeprefix(BOM_UTF8), encoding
    return text.encode(), encoding
