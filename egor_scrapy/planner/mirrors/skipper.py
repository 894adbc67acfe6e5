"""Finds mirrors as their pages come in, and says which URLs need not be fetched.

Invariant: a URL is skipped only while the same path of its original is fetched or is going to be. When
the crawl has nothing left to do, `on_idle` frees those for which that, or the evidence, does not hold.
All of this follows from the journal, which a new run reads again.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from zlib import crc32

from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import SEED, Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.mirrors.evidence import MirrorPair
from egor_scrapy.planner.mirrors.similarity import CopyDetector, Recent, has_content
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.mirror_roots import aligned_roots, roots_of
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of

logger = logging.getLogger(__name__)

_VOTES = 3  # likely copies, before two roots are compared page by page
_SPOT_CHECKS = 20  # one URL in this many is fetched all the same
_HEAD_START = 50  # pages by which an origin is the original, whatever its name
_MOST_ORIGINALS, _MOST_PAIRS = 4, 20_000
_LONGEST_CHAIN = 8
_ANNOUNCED = 20


@dataclass(slots=True)
class _OriginState:
    depth: int  # of its first page
    pages: int = 0
    latest: deque[int] = field(default_factory=lambda: deque(maxlen=128))  # serials


class MirrorSkipper(Policy):
    replay_from, refusal = 1, Reason.MIRROR

    def __init__(self, state: JobState, put_off: Container[str]) -> None:
        self._state, self._journal, self._put_off = state, state.job.journal, put_off
        self._copies = CopyDetector()
        self._origins: Recent[_OriginState] = Recent(20_000)
        self._holders: Recent[str] = Recent(200_000)  # by key of `CopyDetector.note`: the likeliest original
        self._votes: Recent[int] = Recent(20_000)
        self._pairs: dict[frozenset[str], MirrorPair] = {}
        self._by_mirror: dict[str, list[MirrorPair]] = {}
        self._by_original: dict[str, list[MirrorPair]] = {}
        self._announced = 0
        self._reviewed = self._has_freed = False

    def replay(self, serial: int, visit: Visit) -> None:
        self.on_visit(serial, visit)

    def on_visit(self, serial: int, visit: Visit) -> None:
        self._reviewed = False
        if visit.kind is not Kind.PAGE or visit.is_sitemap or not has_content(visit):
            return
        if visit.previous and has_content(self._journal.get(visit.previous)):
            return  # a page counts once, and its new version would be compared with its twin's old one
        url = visit.url
        origin = self._origins.get(origin_of(url)) or _OriginState(visit.depth)
        self._origins.put(origin_of(url), origin)
        origin.pages += 1
        origin.latest.append(serial)
        keys = self._copies.note(visit)
        for root in roots_of(url):
            for pair in (*self._by_mirror.get(root, ()), *self._by_original.get(root, ())):
                self._compare(pair, serial, visit)
        holders = [self._holders.get(key) or url for key in keys]
        for key, holder in zip(keys, holders, strict=True):
            self._holders.put(key, min(url, holder, key=self._rank) if holder != url else url)
        for holder in sorted(set(holders) - {url}):
            self._vote(*aligned_roots(url, holder))

    def _origin(self, url: str) -> _OriginState:
        return self._origins.get(origin_of(url)) or _OriginState(0)

    def _rank(self, url: str) -> tuple[int, int, bool, int, str]:
        """The least is the likeliest original."""
        return self._origin(url).depth, url.count("/"), not url.startswith("https:"), len(url), url

    def _vote(self, *roots: str) -> None:
        key = frozenset(roots)
        if len(key) == 1 or key in self._pairs or len(self._pairs) >= _MOST_PAIRS:
            return
        self._votes.put(key, votes := (self._votes.get(key) or 0) + 1)
        original, mirror = sorted(roots, key=self._rank)
        if self._origin(mirror).pages > 2 * self._origin(original).pages + _HEAD_START:
            original, mirror = mirror, original
        if votes < _VOTES or len(self._by_mirror.get(mirror, ())) >= _MOST_ORIGINALS:
            return
        pair = self._pairs[key] = MirrorPair(mirror, original)
        self._by_mirror.setdefault(mirror, []).append(pair)
        self._by_original.setdefault(original, []).append(pair)
        ours, theirs = self._origin(mirror), self._origin(original)
        if original == origin_of(original) and ours is not theirs:
            pair.lead = theirs.pages - len(theirs.latest)
        for serial in sorted({*ours.latest, *theirs.latest}):
            self._compare(pair, serial, self._journal.get(serial))

    def _compare(self, pair: MirrorPair, serial: int, visit: Visit) -> None:
        """Two pages are compared once: at the later of their Visits."""
        original_url = pair.original_of(visit.url)
        if not (other_url := original_url or pair.copy_of(visit.url)):
            return
        pair.lead += -1 if original_url else 1
        entry = self._state.known.get(other_url)
        if not (entry and 0 < entry.visit < serial and has_content(other := self._journal.get(entry.visit))):
            return
        copy, original = (visit, other) if original_url else (other, visit)
        same = not pair.leads_further(copy.links, original.links) and self._copies.same(copy, original)
        if same is not None:
            pair.count(copy.url, same=same)

    def admits(self, url: str, entry: Entry) -> bool:
        return not self._skips(url, entry)

    def _skips(self, url: str, entry: Entry) -> bool:
        if entry.state != State.PENDING or entry.is_seed or entry.is_sitemap or not self._pairs:
            return False
        if crc32(url.encode()) % _SPOT_CHECKS == 0:
            return False
        pair = self._covering(url, entry.depth)
        if not (pair or self._has_freed):  # or what was freed might wait again, for ever
            pair = self._covering(url, entry.depth, MirrorPair.can_wait)
        if not pair:
            return False
        if not pair.skipped and self._announced < _ANNOUNCED:
            self._announced += 1
            logger.info(
                "%s is a mirror of %s, going by %d pages that are the same. Its copies are skipped.",
                *(pair.mirror, pair.original, pair.same[pair.mirror]),
            )
        pair.skipped += 1
        return True

    def _covering(
        self,
        url: str,
        depth: int,
        holds: Callable[[MirrorPair, str], bool] = MirrorPair.covers,
        steps: int = _LONGEST_CHAIN,
    ) -> MirrorPair | None:
        limit = self._state.scope.options.deepest
        for pair in (pair for root in roots_of(url) for pair in self._by_mirror.get(root, ())):
            other = pair.original_of(url)
            if not (other and holds(pair, url) and (entry := self._state.known.get(other))):
                continue
            if limit is not None and entry.depth > depth:
                continue  # the limit would cut the original's links off sooner
            if entry.reason == Reason.MIRROR:
                if steps and self._covering(other, depth, steps=steps - 1):
                    return pair
            elif entry.state == State.PENDING:
                if origin_of(other) not in self._put_off:
                    return pair
            elif entry.state == State.FETCHED and (entry.status // 100 == 2 or entry.status == 304):
                return pair
        return None

    def on_idle(self) -> bool:
        if self._reviewed or not self.refused:
            return False
        self._reviewed, freed = True, False
        for refused in self._state.known.refusals({Reason.MIRROR}):
            for url, entry in refused.items():
                if entry.flags & SEED or not self._covering(url, entry.depth):
                    self._state.put(url, entry._replace(state=State.PENDING, reason=Reason.NONE), entry)
                    freed = self._has_freed = True
            self._state.job.bound_overlay()
        return freed

    def summary(self) -> str:
        if not (refused := self.refused):
            return ""
        behind = f", or about {self.saved:,} with the pages behind those" if self.saved > refused else ""
        return f"Skipping mirrors has saved {refused:,} requests{behind}."

    @property
    def refused(self) -> int:
        return sum(n for (_, reason, _), n in self._state.known.tally.items() if reason == Reason.MIRROR)

    @property
    def saved(self) -> int:
        """An estimate for the job, with the pages behind those refused, going by their originals."""
        by_mirror: Counter[str] = Counter()
        for pair in self._pairs.values():
            if pair.is_confirmed:
                by_mirror[pair.mirror] = max(by_mirror[pair.mirror], pair.lead)
        return max(by_mirror.total(), self.refused)
