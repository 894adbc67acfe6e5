"""Which proxy, if any, a URL goes through."""

import urllib.request
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network

from egor_scrapy.errors import BadInput, printable
from egor_scrapy.rules.urls import host_of, origin_of


class Proxies:
    """A proxy that was named is used for everything. Else the environment counts, as it does for curl."""

    def __init__(self, proxy: str = "", *, use_environment: bool = True) -> None:
        """Raises BadInput if the environment names a proxy that would be used, and cannot be."""
        self._named = proxy or None
        self._environment = urllib.request.getproxies_environment() if use_environment and not proxy else {}
        self._for_origin = lru_cache(maxsize=10_000)(self._from_environment)
        for scheme in ("http", "https"):
            name = scheme if scheme in self._environment else "all"
            kind, has_kind, _ = self._environment.get(name, "").lower().partition("://")
            if has_kind and kind not in ("http", "https") and self._environment.get("no") != "*":
                raise BadInput(
                    f"{name}_proxy (or {name.upper()}_PROXY) names a {printable(kind)} proxy, and Egor "
                    "can use only http and https proxies. Give one with --proxy, or crawl with no proxy: "
                    "unset the variable, or add -s HTTPPROXY_ENABLED=false."
                )

    def proxy_for(self, url: str) -> str | None:
        return self._for_origin(origin_of(url)) if self._environment else self._named

    def _from_environment(self, origin: str) -> str | None:
        scheme, _, authority = origin[:-1].partition("://")
        proxy = self._environment.get(scheme) or self._environment.get("all")
        if not proxy or self._is_in_exempt_network(host_of(origin)):
            return None
        if urllib.request.proxy_bypass_environment(authority, self._environment):  # type: ignore[attr-defined]
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def _is_in_exempt_network(self, host: str) -> bool:
        """Only a host that is written as an address can be: a name is the proxy's to look up."""
        for entry in self._environment.get("no", "").split(","):
            with suppress(ValueError):
                if ip_address(host) in ip_network(entry.strip().strip("[]"), strict=False):
                    return True
        return False
