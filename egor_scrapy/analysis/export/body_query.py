"""The body of a POST as a query string, by which replay tools tell the POSTs to one URL apart.

It follows Webrecorder's "Request Body Canonicalization". A test compares it with pywb's.
"""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from email.message import Message
from urllib.parse import unquote_plus, urlencode

from egor_scrapy.web.warc.http_block import split_http

_MAX_LENGTH = 4096


def body_query(request: bytes) -> str:
    """`request` is the whole HTTP message."""
    body, message = split_http(request)[1], message_from_bytes(request.partition(b"\n")[2])
    return _query(message, body)[:_MAX_LENGTH] if body else ""


def _query(message: Message, body: bytes) -> str:
    media = message.get_content_type() if "content-type" in message else ""
    with suppress(ValueError, RecursionError):
        if media == "application/x-www-form-urlencoded":
            return unquote_plus(body.decode())
        if media in ("application/json", "text/plain"):
            return urlencode(list(_numbered(_leaves(json.loads(body), ""))))
        if message.is_multipart():
            parts = [part for part in message.walk() if not part.is_multipart()]
            names = [str(part.get_param("name", "", "content-disposition")) for part in parts]
            return urlencode(list(zip(names, (part.get_payload(decode=True) for part in parts), strict=True)))
    return "" if media == "application/json" else f"__wb_post_data={b64encode(body).decode()}"


def _leaves(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif name:
        plain = (
            int(value) if isinstance(value, float) and value.is_integer() else value
        )  # as JavaScript has it
        yield name, plain if isinstance(plain, str) else json.dumps(plain)


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for name, value in pairs:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}.{seen[name]}_", value
