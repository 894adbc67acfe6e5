"""Keys of the known list: a normalised URL, or one with "#" and more. Only this module knows what that means.

After the "#" comes the route of an app, which begins with "/" or "!", or else the fingerprint of a spider's
saved Request or of a script's POST, which users never see.
"""

import hashlib
from urllib.parse import quote

_MARK = "#"  # a normalised URL has no fragment
_ROUTE_STARTS = ("/", "!")
_LONGEST_ROUTE = 2048
_UNSAVED = "m"  # ends the fingerprint of a Request that is only in memory


def request_key(url: str, fingerprint: str) -> str:
    return url + _MARK + fingerprint


def unsaved_key(url: str, fingerprint: str) -> str:
    return request_key(url, fingerprint + _UNSAVED)


def is_unsaved_key(key: str) -> bool:
    return key.endswith(_UNSAVED) and is_request_key(key)


def post_key(url: str, body: bytes) -> str:
    """For a POST that a script sends."""
    return request_key(url, hashlib.sha256(body).hexdigest()[:32])


def route_key(url: str, fragment: str) -> str:
    """Where a link leads in an app. An ordinary fragment, or the route of its home, leaves just the URL."""
    if not fragment.startswith(_ROUTE_STARTS) or not fragment.strip("!/") or len(fragment) > _LONGEST_ROUTE:
        return url
    return url + _MARK + quote(fragment, safe="!$%&'()*+,/:;=?@[]^{|}~", errors="replace")


def is_route_key(key: str) -> bool:
    return _MARK in key and key.partition(_MARK)[2].startswith(_ROUTE_STARTS)


def is_request_key(key: str) -> bool:
    return _MARK in key and not is_route_key(key)


def url_of(key: str) -> str:
    """The URL that users know it by, with its route."""
    return key if _MARK not in key or is_route_key(key) else request_url(key)


def request_url(key: str) -> str:
    """The URL that a server is asked for."""
    return key.partition(_MARK)[0]


def request_key_range(url: str) -> tuple[str, str]:
    """The keys of all saved Requests for `url` sort from the first of these to before the second."""
    return url + _MARK + "0", url + chr(ord(_MARK) + 1)
