"""Candidate mirrors from URLs, addresses and links alone, after Bharat, Broder, Dean and Henzinger.

Each filter lists what has a term in common, and pairs each with only the next few on that list. A root
then keeps its best few partners, so neither the work nor the candidates grow with the square.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from ipaddress import ip_address, ip_network
from math import log, sqrt

from egor_scrapy.analysis.mirrors.pages import Pages, Pair, pair_of
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.mirror_roots import aligned_roots, name_of
from egor_scrapy.rules.urls import host_of

_NEIGHBOURS, _PARTNERS = 4, 4
_LEAST_COSINE = 0.4
_LEAST_PAGES = 3


def _by_address(pages: Pages) -> set[Pair]:
    """The same address, or the same /24 (/48 in IPv6)."""
    terms = {
        origin: {term for address in addresses for term in (address, _network(address))}
        for origin, addresses in pages.addresses.items()
    }
    return _similar(terms, least=0.0)


def _network(address: str) -> str:
    try:
        return str(ip_network((address, 24 if ip_address(address).version == 4 else 48), strict=False))
    except ValueError:
        return address


def _by_name(pages: Pages) -> set[Pair]:
    """Host names with the same words, less the public suffix."""
    return _similar({origin: _name_terms(host_of(origin)) for origin in pages.addresses})


def _name_terms(host: str) -> set[str]:
    if ":" in host or host.rpartition(".")[2].isdigit():
        return {host}
    name = host.removesuffix(registered_domain(host).partition(".")[2])
    return set(re.findall("[a-z]{2,}", name)) - {"www"}


def _by_outgoing_hosts(pages: Pages) -> set[Pair]:
    return _similar(pages.outgoing)


def _by_paths(pages: Pages) -> set[Pair]:
    """Hosts or directories that have the same paths under them."""
    return _lined_up((name_of(url), url) for url in pages.urls)


def _by_paths_and_links(pages: Pages) -> set[Pair]:
    """The same, where the pages also link to files of the same names."""
    names = {link: name_of(link) for link in {link for links in pages.links.values() for link in links}}
    return _lined_up(
        ((name_of(url), hash(frozenset(map(names.__getitem__, links)))), url)
        for url, links in pages.links.items()
        if links
    )


FILTERS: dict[str, Callable[[Pages], set[Pair]]] = {
    "address": _by_address,
    "name": _by_name,
    "paths": _by_paths,
    "outgoing-hosts": _by_outgoing_hosts,
    "paths-and-links": _by_paths_and_links,
}


def _lists(postings: Iterable[tuple[Hashable, str]]) -> dict[Hashable, list[str]]:
    lists: dict[Hashable, list[str]] = {}
    for term, member in postings:
        lists.setdefault(term, []).append(member)
    return lists


def _neighbours(members: list[str]) -> Iterator[Pair]:
    for place, member in enumerate(members):
        yield from ((member, other) for other in members[place + 1 : place + 1 + _NEIGHBOURS])


def _similar(terms: Mapping[str, set[str]], least: float = _LEAST_COSINE) -> set[Pair]:
    """Origins by the cosine of their terms, of which the rare weigh most."""
    lists = _lists((term, origin) for origin in sorted(terms) for term in terms[origin])
    squares = {term: log(1 + len(terms) / len(origins)) ** 2 for term, origins in lists.items()}
    lengths = {origin: sqrt(sum(squares[term] for term in own)) for origin, own in terms.items()}
    cosines = {
        (first, second): sum(squares[term] for term in terms[first] & terms[second])
        / (lengths[first] * lengths[second])
        for first, second in {pair for origins in lists.values() for pair in _neighbours(origins)}
    }
    return _best({pair: round(cosine, 9) for pair, cosine in cosines.items() if cosine >= least})


def _lined_up(postings: Iterable[tuple[Hashable, str]]) -> set[Pair]:
    counts: Counter[Pair] = Counter()
    scores: dict[Pair, int] = defaultdict(int)
    for urls in _lists(postings).values():
        urls.sort(key=lambda url: url.split("/")[::-1])  # the longer the end that two share, the nearer
        for first, second in _neighbours(urls):
            pair = pair_of(*aligned_roots(first, second))
            if pair[0] != pair[1]:
                counts[pair] += 1
                scores[pair] += 10**6 // len(urls)
    return _best({pair: scores[pair] for pair, count in counts.items() if count >= _LEAST_PAGES})


def _best(scores: Mapping[Pair, float]) -> set[Pair]:
    partners: dict[str, list[tuple[float, Pair]]] = {}
    for pair, score in scores.items():
        for root in pair:
            partners.setdefault(root, []).append((-score, pair))
    return {pair for scored in partners.values() for _, pair in heapq.nsmallest(_PARTNERS, scored)}
