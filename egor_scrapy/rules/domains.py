"""Which hosts are one site, by the Public Suffix List that tldextract bundles."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tldextract import TLDExtract


@lru_cache(maxsize=16384)
def registered_domain(host: str) -> str:
    """`example.co.uk` for `www.example.co.uk`. An address, a lone label or a public suffix is its own."""
    host = host.lower().removesuffix(".")
    if "." not in host or _is_address(host):
        return host
    labels = host.split(".")
    return ".".join(labels[-max(_suffix_labels(host), 1) - 1 :])


def _is_address(host: str) -> bool:
    # WHATWG URL: a host that ends in a number is an IPv4 address.
    return ":" in host or host.rpartition(".")[2].isdigit()


def _suffix_labels(host: str) -> int:
    suffix = _extractor()(host).suffix
    return suffix.count(".") + 1 if suffix else 0


@cache
def _extractor() -> "TLDExtract":
    from tldextract import TLDExtract  # slow to import, and a crawl of addresses never needs it

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
