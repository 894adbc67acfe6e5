"""Reads the names in a certificate that OpenSSL has accepted (RFC 5280 4.1).

`cryptography` would refuse it for a flaw in any other field or extension, and pyOpenSSL shows no extensions.
Each function takes DER, and raises ValueError if the parts that it needs are malformed.
"""

from functools import lru_cache
from typing import NamedTuple

_OCTETS, _OID, _BMP_STRING, _SEQUENCE, _SET = 0x04, 0x06, 0x1E, 0x30, 0x31
_VERSION, _EXTENSIONS, _DNS_NAME, _IP_ADDRESS = 0xA0, 0xA3, 0x82, 0x87
_COMMON_NAME, _ALT_NAMES, _NAME_CONSTRAINTS = b"\x55\x04\x03", b"\x55\x1d\x11", b"\x55\x1d\x1e"

Element = tuple[int, bytes]  # its tag and its content


class AltNames(NamedTuple):
    hosts: set[bytes]  # in lower case
    addresses: set[bytes]  # packed


@lru_cache(maxsize=32)  # the hosts of one platform share a certificate
def alt_names(der: bytes) -> AltNames:
    extension = _extension(der, _ALT_NAMES)
    names = _inside(_elements(extension)[0]) if extension else []
    return AltNames(
        {name.lower() for tag, name in names if tag == _DNS_NAME},
        {name for tag, name in names if tag == _IP_ADDRESS},
    )


def common_names(der: bytes) -> set[bytes]:
    """Those of the subject, in lower case."""
    _serial, _algorithm, _issuer, _validity, subject, *_ = _fields(der)
    attributes = [_inside(each) for part in _inside(subject) for each in _inside(part, _SET)]
    return {
        (name.decode("utf-16-be").encode() if tag == _BMP_STRING else name).lower()
        for kind, (tag, name) in attributes
        if kind == (_OID, _COMMON_NAME)
    }


def has_name_constraints(der: bytes) -> bool:
    return _extension(der, _NAME_CONSTRAINTS) is not None


def _extension(der: bytes, oid: bytes) -> bytes | None:
    *_, (tag, content) = _fields(der)
    if tag != _EXTENSIONS:
        return None
    (extensions,) = _elements(content)
    for extension in _inside(extensions):
        kind, *_, (tag, value) = _inside(extension)
        if kind == (_OID, oid):
            if tag != _OCTETS:
                raise ValueError("an extension is in pieces")
            return value
    return None


def _fields(der: bytes) -> list[Element]:
    """The signed ones, after the version."""
    (certificate,) = _elements(der)
    signed, *_ = _inside(certificate)
    return [field for field in _inside(signed) if field[0] != _VERSION]


def _inside(element: Element, tag: int = _SEQUENCE) -> list[Element]:
    if element[0] != tag:
        raise ValueError("an element is of the wrong type")
    return _elements(element[1])


def _elements(data: bytes) -> list[Element]:
    """X.690 8.1, without long tags and indefinite lengths, which no certificate may have."""
    elements, at = [], 0
    while at < len(data):
        tag, size = data[at : at + 2]
        at += 2
        if size == 0x80 or tag & 0x1F == 0x1F:
            raise ValueError("an element is not in DER")
        if size > 0x80:
            start, at = at, at + size - 0x80
            size = int.from_bytes(data[start:at])
        elements.append((tag, data[at : at + size]))
        at += size
    if at > len(data):
        raise ValueError("an element is cut short")
    return elements
