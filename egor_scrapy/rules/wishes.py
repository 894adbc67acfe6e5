"""The uses that a page's owner has reserved: noai, TDMRep, Content-Usage and Content-Signal.

Each is read by its own rules. A use that any of them reserves is reserved.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from egor_scrapy.rules.directives import header_directives, meta_directives
from egor_scrapy.rules.robots import group_values
from egor_scrapy.rules.robots_patterns import RuleSet, TooManySteps

Purpose = Literal["ai-train", "ai-input", "search"]
PURPOSES: tuple[Purpose, ...] = ("ai-train", "ai-input", "search")

_MINING = ("ai-train", "ai-input")  # what TDMRep reserves. It leaves search engines to robots.txt
# draft-ietf-aipref-vocab. Each label comes before those that held it in earlier drafts.
_CATEGORIES: dict[str, list[tuple[str, ...]]] = {
    "ai-train": [("train-ai", "bots", "all"), ("train-genai", "train-ai", "bots", "all")],
    "ai-input": [("ai-use", "bots", "all")],
    "search": [("search", "bots", "all")],
}
_PATH = re.compile(r"(?:([/*]\S*+)\s*+)?(.*)", re.S)
_SIGNAL = re.compile(r"(?<![\w-])([\w-]++)\s*+=\s*+(yes|no)\b")
_MOST_TDM_RULES = 1000


class SiteWishes(NamedTuple):
    """What a site's own files say of one URL."""

    reserved: tuple[str, ...] = ()  # in robots.txt
    mining_reserved: bool = False  # in tdmrep.json, which the page can overrule
    agent: str = "egor"  # the name that they were read for


def content_usage(value: str) -> set[str]:
    """A Dictionary of RFC 9651 whose values are the Tokens y and n. One that does not parse says nothing."""
    if not value:
        return set()
    import http_sf

    try:
        members = http_sf.parse(value.encode(errors="replace"), tltype="dictionary")
    except ValueError:
        return set()
    assert isinstance(members, dict)
    values = {label: member[0] for label, member in members.items() if isinstance(member, tuple)}
    said = {label: str(v) for label, v in values.items() if isinstance(v, http_sf.Token) and v in ("y", "n")}
    return {
        purpose
        for purpose, chains in _CATEGORIES.items()
        for labels in chains
        if next((said[label] for label in labels if label in said), "") == "n"
    }


class _ByPath:
    """Rules of which the longest that matches decides, as with Allow and Disallow."""

    def __init__(self, rules: Iterable[tuple[str, set[str]]]) -> None:
        self._reserved: dict[str, set[str]] = {}
        for pattern, purposes in rules:
            self._reserved.setdefault(pattern, set()).update(purposes)
        self._rules = RuleSet((), self._reserved)

    def reserved(self, path: str) -> set[str]:
        try:
            rule = self._rules.deciding_rule(path) if self._reserved else None
        except TooManySteps:
            return set[str]().union(*self._reserved.values())
        return self._reserved[rule.pattern] if rule else set()


def _with_paths(values: Iterable[str]) -> list[tuple[str, str]]:
    return [(found[1] or "", found[2]) for value in values if (found := _PATH.match(value))]


class RobotsWishes:
    """The Content-Usage rules (draft-ietf-aipref-attach) and Content-Signal lines of one robots.txt."""

    def __init__(self, body: bytes, agent: str) -> None:
        self._tables: list[_ByPath] = []
        for values in group_values(body, agent, "usage"):
            self._tables.append(_ByPath((path, content_usage(said)) for path, said in _with_paths(values)))
        for values in group_values(body, agent, "signal"):
            lines = [(path, dict(_SIGNAL.findall(said.lower()))) for path, said in _with_paths(values)]
            # A signal that a line leaves out is neither granted nor restricted by it.
            self._tables += [
                _ByPath((path, {use} if said[use] == "no" else set()) for path, said in lines if use in said)
                for use in PURPOSES
            ]

    def reserved(self, path: str) -> tuple[str, ...]:
        return tuple(sorted({purpose for table in self._tables for purpose in table.reserved(path)}))


class TdmFile:
    """/.well-known/tdmrep.json. The first rule whose location matches decides."""

    def __init__(self, body: bytes) -> None:
        try:
            rules = json.loads(body)
        except (ValueError, RecursionError):
            rules = []
        self._rules = [
            _ByPath([(rule["location"], {str(rule.get("tdm-reservation"))})])
            for rule in (rules[:_MOST_TDM_RULES] if isinstance(rules, list) else [])
            if isinstance(rule, dict) and isinstance(rule.get("location"), str)
        ]

    def reserves(self, path: str) -> bool:
        return next(filter(None, (rule.reserved(path) for rule in self._rules)), None) == {"1"}


def opt_outs(
    site: SiteWishes,
    headers: Mapping[str, Sequence[str]],
    metas: Mapping[str, Sequence[str]],
    *,
    is_image: bool = False,
) -> list[str]:
    """`headers` and `metas` are by name, in lower case."""
    reserved = {*site.reserved, *content_usage(", ".join(headers.get("content-usage", ())))}
    agent = site.agent.lower()
    words = header_directives(
        [tag.encode(errors="replace") for tag in headers.get("x-robots-tag", ())], agent
    )
    words.update(*(meta_directives(content) for name in ("robots", agent) for content in metas.get(name, ())))
    if "noai" in words or (is_image and "noimageai" in words):
        reserved.add("ai-train")
    # TDMRep: the header supersedes the site's file, and the meta element both. Any other value is unset.
    mining = site.mining_reserved
    for source in (headers, metas):
        said = {part.strip() for value in source.get("tdm-reservation", ()) for part in value.split(",")}
        mining = "1" in said or (mining and "0" not in said)
    return [purpose for purpose in PURPOSES if purpose in reserved or (mining and purpose in _MINING)]
