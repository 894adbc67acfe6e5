"""The key under which Wayback-style tools look a URL up: `org,example)/path?a=1&b=2`.

pywb gets its keys from the `surt` package, which is under the AGPL. A test compares the two.
"""

import re
import string
from urllib.parse import quote_from_bytes, unquote_to_bytes

from egor_scrapy.rules.urls import host_of

_UNESCAPED = string.punctuation.replace("#", "").replace("%", "")
_WWW = re.compile(r"\Awww\d*\.")
# Of each kind, the last is dropped.
_PATH_SESSIONS = [
    re.compile(rf"(.*/)\({session}\)/([^?]+\.aspx.*)")
    for session in (r"(?:[a-z]\([0-9a-z]{24}\))+", r"[0-9a-z]{24}")
]
_QUERY_SESSIONS = [
    re.compile(rf"(.*){session}(?:&(.*))?")
    for session in (
        *(rf"{name}=[0-9a-z]{{32}}" for name in ("jsessionid", "phpsessid", "sid")),
        r"aspsessionid[a-z]{8}=[a-z]{24}",
        r"cfid=[^&]+&cftoken=[^&]+",
    )
]


def _least_escaped(text: str) -> str:
    data = text.encode()
    while (plainer := unquote_to_bytes(data)) != data:
        data = plainer
    return quote_from_bytes(data, _UNESCAPED).lower()


def _without(sessions: list[re.Pattern[str]], text: str) -> str:
    for session in sessions:
        if found := session.fullmatch(text):
            text = found[1] + (found[2] or "")
    return text


def _path(path: str) -> str:
    kept: list[str] = []
    for segment in _least_escaped(path).split("/"):
        if segment == ".." and kept:
            kept.pop()
        elif segment != ".":
            kept.append(segment)
    inner = "/".join([*filter(None, kept[:-1]), *kept[-1:]])
    return _without(_PATH_SESSIONS, "/" + inner).removesuffix("/") or "/"


def viewer_surt(url: str) -> str:
    """The key by which ReplayWeb.page chooses a block of the index. It leaves far more as it is."""
    authority, _, rest = url.lower().partition("://")[2].partition("/")
    port = authority.rpartition("]")[2].partition(":")[2]
    path, _, query = rest.partition("?")
    site = ",".join(reversed(_WWW.sub("", authority.removesuffix(f":{port}")).split(".")))
    return f"{site}{':' * bool(port)}{port})/{path}{'?' * bool(query)}{'&'.join(sorted(query.split('&')))}"


def surt(url: str) -> str:
    """The key of a URL in normal form."""
    _, _, authority, rest = url.split("/", 3)
    host = _WWW.sub("", host_of(url).replace("..", ".").strip("."))
    port = authority.rpartition("]")[2].partition(":")[2]
    path, _, query = rest.partition("?")
    pairs = _without(_QUERY_SESSIONS, _least_escaped(query)).split("&")
    query = "&".join(sorted(pairs, key=lambda pair: pair.split("=", 1)))
    site = ",".join(reversed(host.split("."))) + (f":{port}" if port else "")
    return f"{site}){_path(path)}{'?' if query else ''}{query}"
