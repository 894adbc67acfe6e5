"""What a spider's saved Request says about when, and how often, it is to be sent."""

from typing import Any

import msgspec


class _Meta(msgspec.Struct, frozen=True):
    max_retry_times: Any = None
    dont_obey_robotstxt: Any = False


class RequestOptions(msgspec.Struct, frozen=True):
    priority: int = 0
    priority_gain: int = 0  # by redirects. It orders a host's queue, but does not do away with levels
    errback: Any = None
    unsaved: str = ""  # if so, only its fetcher knows whether it has an errback
    meta: _Meta = _Meta()


_decode = msgspec.json.Decoder(RequestOptions).decode


def options_of(saved: str) -> RequestOptions:
    """Whoever rebuilds the Request says what is wrong with one that cannot be read."""
    try:
        return _decode(saved)
    except msgspec.DecodeError:
        return RequestOptions()
