"""The Referer of an embedded file (W3C Referrer Policy, 8.3). It never tells more than the default."""

import re

from egor_scrapy.rules.content_types import HeaderMap
from egor_scrapy.rules.urls import origin_of

# Each policy, as the nearest one that is no laxer than the default, which is "".
_POLICIES = {
    b"no-referrer": "no-referrer",
    b"never": "no-referrer",
    b"same-origin": "same-origin",
    b"origin": "strict-origin",
    b"strict-origin": "strict-origin",
    b"strict-origin-when-cross-origin": "",
    b"origin-when-cross-origin": "",
    b"no-referrer-when-downgrade": "",
    b"unsafe-url": "",
}
_META = re.compile(
    rb"<meta(?=[^<>]*\sname\s*=\s*[\"']?referrer\b)[^<>]*\scontent\s*=\s*[\"']?\s*([\w-]+)", re.IGNORECASE
)
_HEAD_BYTES = 1 << 16
_LONGEST = 4096


def referrer_policy(headers: HeaderMap, body: bytes) -> str:
    """What a reply asks for. The last valid word counts, and a meta element comes after the header."""
    words = b",".join(headers.get(b"referrer-policy", ())).split(b",") + _META.findall(body, 0, _HEAD_BYTES)
    policies = (_POLICIES.get(word.strip().lower()) for word in reversed(words))
    return next((policy for policy in policies if policy is not None), "")


def referer(source: str, target: str, policy: str = "") -> str:
    """The header's value, or "" for none. Both URLs are in normal form, so have no login or fragment."""
    if not source or policy == "no-referrer" or (source.startswith("https:") and target.startswith("http:")):
        return ""
    if (origin := origin_of(source)) != origin_of(target):
        return "" if policy == "same-origin" else origin
    return origin if policy == "strict-origin" or len(source) > _LONGEST else source
