"""One known list of several, in one pass.

A URL has its place (depth, hops and parent) from the job that found the shortest way to it, and its outcome
from its latest Visit.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, repeat
from operator import itemgetter

from egor_scrapy.job.judge import refusals_in_doubt
from egor_scrapy.job.script_files import is_unread_page
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, SEED, SITEMAP, Entry, to_entries, to_rows
from egor_scrapy.job.store.listfile import Block
from egor_scrapy.planner.merging.serials import MergedSerials
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.scope import URL_REFUSALS

_LEFT_TO_OTHERS = (Reason.ELSEWHERE, Reason.HELD_ELSEWHERE)
_ADDED_UP = SEED | EMBEDDED | SITEMAP
_URLS_AT_ONCE = 8192

Found = list[tuple[int, Entry]]  # the entries of one URL, each after its job's place


class EntryMerger:
    """Every Visit and every site mark must be in the merged job first."""

    def __init__(self, sources: Sequence[JobState], state: JobState, serials: MergedSerials) -> None:
        self.shared_pages = 0  # that several jobs have fetched
        self.unclaimed: Counter[str] = Counter()  # URLs that are pending again, by the agent that had them
        self._sources, self._state, self._serials = sources, state, serials
        self._journal = state.job.journal
        self._lifted = [
            (URL_REFUSALS | refusals_in_doubt(source.scope.options, state.scope.options))
            - {Reason.SCOPE_RULE}  # only a crawl can call those
            for source in sources
        ]

    def blocks(self) -> Iterator[Block]:
        every = heapq.merge(*map(self._entries, range(len(self._sources))))
        merged = (
            (url, self._merged(url, [(source, entry) for _, source, entry in found]))
            for url, found in groupby(every, itemgetter(0))
        )
        while some := dict(islice(merged, _URLS_AT_ONCE)):
            yield Block(list(some), to_rows(some.values()))

    def _entries(self, source: int) -> Iterator[tuple[str, int, Entry]]:
        for urls, rows in self._sources[source].known.blocks():
            yield from zip(urls, repeat(source), to_entries(rows))

    def _merged(self, url: str, found: Found) -> Entry:
        state, place = self._state, self._place(found)
        own = [(source, entry) for source, entry in found if entry.reason not in _LEFT_TO_OTHERS]
        outcome, is_settled = self._outcome(url, found, own)
        entry = outcome._replace(flags=place.flags, hops=place.hops, depth=place.depth, parent=place.parent)
        if entry.flags & FOR_SCRIPT:  # it is judged only when a page asks for it
            return entry
        if outcome.flags & FOR_SCRIPT:
            is_settled = entry.state == State.FETCHED and not (
                is_unread_page(url, entry, self._journal, state.scope.options.types)
                and not state.judge.refusal(url, entry)
            )
        if not is_settled:
            entry = state.judge.judged(url, entry)
        if entry.visit and any(
            (each.depth, each.hops, each.flags) != (entry.depth, entry.hops, entry.flags)
            for _, each in found
            if each.visit
        ):
            state.count_links_again(url, entry)
        if entry.state == State.PENDING and not own:
            self.unclaimed[self._holder(url, *found[0])] += 1
        self.shared_pages += sum(e.state == State.FETCHED and not e.flags & FOR_SCRIPT for _, e in own) > 1
        return entry

    def _place(self, found: Found) -> Entry:
        linked = [each for each in found if not each[1].flags & FOR_SCRIPT] or found
        depth, flags, ways = min(entry.depth for _, entry in linked), 0, []
        for source, entry in linked:
            flags |= entry.flags & _ADDED_UP
            if entry.depth == depth:
                parent, leads_on = self._serials.parent(source, entry.parent)
                ways.append((entry.hops, not leads_on, not parent, parent, entry.flags))
        *_, parent, own_flags = min(ways)
        hops = min(entry.hops for _, entry in linked)
        return Entry(flags=flags | own_flags, hops=hops, depth=depth, parent=parent)

    def _outcome(self, url: str, found: Found, own: Found) -> tuple[Entry, bool]:
        """With new serials. Also returns whether it stands, and need not be judged by the merged rules."""
        if any(entry.visit for _, entry in found) and (latest := self._serials.latest(url)).visit:
            entry, is_settled = self._after_visit(latest.visit, latest.answer, own)
            reread = latest.reading if latest.reading > latest.answer else 0
            return entry._replace(visit=latest.visit, reread=reread), is_settled
        for source, entry in own:
            if entry.reason and (entry.flags & FOR_SCRIPT or entry.reason not in self._lifted[source]):
                return entry._replace(visit=0, reread=0), True
        return Entry(), False

    def _after_visit(self, serial: int, answer: int, own: Found) -> tuple[Entry, bool]:
        for source, entry in own:
            is_put_off = entry.state == State.PENDING and answer not in (0, serial)
            if self._serials.move(source, entry.visit).serial == serial and not is_put_off:
                return entry, entry.state != State.REFUSED or entry.reason not in self._lifted[source]
        visit = self._journal.get(serial)
        if visit.state is State.PENDING and answer:  # being put off does not erase what is known
            visit = self._journal.get(answer)
        return Entry(visit.state, visit.reason, visit.flags, status=visit.status, cause=visit.cause), True

    def _holder(self, url: str, source: int, entry: Entry) -> str:
        job = self._sources[source]
        if entry.reason == Reason.HELD_ELSEWHERE:
            return job.job.journal.get(entry.visit).agent
        return job.share.owner_of(url) if job.share else ""
