"""Which reader a document needs. Servers often name the wrong type, so the first bytes come first."""

import re

from egor_scrapy.analysis.readers.content import Content, Unreadable
from egor_scrapy.analysis.readers.converters import convert
from egor_scrapy.analysis.readers.office import read_office
from egor_scrapy.analysis.readers.pdf import read_pdf
from egor_scrapy.rules.content_types import HTML_TYPES, is_pdf
from egor_scrapy.web.pages.encoding import decode_text
from egor_scrapy.web.pages.html import looks_like_html

_MAGIC = {
    b"%!PS": "ps",
    b"\xc5\xd0\xd3\xc6": "ps",
    b"{\\rtf": "rtf",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "compound",
}
# A compound file (MS-CFB) is known by the names of its streams.
_STREAMS = {"WordDocument": "doc", "PowerPoint Document": "ppt", "Workbook": "xls", "Book": "xls"}
_TYPE_NAMES = {"powerpoint": "ppt", "msword": "doc", "excel": "xls"}
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")  # WHATWG MIME Sniffing 3
_TEXT_TYPE = re.compile(r"text/|application/(?:.*\+)?(?:json|xml|javascript)$")
_OFFICE_TYPE = re.compile("msword|ms-?(?:word|excel|powerpoint)|officedocument|opendocument")


def format_of(body: bytes, media: str) -> str:
    """One of html, text, pdf, ps, rtf, zip, compound and broken, or "" for what holds no text."""
    if kind := next((kind for magic, kind in _MAGIC.items() if body.startswith(magic)), ""):
        return kind
    if is_pdf(media, body):
        return "pdf"
    if media in HTML_TYPES:
        return "html"
    if _TEXT_TYPE.match(media):
        return "text"
    if not body or media.startswith(("image/", "audio/", "video/", "font/")):
        return ""
    if looks_like_html(body):
        return "html"
    if media.endswith("pdf"):
        return "pdf"
    if media.endswith("postscript"):
        return "ps"
    if body.startswith((b"\xff\xfe", b"\xfe\xff")) or not _BINARY.search(body, 0, 1024):
        return "text"
    return "broken" if _OFFICE_TYPE.search(media) else ""


def read_file(kind: str, body: bytes, media: str, content_type: str) -> Content:
    """Any format but HTML."""
    match kind:
        case "text":
            return Content(decode_text(body, content_type.encode(errors="replace") or b"text/plain")[0])
        case "pdf":
            return read_pdf(body)
        case "zip":
            return read_office(body)
        case "ps" | "rtf":
            return convert(kind, body)
        case "compound":
            return _read_compound(body, media)
        case "broken":
            raise Unreadable(f"it is not the {media} that it is served as")
    return Content()


def _read_compound(body: bytes, media: str) -> Content:
    if "EncryptedPackage".encode("utf-16-le") in body:
        raise Unreadable("it is locked with a password")
    kinds = [kind for name, kind in _STREAMS.items() if f"{name}\0".encode("utf-16-le") in body]
    # One document may be embedded in another, and then the type settles which is the outer one.
    named = [kind for word, kind in _TYPE_NAMES.items() if word in media and kind in kinds]
    return convert((named or kinds)[0], body) if kinds else Content()
