"""Headers that may hold a login, and heads with their values taken out, for a record."""

import re

_SECRET_WORDS = rb"auth|cookie|token|key|secret|pass|session|signature"
is_secret = re.compile(_SECRET_WORDS, re.IGNORECASE).search
_SECRET_LINE = re.compile(rb"(?im)^([\w-]*(?:%b)[\w-]*:)[^\r\n]*" % _SECRET_WORDS)
_SET_COOKIE = re.compile(rb"(?i)((?<=[\r\n])[ \t]*set-cookie2?[ \t]*:)[^\r\n]*(?:\r?\n[ \t][^\r\n]*)*")


def without_secrets(request_head: bytes) -> bytes:
    return _SECRET_LINE.sub(rb"\1 [removed]", request_head)


def without_set_cookies(reply_head: bytes) -> bytes:
    return _SET_COOKIE.sub(rb"\1 [removed]", reply_head)
