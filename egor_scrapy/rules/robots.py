"""robots.txt, by RFC 9309. This picks the agent's groups out of the file, and asks their rules."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Self

from egor_scrapy.rules.directives import product_token
from egor_scrapy.rules.robots_patterns import MAX_STEPS, RuleSet, TooManySteps

ROBOTS_MAX_BYTES = 500 * 1024  # RFC 9309 2.5
_BYTES_PER_RULE = 300  # of the objects around its text
_BYTES_PER_FILE = 700
_TOO_COSTLY = f"rules that take over {MAX_STEPS:,} steps to match against this URL, so it counts as closed"

_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")  # editors leave parts of one too
# Accepts the mistakes that other crawlers accept: misspelt names, and no colon.
_LINE = re.compile(
    rb"\s*+(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    rb"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*+:|\s)",
    re.I,
)
# Rules of a group that close nothing to a crawler: see wishes.py.
_WITH_WISHES = re.compile(
    rb"\s*+(?:(?P<usage>content-usage)|(?P<signal>content-signals?))\s*+:|" + _LINE.pattern, re.I
)
# RFC 9309 2.2.1: a product token has no digits, so "Egor2" and "Egor/2" both address Egor.
_AGENT = re.compile(rb"[0-9]*+[A-Za-z_-]+|\*(?!\S)")
_UNPRINTABLE = re.compile(rb"[^\x21-\x7e]")
_DELAY = re.compile(r"[0-9]*\.?[0-9]+")

Group = Mapping[str, Sequence[str]]  # the values of its "allow", "disallow" and "delay" lines


class Robots:
    """The rules of one robots.txt for one crawler."""

    __slots__ = ("_rule_sets", "crawl_delay", "sitemaps", "size")

    def __init__(self, groups: Sequence[Group] = (), sitemaps: Iterable[str] = ()) -> None:
        """A URL is open if each of `groups` allows it."""
        self.crawl_delay = _longest_delay([value for group in groups for value in group["delay"]])
        self.sitemaps = list(dict.fromkeys(sitemaps))  # as written, so perhaps relative
        closing = [group for group in groups if group["disallow"]]
        self._rule_sets = [RuleSet(group["allow"], group["disallow"]) for group in closing]
        patterns = [pattern for group in closing for pattern in {*group["allow"], *group["disallow"]}]
        # Roughly the bytes of memory held, for a cache to add up.
        self.size: int = (
            _BYTES_PER_FILE
            + sum(3 * len(pattern) + _BYTES_PER_RULE for pattern in patterns)
            + sum(len(sitemap) + 60 for sitemap in self.sitemaps)
        )

    @classmethod
    def open(cls) -> Self:
        """For a site that has no robots.txt."""
        return cls()

    @classmethod
    def parse(cls, body: bytes, agent: str) -> Self:
        """`agent` is the crawler's names, with spaces between them."""
        records = list(_records(body).values())
        sitemaps = [value.decode(errors="replace") for key, value in records if key == "sitemap" and value]
        return cls(_groups_for(records, agent), sitemaps)

    def allows(self, url: str) -> bool:
        return not self.refusing_line(url)

    def refusing_line(self, url: str) -> str:
        """The Disallow line that closes a normalised URL, or "" if it is open."""
        if not self._rule_sets or (path := url[url.find("/", 8) :]) == "/robots.txt":  # RFC 9309 2.2.2
            return ""
        for rules in self._rule_sets:
            try:
                rule = rules.deciding_rule(path)
            except TooManySteps:
                return _TOO_COSTLY
            if rule and not rule.allows:
                return f"Disallow: {rule.pattern}"
        return ""


def line_number(body: bytes, agent: str, line: str) -> int | None:
    """Finds a line that `refusing_line` returned. If several groups have it, the agent's own counts."""
    records = _records(body)
    same = [
        n
        for n, (key, value) in records.items()
        if key == "disallow" and f"Disallow: {_escaped(value)}" == line
    ]
    numbered = [(key, b"%d" % n if key == "disallow" else value) for n, (key, value) in records.items()]
    own = {int(n) for group in _groups_for(numbered, agent) for n in group["disallow"]}
    return min(own.intersection(same) or same, default=None)


def group_values(body: bytes, agent: str, field: Literal["usage", "signal"]) -> list[list[str]]:
    """For each of the agent's groups that has any, its Content-Usage or Content-Signal lines."""
    records = _records(body, _WITH_WISHES)
    others = {"usage": "disallow", "signal": "disallow", "allow": "disallow"}
    numbered = [
        ("allow", b"%d" % n) if key == field else (others.get(key, key), value)
        for n, (key, value) in records.items()
    ]
    return [
        [records[int(n)][1].decode(errors="replace") for n in group["allow"]]
        for group in _groups_for(numbered, agent)
        if group["allow"]
    ]


def _records(body: bytes, fields: re.Pattern[bytes] = _LINE) -> dict[int, tuple[str, bytes]]:
    """Each field's name and value, by line number."""
    if len(body) > ROBOTS_MAX_BYTES:
        # Half a rule could close far more than the whole one does.
        body = body[: max(body.rfind(end, 0, ROBOTS_MAX_BYTES + 1) for end in (b"\n", b"\r")) + 1]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    return {
        number: (found.lastgroup, line[found.end() :].partition(b"#")[0].strip())
        for number, line in enumerate(_BOM.sub(b"", body).splitlines(), 1)
        if (found := fields.match(line)) and found.lastgroup
    }


def _groups_for(records: list[tuple[str, bytes]], agent: str) -> list[Group]:
    """RFC 9309 2.2.1: the group of each name that the file addresses, or else the one for "*"."""
    groups = _groups(records, {"*", *map(product_token, agent.split())})
    return [group for name, group in groups.items() if name != "*"] or [*groups.values()]


def _groups(records: list[tuple[str, bytes]], names: set[str]) -> dict[str, dict[str, list[str]]]:
    """The values of each kind of line, for each of `names` that the file has."""
    groups: dict[str, dict[str, list[str]]] = {}
    # RFC 9309 2.2.4: other records do not end a list of agents, so rules reach past a Crawl-delay.
    # The delay itself is meant only for the agents just above it.
    ruled: set[str] = set()
    delayed: set[str] = set()
    has_rules = has_lines = False
    for key, value in records:
        if key == "agent":
            ruled, delayed = set() if has_rules else ruled, set() if has_lines else delayed
            has_rules = has_lines = False
            if (found := _AGENT.match(value)) and (name := found[0].decode().lower()) in names:
                ruled.add(name)
                delayed.add(name)
                groups.setdefault(name, {"allow": [], "disallow": [], "delay": []})
        elif key != "sitemap":
            has_rules, has_lines = has_rules or key != "delay", True
            if value:
                for name in delayed if key == "delay" else ruled:
                    groups[name][key].append(_escaped(value))
    return groups


def _escaped(value: bytes) -> str:
    """RFC 9309 2.2.2: octets beyond ASCII are compared as escapes."""
    return _UNPRINTABLE.sub(lambda found: b"%%%02X" % found[0][0], value).decode()


def _longest_delay(values: list[str]) -> float | None:
    delays = [float(found[0]) for value in values if (found := _DELAY.match(value[:400]))]
    return max(filter(math.isfinite, delays), default=None)
