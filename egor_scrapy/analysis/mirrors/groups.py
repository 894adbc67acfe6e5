"""Runs the top-down and bottom-up searches, and joins the pairs that they find into groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from egor_scrapy import progress
from egor_scrapy.analysis.duplicates.groups import DuplicateGroup, Say, find_duplicates
from egor_scrapy.analysis.mirrors.bottom_up import linked_copies
from egor_scrapy.analysis.mirrors.confirm import WHOLE, ContentComparer, Overlap, Sample
from egor_scrapy.analysis.mirrors.pages import FetchedPage, Pages, Pair, span_of
from egor_scrapy.analysis.mirrors.top_down import FILTERS
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.analysis.union_find import UnionFind
from egor_scrapy.rules.mirror_roots import roots_of
from egor_scrapy.rules.outcomes import Reason

BOTTOM_UP = "linked-copies"


@dataclass(slots=True)
class Evidence:
    """For one pair. Its fields are those of `egor mirrors --json`."""

    hosts: Pair
    kind: Literal["whole", "partial"]
    pages: tuple[int, int]
    shared: int
    skipped: tuple[int, int]  # URLs that --skip-mirrors refused
    sampled: int  # pages that have the same path on both sides
    sampled_same: int
    found_by: list[str] = field(default_factory=list)
    linked: int = 0  # copies that link to each other alike


@dataclass(slots=True)
class Mirrors:
    hosts: list[str]  # the largest first
    kind: Literal["whole", "partial"]
    evidence: list[Evidence]


def mirrors_of_job(job: Snapshot, threshold: float, say: Say) -> list[Mirrors]:
    documents = (stored.load() for stored in progress.count_aloud(job.pages(), say))
    groups = find_duplicates(documents, threshold, say)
    return mirrors_among(job, job.pages(), groups)


def mirrors_among(job: Snapshot, among: Iterable[StoredPage], groups: list[DuplicateGroup]) -> list[Mirrors]:
    """`groups` are the copies among those pages."""
    visits = ((stored.url, job.journal.get(stored.serial)) for stored in among)
    pages = Pages((FetchedPage(url, visit.address, visit.links) for url, visit in visits), groups)
    skipped = {url for some in job.known.refusals({Reason.MIRROR}) for url in some}
    return find_mirrors(pages, sorted(skipped))


def find_mirrors(pages: Pages, skipped: list[str]) -> list[Mirrors]:
    comparer, linked = ContentComparer(pages), linked_copies(pages)
    candidates = {pair: [BOTTOM_UP] for pair in linked}
    for name, propose in FILTERS.items():
        for pair in propose(pages):
            candidates.setdefault(pair, []).append(name)
    found: dict[Pair, Evidence] = {}
    for pair, names in progress.track(sorted(candidates.items()), "Comparing hosts", len(candidates)):
        if not (pair in linked or comparer.sample(pair).passes):
            continue
        for overlap in comparer.mirrors_within(pair):
            evidence = found.setdefault(
                overlap.roots, _evidence(overlap, comparer.sample(overlap.roots), skipped)
            )
            evidence.found_by += [name for name in names if name not in evidence.found_by]
            evidence.linked = min(evidence.linked + linked[pair], overlap.shared)
    return sorted(_grouped(found), key=lambda group: (-max(e.shared for e in group.evidence), group.hosts))


def _evidence(overlap: Overlap, sample: Sample, skipped: list[str]) -> Evidence:
    first, second = (len(span_of(skipped, root)) for root in overlap.roots)
    # What lies behind skipped pages is unknown, so the other side may have more and still be a whole mirror.
    sizes = [size for size, other in zip(overlap.sizes, (second, first), strict=True) if not other]
    whole = overlap.shared >= WHOLE * max(sizes) if sizes else sample.same >= WHOLE * sample.compared
    kind: Literal["whole", "partial"] = "whole" if whole else "partial"
    return Evidence(overlap.roots, kind, overlap.sizes, overlap.shared, (first, second), *sample)


def _joined(pairs: list[Pair]) -> UnionFind[str]:
    unions: UnionFind[str] = UnionFind()
    for pair in pairs:
        unions.join(*pair)
    return unions


def _grouped(found: dict[Pair, Evidence]) -> Iterator[Mirrors]:
    everything = _joined(list(found))

    def is_implied(pair: Pair) -> bool:
        """Directories of two mirrors, as when /a/ on one is /b/ on the other because both have both."""
        first, second = (
            [root for root in roots_of(side) if not rival.startswith(root)]
            for side, rival in (pair, pair[::-1])
        )
        return any(
            above != pair and everything.find(above[0]) == everything.find(above[1])
            for above in product(first, second)
        )

    pairs = [pair for pair in found if not is_implied(pair)]
    unions = _joined(pairs)
    by_set: dict[str, list[Evidence]] = {}
    for pair in pairs:
        by_set.setdefault(unions.find(pair[0]), []).append(found[pair])
    for evidence in by_set.values():
        sizes = {root: size for each in evidence for root, size in zip(each.hosts, each.pages, strict=True)}
        whole = all(each.kind == "whole" for each in evidence)
        hosts = sorted(sizes, key=lambda root: (-sizes[root], root))
        yield Mirrors(hosts, "whole" if whole else "partial", evidence)
