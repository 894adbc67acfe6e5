"""The way to a URL that a server's certificate names, which is judged as a link from that server would be."""

from collections.abc import Sequence

from egor_scrapy.fetcher.proxies import Proxies
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.http.dns import Resolver
from egor_scrapy.web.http.messages import DownloadFailed, Query


async def issuer_route(
    resolver: Resolver, guard: AddressGuard, proxies: Proxies, url: str, behind: Query
) -> tuple[Sequence[str], str | None]:
    """The addresses and the proxy. Raises DownloadFailed."""
    host, proxy = host_of(url), behind.proxy or proxies.proxy_for(url)
    if host == host_of(behind.url):
        return behind.addresses, proxy
    addresses = resolver.cached(host)
    if addresses is None:
        if proxy:  # the proxy looks the name up
            return (), proxy
        addresses = await resolver.resolve(host)
    if allowed := guard.allowed(addresses, is_seed_host=False):
        return allowed, proxy
    raise DownloadFailed(Reason.ADDRESS, f"{addresses[0]} is not a public address; see EGOR_ALLOWED_NETWORKS")
