"""Which proxy, if any, a URL goes through."""

import urllib.request
from functools import lru_cache

from egor_scrapy.rules.urls import origin_of


class Proxies:
    """A proxy that was named is used for everything. Else http_proxy, https_proxy and no_proxy count."""

    def __init__(self, proxy: str = "", *, use_environment: bool = True) -> None:
        self._named = proxy or None
        self._environment = urllib.request.getproxies_environment() if use_environment and not proxy else {}
        self._for_origin = lru_cache(maxsize=10_000)(self._from_environment)

    def proxy_for(self, url: str) -> str | None:
        return self._for_origin(origin_of(url)) if self._environment else self._named

    def _from_environment(self, origin: str) -> str | None:
        scheme, _, authority = origin[:-1].partition("://")
        proxy = self._environment.get(scheme)
        if not proxy or urllib.request.proxy_bypass_environment(authority, self._environment):  # type: ignore[attr-defined]
            return None
        return proxy if "://" in proxy else f"http://{proxy}"
