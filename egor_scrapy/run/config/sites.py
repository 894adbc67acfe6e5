"""EGOR_SITES: reading the rules for single sites, and writing them as they are given."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from egor_scrapy.errors import did_you_mean, printable
from egor_scrapy.rules.options import RENDER_MODES
from egor_scrapy.rules.sites import NO_DEPTH_LIMIT, SiteRules, Sites
from egor_scrapy.run.config import values as v
from egor_scrapy.run.config.setting import ReadValue

SITE_KEYS: dict[str, ReadValue] = {
    "delay": v.seconds,
    "depth": lambda value: NO_DEPTH_LIMIT if (depth := v.depth(value)) is None else depth,
    "max-pages": v.count,
    "exclude": v.patterns,
    "render": v.one_of(RENDER_MODES),
}
_EXAMPLE = 'JSON such as {"example.org": {"delay": 5}}'


def site_name(text: str) -> str:
    address = text.rpartition("://")[2].removesuffix("/")
    if any(mark in address.rpartition("]")[2] for mark in "/:") or len(hosts := v.domains(text)) != 1:
        raise ValueError("a site's name with no port or path, such as example.org")
    return hosts[0]


def _rules(given: object) -> SiteRules:
    if not isinstance(given, Mapping):
        raise ValueError(_EXAMPLE)
    if unknown := next((str(key) for key in given if key not in SITE_KEYS), ""):
        hint = did_you_mean(unknown, SITE_KEYS)
        raise ValueError(f'a site only {", ".join(SITE_KEYS)}, and not "{printable(unknown)}".{hint}')
    return SiteRules(**{key.replace("-", "_"): SITE_KEYS[key](value) for key, value in given.items()})


def read_sites(value: Any) -> dict[str, SiteRules]:
    try:
        given = json.loads(value or "{}") if isinstance(value, str) else value
    except ValueError:
        given = None
    if not isinstance(given, Mapping):
        raise ValueError(_EXAMPLE)
    return {site_name(str(name)): _rules(rules) for name, rules in given.items()}


def as_given(sites: Sites) -> dict[str, dict[str, Any]]:
    return {
        name: {
            key.replace("_", "-"): "none" if value == NO_DEPTH_LIMIT else value
            for key, value in msgspec.to_builtins(rules).items()
        }
        for name, rules in sites.items()
    }
