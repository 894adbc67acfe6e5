"""Keys of the known list: a normalised URL, or a spider's saved Request for one.

A Request's key is its URL, "#" and its fingerprint, which users never see. Only this module knows that.
"""

_MARK = "#"  # a normalised URL has no fragment


def request_key(url: str, fingerprint: str) -> str:
    return url + _MARK + fingerprint


def is_request_key(key: str) -> bool:
    return _MARK in key


def url_of(key: str) -> str:
    return key.partition(_MARK)[0]


def request_key_range(url: str) -> tuple[str, str]:
    """The keys of all saved Requests for `url` sort from the first of these to before the second."""
    return url + _MARK, url + chr(ord(_MARK) + 1)
