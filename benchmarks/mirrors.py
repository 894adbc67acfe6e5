"""Precision and recall of each way to find mirrors, on a generated web with mirrors and look-alikes.

python -m benchmarks.mirrors --sites 300
"""

import argparse
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from benchmarks.copies import Page, edited, prose
from egor_scrapy.analysis.document import Document
from egor_scrapy.analysis.duplicates.groups import find_duplicates
from egor_scrapy.analysis.mirrors.bottom_up import linked_copies
from egor_scrapy.analysis.mirrors.confirm import ContentComparer
from egor_scrapy.analysis.mirrors.groups import find_mirrors
from egor_scrapy.analysis.mirrors.pages import FetchedPage, Pages, Pair
from egor_scrapy.analysis.mirrors.top_down import FILTERS
from egor_scrapy.cli.flags import THRESHOLD
from egor_scrapy.rules.urls import origin_of

MIRRORS = ("exact", "banner", "edited", "partial", "subset", "directory", "renamed")
LOOK_ALIKES = ("theme", "translation", "neighbour", "namesake", "borrower")


@dataclass(frozen=True)
class Site:
    """The numbers are keys: sites with the same one have that in common."""

    name: str
    address: str
    size: int
    text: int
    paths: int
    links: int
    friends: int  # the other hosts that it links to
    theme: int
    kind: str = "original"
    source: int = -1  # of the text that it copies

    @property
    def origin(self) -> str:
        return f"http://{self.name}/"

    def url(self, number: int) -> str:
        root = self.origin + "pub/mirror/" * (self.kind == "directory")
        section, name = prose((self.paths, number % 4), 1), prose((self.paths, "page", number), 2)
        return f"{root}{section}/{name.replace(' ', '-')}-{number}.html" if number else root

    def copies(self, number: int) -> bool:
        if self.kind == "borrower":
            return 0 < number < 4
        return self.kind in MIRRORS and not (self.kind == "partial" and number % 3 == 1)

    def pages(self) -> Iterator[Page]:
        urls, theme = list(map(self.url, range(self.size))), prose(("theme", self.theme), 200)
        for number in range(self.size // 2 if self.kind == "subset" else self.size):
            text = prose((self.source if self.copies(number) else self.text, number), 80)
            if self.kind == "edited":
                text = edited(text, (self.text, number), 0.025)
            if self.kind in ("banner", "directory"):
                text = f"A copy kept for you by {self.name}, as of 2026-05-{number % 28 + 1:02}</p><p>{text}"
            chance = random.Random(f"{self.links} {number}")
            links = [urls[0], *urls[3 * number + 1 : 3 * number + 4], *chance.sample(urls, 3)]
            friend = random.Random(f"{self.friends} {number % 8}").paretovariate(0.3)
            links.append(f"http://friend{int(friend) % 5000}.example/")
            yield Page(urls[number], f"<div>{theme}</div><p>{text}</p>", tuple(links), self.address)


def _original(key: int, chance: random.Random) -> Site:
    name = f"www.{prose(('name', key), 2).replace(' ', '')}{key}.example"
    # A third are on a few shared servers.
    address = (
        f"10.0.0.{chance.randrange(8)}" if chance.random() < 1 / 3 else f"10.{1 + key // 250}.{key % 250}.1"
    )
    return Site(name, address, chance.randint(20, 60), key, key, key, key, key)


def _derived(kind: str, source: Site, fresh: Site, chance: random.Random) -> Site:
    namesake = f"{chance.choice(['eu', 'us', 'cdn'])}{fresh.text}.{source.name.removeprefix('www.')}"
    near = f"{source.address.rpartition('.')[0]}.{chance.choice([1, 2])}"
    fresh = replace(fresh, kind=kind, source=source.text)
    alike = replace(
        source, name=fresh.name, address=fresh.address, text=fresh.text, kind=kind, source=source.text
    )
    if kind in MIRRORS:
        return replace(
            alike,
            name=namesake if chance.random() < 0.5 else fresh.name,
            address=near if chance.random() < 0.4 else fresh.address,
            paths=fresh.paths if kind == "renamed" else source.paths,
        )
    return {
        "theme": replace(alike, links=fresh.links, friends=fresh.friends),
        "translation": replace(alike, name=namesake, address=near),
        "neighbour": replace(fresh, address=source.address),
        "namesake": replace(fresh, name=namesake),
        "borrower": replace(fresh, friends=source.friends),
    }[kind]


def plant(count: int, seed: int) -> list[Site]:
    """Half are originals. The rest are each kind of mirror and look-alike in turn, of any original."""
    chance, kinds = random.Random(seed), MIRRORS + LOOK_ALIKES
    sites = [_original(key, chance) for key in range(count)]
    originals = sites[: count // 2]
    return originals + [
        _derived(kinds[place % len(kinds)], chance.choice(originals), fresh, chance)
        for place, fresh in enumerate(sites[count // 2 :])
    ]


def read(pages: list[Page]) -> Pages:
    documents = (Document(page.url, page.html.encode(), content_type="text/html") for page in pages)
    groups = find_duplicates(documents, THRESHOLD, lambda message: None)
    return Pages((FetchedPage(page.url, page.address, page.links) for page in pages), groups)


def _host_pairs(groups: Iterable[Iterable[str]]) -> set[Pair]:
    return {pair for roots in groups for pair in combinations(sorted(set(map(origin_of, roots))), 2)}


def true_pairs(sites: list[Site]) -> set[Pair]:
    groups = {site.text: [site.origin] for site in sites}
    for site in sites:
        if site.kind in MIRRORS:
            groups[site.source].append(site.origin)
    return _host_pairs(groups.values())


def _scores(groups: Iterable[Iterable[str]], true: set[Pair]) -> str:
    found = _host_pairs(groups)
    return (
        f"{len(found):,} | {len(found & true) / max(len(found), 1):.2f} | {len(found & true) / len(true):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sites = plant(arguments.sites, arguments.seed)
    pages, true = read([page for site in sites for page in site.pages()]), true_pairs(sites)
    comparer = ContentComparer(pages)
    proposed = {name: propose(pages) for name, propose in FILTERS.items()}
    proposed["all five filters"] = {pair for pairs in proposed.values() for pair in pairs}
    print(f"{len(sites):,} hosts, {len(pages.urls):,} pages, {len(true):,} pairs of mirrors\n")
    print("| Method | Pairs | Precision | Recall |\n|---|---|---|---|")
    for name, pairs in proposed.items():
        print(f"| {name} | {_scores(pairs, true)} |")
    sampled = [pair for pair in proposed["all five filters"] if comparer.sample(pair).passes]
    for name, candidates in (("top down, confirmed", sampled), ("bottom up", list(linked_copies(pages)))):
        confirmed = (found.roots for pair in candidates for found in comparer.mirrors_within(pair))
        print(f"| {name} | {_scores(confirmed, true)} |")
    began = time.process_time()
    groups = find_mirrors(pages, [])
    print(f"| both, joined into groups | {_scores((group.hosts for group in groups), true)} |")
    print(f"\n{time.process_time() - began:.1f} s of CPU, beyond finding the duplicates")


if __name__ == "__main__":
    main()
