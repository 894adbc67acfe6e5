"""robots.txt, by RFC 9309. This picks the agent's rules out of the file; Protego matches them."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Self

from protego import Protego

from egor_scrapy.rules.directives import product_token

ROBOTS_MAX_BYTES = 500 * 1024  # RFC 9309 2.5
_BYTES_PER_RULE, _BYTES_PER_MATCHED_RULE = 120, 450  # of the objects around its text
_BYTES_PER_FILE = 700
_SHORT = 500  # characters of rules; a matcher for so few is quickly made again

_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")  # editors leave parts of one too
# Accepts the mistakes that other crawlers accept: misspelt names, and no colon.
_LINE = re.compile(
    rb"\s*+(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    rb"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*+:|\s)",
    re.I,
)
# RFC 9309 2.2.1: a product token has no digits, so "Egor2" and "Egor/2" both address Egor.
_AGENT = re.compile(rb"[A-Za-z_-]+|\*(?!\S)")
_UNPRINTABLE = re.compile(rb"[^\x21-\x7e]")
_DELAY = re.compile(r"[0-9]*\.?[0-9]+")
# The start of a pattern that has no other spelling in a URL without escapes.
_LITERAL_START = re.compile(r"[A-Za-z0-9/._~=?&-]*")


class Robots:
    """The rules of one robots.txt for one agent."""

    __slots__ = ("_disallows", "_matcher", "_rules", "_starts", "crawl_delay", "sitemaps", "size")

    def __init__(
        self,
        *,
        allows: Iterable[str] = (),
        disallows: Iterable[str] = (),
        crawl_delay: float | None = None,
        sitemaps: Iterable[str] = (),
    ) -> None:
        self.crawl_delay = crawl_delay
        self.sitemaps = list(dict.fromkeys(sitemaps))  # as written, so perhaps relative
        self._disallows = sorted(dict.fromkeys(disallows), key=len, reverse=True)
        self._starts = tuple(map(_literal_start, self._disallows))
        lines = [f"Disallow: {pattern}" for pattern in self._disallows]
        if lines:
            lines += [f"Allow: {pattern}" for pattern in dict.fromkeys(allows)]
        self._rules = "\n".join(lines)
        self._matcher: Protego | None = None  # made on first need, which for most hosts never comes
        per_rule = _BYTES_PER_RULE if len(self._rules) < _SHORT else _BYTES_PER_MATCHED_RULE
        # Roughly the bytes of memory held, for a cache to add up.
        self.size: int = (
            _BYTES_PER_FILE
            + sum(3 * len(line) + per_rule for line in lines)
            + sum(len(sitemap) + 60 for sitemap in self.sitemaps)
        )

    @classmethod
    def open(cls) -> Self:
        """For a site that has no robots.txt."""
        return cls()

    @classmethod
    def parse(cls, body: bytes, agent: str) -> Self:
        token = product_token(agent)
        records = list(_records(body).values())
        groups = _groups(records, token)
        sitemaps = [value.decode(errors="replace") for key, value in records if key == "sitemap" and value]
        group = groups.get(token) or groups.get("*")
        if group is None:
            return cls(sitemaps=sitemaps)
        return cls(
            allows=group["allow"],
            disallows=group["disallow"],
            crawl_delay=_longest_delay(group["delay"]),
            sitemaps=sitemaps,
        )

    def allows(self, url: str) -> bool:
        if not self._disallows:
            return True
        if "%" not in url and (at := url.find("/", 8)) > 0 and not url.startswith(self._starts, at):
            return True
        matcher = self._matcher or _matcher(self._rules)
        if len(self._rules) >= _SHORT:
            self._matcher = matcher
        return matcher.can_fetch(url, "*")

    def refusing_line(self, url: str) -> str:
        """The longest Disallow line that matches a URL which `allows` has refused."""
        at = url.find("/", 8)
        unsure = "%" in url or at < 0
        patterns = [
            pattern
            for pattern, start in zip(self._disallows, self._starts, strict=True)
            if unsure or url.startswith(start, at)
        ]
        for pattern in patterns:
            if pattern is patterns[-1] or _matches(pattern, url):
                return f"Disallow: {pattern}"
        return ""


def line_number(body: bytes, agent: str, line: str) -> int | None:
    """Finds a line that `refusing_line` returned. If several groups have it, the agent's own counts."""
    records, token = _records(body), product_token(agent)
    same = [
        n
        for n, (key, value) in records.items()
        if key == "disallow" and f"Disallow: {_escaped(value)}" == line
    ]
    groups = _groups(
        [(key, b"%d" % n if key == "disallow" else value) for n, (key, value) in records.items()], token
    )
    group = groups.get(token) or groups.get("*") or {"disallow": []}
    return min(set(same) & set(map(int, group["disallow"])) or same, default=None)


def _records(body: bytes) -> dict[int, tuple[str, bytes]]:
    """Each field's name and value, by line number."""
    if len(body) > ROBOTS_MAX_BYTES:
        # Half a rule could close far more than the whole one does.
        body = body[: max(body.rfind(end, 0, ROBOTS_MAX_BYTES + 1) for end in (b"\n", b"\r")) + 1]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    return {
        number: (found.lastgroup, line[found.end() :].partition(b"#")[0].strip())
        for number, line in enumerate(_BOM.sub(b"", body).splitlines(), 1)
        if (found := _LINE.match(line)) and found.lastgroup
    }


def _groups(records: list[tuple[str, bytes]], token: str) -> dict[str, dict[str, list[str]]]:
    """The values of each kind of line, for the agent and for "*", where the file names them."""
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
            if (found := _AGENT.match(value)) and (name := found[0].decode().lower()) in ("*", token):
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


def _literal_start(pattern: str) -> str:
    found = _LITERAL_START.match(pattern)
    return found[0] if found and pattern.startswith("/") else ""


def _parsed(rules: str) -> Protego:
    return Protego.parse(f"User-agent: *\n{rules}")


_parsed_lately = lru_cache(maxsize=1024)(_parsed)


def _matcher(rules: str) -> Protego:
    return _parsed_lately(rules) if len(rules) < _SHORT else _parsed(rules)


def _matches(pattern: str, url: str) -> bool:
    return not _matcher(f"Disallow: {pattern}").can_fetch(url, "*")
