"""Which IP addresses a crawl may connect to.

The tables follow IANA's special-purpose address registries. They are written out because
the answers of `ipaddress.is_global` differ between releases of Python.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from egor_scrapy.errors import BadInput

_SPECIAL_V4 = tuple(
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # this network
        "10.0.0.0/8",  # private, RFC 1918
        "100.64.0.0/10",  # carrier-grade NAT, RFC 6598
        "127.0.0.0/8",  # loopback
        "169.254.0.0/16",  # link-local, RFC 3927
        "172.16.0.0/12",  # private
        "192.0.0.0/24",  # protocol assignments, RFC 6890
        "192.0.2.0/24",  # documentation, RFC 5737
        "192.88.99.0/24",  # 6to4 relays, RFC 7526
        "192.168.0.0/16",  # private
        "198.18.0.0/15",  # benchmarking, RFC 2544
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/4",  # multicast
        "240.0.0.0/4",  # reserved, and broadcast
    )
)
# Loopback, unique local, link-local, site-local, multicast and the deprecated
# IPv4-compatible form (RFC 4291 2.5.5.1) all lie outside this block.
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_SPECIAL_V6 = (
    IPv6Network("2001::/23"),  # protocol assignments, RFC 2928
    IPv6Network("2001:db8::/32"),  # documentation, RFC 3849
    IPv6Network("3fff::/20"),  # documentation, RFC 9637
)
_NAT64 = IPv6Network("64:ff9b::/96")  # RFC 6052


class AddressGuard:
    def __init__(self, networks: Iterable[str]) -> None:
        """`networks` may be fetched although they are not public."""
        self._networks = [_network(text.strip()) for text in networks if text.strip()]
        self._allows = lru_cache(maxsize=16_384)(self._judge)

    def allowed(self, addresses: Sequence[str], *, is_seed_host: bool) -> tuple[str, ...]:
        """Those that may be connected to. A host that a seed names may have any address."""
        return tuple(addresses if is_seed_host else filter(self._allows, addresses))

    def _judge(self, address: str) -> bool:
        parsed = parse_address(address)
        if parsed is None:
            return False
        if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped is not None:
            parsed = parsed.ipv4_mapped  # the same peer, so the same answer
        return _is_public(parsed) or any(parsed in network for network in self._networks)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _SPECIAL_V4)
    if address.scope_id is not None:  # RFC 4007 11: only an address of limited scope has a zone
        return False
    if embedded := _embedded(address):
        return all(map(_is_public, embedded))
    return address in _GLOBAL_UNICAST and not any(address in network for network in _SPECIAL_V6)


def _embedded(address: IPv6Address) -> tuple[IPv4Address, ...]:
    """The IPv4 addresses that packets for `address` end up at."""
    if address in _NAT64:
        return (IPv4Address(address.packed[12:]),)
    for inner in (address.ipv4_mapped, address.sixtofour):
        if inner is not None:
            return (inner,)
    return address.teredo or ()


def parse_address(address: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(address.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise BadInput(
            f'"{text}" is not a network. Write an address or a range, such as 10.0.0.0/8 or fd00::/8.'
        ) from None
