"""The character encoding of a reply, found as a browser finds it (WHATWG HTML 13.2.3)."""

import codecs
import re
from itertools import islice

import webencodings

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_ANY_BOM = tuple(_BOMS)
# The web's encodings of these names are supersets of Python's.
_WIDER_CODECS = {"gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949", "big5": "big5hkscs"}
# Commonest first, which settles ties.
_DETECTABLE = (
    *("windows-1252", "windows-1251", "gbk", "shift_jis", "euc-kr", "euc-jp", "big5", "windows-1250"),
    *("iso-8859-2", "windows-1254", "windows-1253", "windows-1255", "windows-1256", "windows-1257"),
    *("windows-874", "koi8-r"),
)
# The standard looks at 1024 bytes first, but starts again when it meets a later declaration.
_DECLARATION_BYTES = 32 * 1024

_CHARSET = re.compile(rb"""charset\s*+=[\s"']*+([^\s"';,]{1,40})""", re.I)
_META = re.compile(rb"<(?:!--.*?(?:-->|\Z)|script\b.*?(?:</script|\Z)|meta[\s/]([^>]*+))", re.I | re.S)
_ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s/]*+/?[^\s/]*+)))?""")
_XML_DECLARATION = re.compile(rb"""\s*+<\?xml[^>]{0,100}?encoding\s*=\s*["']([^"']{1,40})""")
_HIGH_BYTES = re.compile(rb"[\x80-\xff][^<>\n]{0,200}")
# In Western text, letters beyond ASCII come singly or in pairs.
_DENSE = re.compile(rb"[\x80-\xff]{3}|(?:[\x80-\xff][\x40-\x7e]){3}")
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d\x9a\x9e\xf0\xfd\xfe]|[a-z][\xb1\xb3\xb6\xb9\xbc\xbe\xbf]")


def decode_text(body: bytes, content_type: bytes | None) -> tuple[str, str]:
    """The text of a reply, and the WHATWG name of its encoding. Bad bytes become U+FFFD."""
    body, name = _declared(body, content_type)
    name = name or _detected(body)
    return _decode(body, name), name


def to_utf8(body: bytes, content_type: bytes | None) -> tuple[bytes, str]:
    """As `decode_text`, but in valid UTF-8, which for most pages is `body` itself."""
    body, name = _declared(body, content_type)
    if name in (None, "utf-8") and (body.isascii() or is_utf8(body)):
        return body, "utf-8"
    name = name or _detected(body)
    return _decode(body, name).encode(errors="replace"), name


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _declared(body: bytes, content_type: bytes | None) -> tuple[bytes, str | None]:
    """The body less any byte order mark, and the encoding that the reply names."""
    if body.startswith(_ANY_BOM):
        bom = next(filter(body.startswith, _BOMS))
        return body[len(bom) :], _BOMS[bom]
    if content_type:
        if (found := _CHARSET.search(content_type)) and (name := _name(found[1])):
            return body, name
        if content_type.lstrip().lower().startswith(b"text/plain"):
            return body, None
    name = _in_meta(body) or ((found := _XML_DECLARATION.match(body)) and _name(found[1])) or ""
    if name.startswith("utf-16"):
        return body, "utf-8"  # the declaration could be read, so it is wrong
    return body, "windows-1252" if name == "x-user-defined" else name or None


def _in_meta(body: bytes) -> str | None:
    for tag in _META.finditer(body, 0, _DECLARATION_BYTES):
        if not tag[1] or b"charset" not in tag[1].lower():
            continue
        found = reversed(_ATTRIBUTE.findall(tag[1].lower()))
        attributes = {name: b"".join(value) for name, *value in found}
        label = attributes.get(b"charset")
        if label is None and attributes.get(b"http-equiv") == b"content-type":
            label = charset[1] if (charset := _CHARSET.search(tag[1])) else None
        if label and (name := _name(label.rstrip(b"/"))):
            return name
    return None


def _name(label: bytes) -> str | None:
    known = webencodings.lookup(label.decode("latin-1"))
    return known.name if known else None


def _codec(name: str) -> codecs.CodecInfo:
    return (
        codecs.lookup(_WIDER_CODECS[name]) if name in _WIDER_CODECS else webencodings.lookup(name).codec_info
    )


def _decode(body: bytes, name: str) -> str:
    if name == "replacement":
        return "\ufffd" if body else ""
    return _codec(name).decode(body, "replace")[0]


def _detected(body: bytes) -> str:
    if body.isascii() or is_utf8(body):
        return "utf-8"
    # Detection is slow and markup misleads it, so it sees only the text around the first high bytes.
    runs = [found[0] for found in islice(_HIGH_BYTES.finditer(body), 40)]
    sample = b"\n".join(runs)
    as_utf8 = sample.decode(errors="replace")
    bad = as_utf8.count("\ufffd")
    if sum(character > "\x7f" for character in as_utf8) - bad >= 2 * bad:
        return "utf-8"  # cut short, or with a few stray bytes
    if not _DENSE.search(sample) and not _NOT_WESTERN.search(sample):
        return "windows-1252"
    return _best_guess(b"\n".join([run for run in runs if len(run) <= 200] or runs))


def _best_guess(sample: bytes) -> str:
    from charset_normalizer import from_bytes  # slow to import, and seldom needed

    names = {_codec(name).name: name for name in _DETECTABLE}
    # A sample that was cut may end inside a character.
    matches = from_bytes(sample, cp_isolation=list(names), preemptive_behaviour=False)
    best = matches.best() or from_bytes(sample[:-1], cp_isolation=list(names)).best()
    fitting = {codecs.lookup(codec).name for codec in best.could_be_from_charset} if best else set()
    return next((name for codec, name in names.items() if codec in fitting), "windows-1252")
