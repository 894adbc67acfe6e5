"""Which Allow or Disallow rule of one group decides a path (RFC 9309 2.2.2 and 2.2.3).

Paths and patterns are brought to one spelling, in which "^", "$" and "*" are always escaped. That frees
them to mark the start, the end and the wildcards, so a pattern matches if its pieces are found in order.
"""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAX_STEPS = 10_000  # pieces of patterns looked for in one path
_FEW = 32  # rules, which are quicker to try than to look up
_KEY_LENGTH = 32

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
# A delimiter and its escape mean different things, so both are left as they are: "%3F" starts no query.
_SPELT_TWO_WAYS = re.compile(rb"%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~/?&=;+*-]")


class Rule(NamedTuple):
    """The greatest of those that match decides: the longest, and of two as long, the Allow."""

    length: int
    allows: bool
    pattern: str  # as written
    spelling: str


class TooManySteps(Exception):
    """The rules that may match a path hold more than MAX_STEPS pieces."""


class RuleSet:
    __slots__ = ("_by_key", "_key_lengths", "_rules")

    def __init__(self, allows: Iterable[str], disallows: Iterable[str]) -> None:
        rules = {_rule(pattern, allows=False) for pattern in disallows}
        for pattern in allows:
            rules.add(_rule(pattern, allows=True))
            if pattern.endswith("/index.html"):  # as for Google, this opens the folder's own URL too
                rules.add(_rule(pattern.removesuffix("index.html") + "$", allows=True))
        self._rules = sorted(rules, reverse=True)
        self._by_key = _index(self._rules) if len(rules) > _FEW else None
        self._key_lengths = tuple(set(map(len, self._by_key or ())))

    def deciding_rule(self, path: str) -> Rule | None:
        """`path` includes the query. Raises TooManySteps."""
        spelling = f"^{_spelling(path).replace('*', '%2A')}$"
        targets = {spelling, _with_plain_query(spelling)}
        steps = 0
        for rule in self._candidates(targets):
            pieces = rule.spelling.split("*")
            for target in targets:
                at = 0
                for piece in pieces:
                    steps += 1
                    if (at := target.find(piece, at)) < 0:
                        break
                    at += len(piece)
                else:
                    return rule
            if steps > MAX_STEPS:
                raise TooManySteps
        return None

    def _candidates(self, targets: set[str]) -> Iterable[Rule]:
        if (by_key := self._by_key) is None:
            return self._rules
        keys = {
            key
            for target in targets
            for length in self._key_lengths
            for at in range(len(target) - length + 1)
            if (key := target[at : at + length]) in by_key
        }
        return map(self._rules.__getitem__, sorted(place for key in keys for place in by_key[key]))


def _index(rules: Sequence[Rule]) -> dict[str, list[int]]:
    """The places of the rules, each under the rarest text that a path must hold to match it."""
    choices = [
        [end for piece in rule.spelling.split("*") for end in (piece[:_KEY_LENGTH], piece[-_KEY_LENGTH:])]
        for rule in rules
    ]
    counts = Counter(key for keys in choices for key in keys)
    by_key: dict[str, list[int]] = {}
    for place, keys in enumerate(choices):
        by_key.setdefault(min(keys, key=counts.__getitem__), []).append(place)
    return by_key


def _rule(pattern: str, *, allows: bool) -> Rule:
    spelling = "^" + _spelling(pattern.removesuffix("$")) + "$" * pattern.endswith("$")
    pieces = filter(None, _with_plain_query(spelling).split("*"))
    return Rule(len(pattern), allows, pattern, "*".join(pieces))


def _spelling(text: str) -> str:
    return _SPELT_TWO_WAYS.sub(_one_way, text.encode(errors="replace")).decode()


def _one_way(found: re.Match[bytes]) -> bytes:
    """Octet by octet, so that escapes which are not UTF-8 stay distinct."""
    octet = int(found[0][1:], 16) if len(found[0]) == 3 else found[0][0]
    return bytes([octet]) if chr(octet) in _UNRESERVED else b"%%%02X" % octet


def _with_plain_query(spelling: str) -> str:
    """In a query a slash delimits nothing, and the table in 2.2.2 has it equal to its escape."""
    path, mark, query = spelling.partition("?")
    return path + mark + query.replace("%2F", "/")
