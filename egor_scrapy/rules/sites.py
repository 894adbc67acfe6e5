"""Rules for single sites. A site is a host with its subdomains, and for each rule the longest name wins."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec


class SiteRules(msgspec.Struct, frozen=True, omit_defaults=True):
    """None leaves a rule to a shorter name, or to the job."""

    delay: float | None = None
    depth: int | None = None  # NO_DEPTH_LIMIT lifts the job's
    max_pages: int | None = None  # for all of its hosts together
    exclude: tuple[str, ...] = ()  # besides the job's, and those of shorter names
    render: str | None = None


Sites = Mapping[str, SiteRules]
NO_DEPTH_LIMIT = -1


def names_of(sites: Sites, host: str) -> Iterator[str]:
    """The sites that hold a host, the longest name first."""
    while sites and host:
        if host in sites:
            yield host
        host = host.partition(".")[2]


def rule_of(sites: Sites, host: str, rule: str, otherwise: Any) -> Any:
    values = (getattr(sites[name], rule) for name in names_of(sites, host))
    return next((value for value in values if value is not None), otherwise)


def capped_site(sites: Sites, host: str) -> str:
    """The name whose `max_pages` counts for a host, or ""."""
    return next((name for name in names_of(sites, host) if sites[name].max_pages is not None), "")
