"""JobState keeps the known list true to the Visits: it updates entries, merges links in and lowers depths.

It follows from a checkpoint and the Visits since, so opening it replays the journal, for the
crawl and for any reader alike. Invariant, once `merge` has run to the end: the links of every visited
URL are in the list, no deeper than that URL's present depth allows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from pathlib import Path

from egor_scrapy.job import bulk_merge, sitemaps
from egor_scrapy.job.following import closes_cookie_loop, entry_after, one_hop_on
from egor_scrapy.job.host_waits import HostWaits
from egor_scrapy.job.incoming import Incoming, RecentLinks
from egor_scrapy.job.judge import EntryJudge, differ_on_urls, refusals_in_doubt
from egor_scrapy.job.left_out import PartsLeftOut
from egor_scrapy.job.script_files import is_unread_page
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, NOT_DUE, SEED, Entry
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.listfile import Block
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.ownership import Share
from egor_scrapy.rules.scope import URL_REFUSALS, NewSites, Rules, Scope, site_marks

_INCOMING_URLS = 150_000  # in memory
_KNOWN_TO_INCOMING = 8  # a batch may cost a pass over the list, so it grows with the list
_JUDGED_WHEN_CLOSER = URL_REFUSALS | {Reason.ELSEWHERE}
_MARK = Entry(State.FETCHED)
_PENDING, _REFUSED = int(State.PENDING), int(State.REFUSED)


class JobState:
    def __init__(self, job: JobFiles) -> None:
        self.job, self.known = job, job.known
        self.scope = Scope(job.manifest.options, self._has_mark)
        self.share = job.manifest.share
        self.judge = EntryJudge(self.scope, self.share)
        self.waits = HostWaits(job.manifest.holds)
        self.left_out = PartsLeftOut(job.manifest.left_out)
        # The entries of URLs that are out to be fetched, kept current, so that a Visit needs no lookup.
        self._out: dict[str, Entry] = {}
        self.out: Mapping[str, Entry] = self._out
        self._incoming = Incoming(job.list_folder)
        # Visited URLs whose depth has fallen, each behind its serial, so that the journal is read in order.
        self._shallower = Incoming(job.list_folder)
        self._new_sites = NewSites()
        self._recent_sitemaps = RecentLinks()
        self.replay(job.journal.first)

    def replay(self, start: int) -> None:
        journal = self.job.journal
        for first in range(start, journal.next_serial, 10_000):
            visits = {n: journal.get(n) for n in range(first, min(first + 10_000, journal.next_serial))}
            self.mark_out(self.known.find(sorted({visit.url for visit in visits.values()})))
            for serial, visit in visits.items():
                if visit.kind is Kind.PAGE and visit.url not in self.out:
                    self.merge(visit.depth)
                    if (entry := self.known.get(visit.url)) is None:
                        entry = Entry(flags=visit.flags, hops=visit.hops, depth=visit.depth)
                        self.known.put(visit.url, entry, None)
                    self._out[visit.url] = entry
                self.settle(serial, visit)
            self._out.clear()
            self.job.bound_overlay()

    def mark_out(self, entries: Mapping[str, Entry]) -> None:
        self._out.update(entries)

    def mark_back(self, url: str) -> None:
        del self._out[url]

    @contextmanager
    def as_out(self, url: str, entry: Entry) -> Iterator[None]:
        """For settling the Visit of a page that was never handed out."""
        self._out[url] = entry
        try:
            yield
        finally:
            del self._out[url]

    def _has_mark(self, mark: str) -> bool:
        return self.job.sites.get(mark) is not None

    def put(self, url: str, entry: Entry, old: Entry | None) -> None:
        self.known.put(url, entry, old)
        if url in self.out:
            self._out[url] = entry

    def settle(self, serial: int, visit: Visit, fresh: Iterable[str] | None = None) -> None:
        """Take in a Visit. If it is of a page, that page must be in `out`."""
        self.waits.note(visit)
        if visit.kind is Kind.START:
            self.add_marks(site_marks(sorted(visit.links), named=True))
            self._incoming.offer(visit.links, Entry(flags=SEED, depth=visit.depth, parent=serial))
        elif visit.kind is Kind.ASIDE:
            self._incoming.offer_links(visit.links, Entry(depth=visit.depth + 1, parent=serial))
        elif visit.kind is Kind.PAGE:
            old = self.out[visit.url]
            if visit.is_answer:
                self._count_left_out(visit, old)
            self.put(visit.url, entry := entry_after(old, serial, visit), old)
            self._offer_links(visit, entry, fresh)
            if visit.for_script:
                self._read_if_linked(visit.url, entry)
            if visit.redirect:
                self._follow_cookie_loop(visit, entry)
            if entry.is_sitemap:
                self._refetch_if_in_wrong_role(visit.url, entry)
        elif visit.kind is Kind.LINKS:
            self._take_links(serial, visit)
        elif visit.kind is Kind.HELD:
            self._take_held(serial, visit)
        elif visit.kind is Kind.REREAD and (page := self.known.get(visit.url)):
            self._count_left_out(visit, page)
            self.put(visit.url, page._replace(reread=serial), page)
            self._offer_links(visit, page._replace(visit=serial))
        if (held := self._incoming.held) > _INCOMING_URLS:
            if (held + self._incoming.spooled) * _KNOWN_TO_INCOMING > self.known.tally.total():
                self.merge()
            else:
                self._incoming.bound(_INCOMING_URLS)

    def _take_links(self, serial: int, visit: Visit) -> None:
        offer = Entry(flags=visit.flags, hops=visit.hops, depth=visit.depth, parent=serial)
        if offer.is_seed:
            self.add_marks(site_marks(visit.links, named=not offer.hops))
        if offer.is_sitemap:
            self._merge_sitemaps(visit.links, offer)
        elif offer.flags or offer.hops:
            self._incoming.offer(visit.links, offer)
        else:
            self._incoming.offer_links(visit.links, offer)

    def _take_held(self, serial: int, visit: Visit) -> None:
        """The page came as a link just before. Its holder has passed its links on, at the depth it knew."""
        self.merge(visit.depth)
        if old := self.known.get(visit.url):
            entry = old._replace(state=_REFUSED, reason=Reason.HELD_ELSEWHERE, visit=serial)
            self.put(visit.url, entry, old)
            if entry.depth < visit.depth or entry.hops < visit.hops or entry.flags & ~visit.flags:
                self._offer_links(visit, entry)

    def _count_left_out(self, visit: Visit, old: Entry) -> None:
        before = self.job.journal.last_reading(old) if self.left_out else 0
        self.left_out.swap(self.job.journal.get(before) if before else None, visit)

    def _offer_links(self, visit: Visit, entry: Entry, fresh: Iterable[str] | None = None) -> None:
        if not self.scope.options.follows_links:
            return
        link = Entry(_PENDING, 0, 0, 0, 0, entry.depth + 1, 0, entry.visit)
        if visit.for_script:
            self._incoming.offer(visit.embeds, link._replace(flags=EMBEDDED, hops=1, depth=entry.depth))
            return
        # Another site's file is fetched for a page's sake, and opens no more of that site than it needs.
        is_foreign = entry.flags & (EMBEDDED | SEED) == EMBEDDED and not self.scope.has_site_of(visit.url)
        if self.scope.options.sitemaps and not is_foreign:
            for urls, offer in sitemaps.named_by(visit, entry, self._recent_sitemaps):
                self._merge_sitemaps(urls, offer)
        if self.scope.options.tdmrep and not is_foreign:
            self._merge_sitemaps(*sitemaps.tdm_files(visit, entry, self._recent_sitemaps))
        if visit.is_sitemap:
            self._incoming.offer_links(visit.links, link._replace(depth=max(entry.depth, 1)))
            return
        self._incoming.offer_links(visit.links if fresh is None else fresh, link)
        if visit.trapped:
            self._incoming.offer(visit.trapped, link._replace(state=_REFUSED, reason=Reason.TRAP_SAME_PAGES))
        if visit.embeds or visit.redirect:
            for urls, offer in one_hop_on(visit, entry, is_foreign=is_foreign):
                if offer.is_seed:
                    self._add_redirected_site(visit.redirect)
                self._incoming.offer(urls, offer)

    def _add_redirected_site(self, url: str) -> None:
        """Bring the site that a seed redirects to into scope."""
        self.add_marks(site_marks([url], named=False), widens=self.scope.site_refusal(url) is Reason.SCOPE)

    def add_marks(self, marks: set[str], *, widens: bool = True) -> None:
        sites = self.job.sites
        if new := marks - sites.find(sorted(marks)).keys():
            for mark in new:
                sites.put(mark, _MARK, None)
            if widens:
                self.scope.marks_changed()
                self._new_sites.add(new, self.scope.options)
            self.job.bound_overlay()

    def _follow_cookie_loop(self, visit: Visit, entry: Entry) -> None:
        """Redirects that set a cookie and come back to where they began are worth following round."""
        target, hops = visit.redirect, min(entry.hops + 1, 255)
        is_loop = closes_cookie_loop(self.job, visit, entry)
        if is_loop and (old := self.known.get(target)) and old.status // 100 == 3:
            again = self.judge.judged(target, old._replace(hops=hops, visit=0, parent=entry.visit))
            if old.reason == Reason.LOGIN_LOST:  # its Visit is the way to its last good version
                again = old if target == visit.url else old._replace(reason=Reason.DUE_AGAIN)
            self.put(target, again, old)

    @property
    def least_unmerged(self) -> int:
        """No merge can make anything due that is shallower than this."""
        return 0 if self._new_sites else min(self._incoming.least_depth, self._shallower.least_depth)

    def merge(self, max_depth: int = NOT_DUE - 1) -> None:
        """Merge what is incoming down to a depth. Shallowest first, so that each URL's depth falls once."""
        while (depth := self.least_unmerged) <= max_depth:
            if sites := self._new_sites:
                self._new_sites = NewSites()
                self.judge_again(
                    {Reason.SCOPE}, lambda url: sites.may_hold(url) and self.scope.has_site_of(url)
                )
            bulk_merge.add_new(self.job, map(self._merge_known, self._incoming.take(depth)))
            self.job.bound_overlay()
            for keys, _ in self._shallower.take(depth):
                for key in keys:
                    self._offer_links_again(key.partition(" ")[2], depth)

    def _merge_known(self, offers: Block) -> Block:
        """Returns the other URLs, which are new, as `merge_one` would put them."""
        changes, new = bulk_merge.changes_and_new(self.job, offers)
        for url, offer, old in changes:
            self.merge_one(url, offer, old)
        self.job.bound_overlay()
        bulk_merge.judge_new(new, self.judge.refusal)
        return new

    def _offer_links_again(self, url: str, depth: int) -> None:
        if (now := self.known.get(url)) and now.depth == depth and now.visit:
            serial = self.job.journal.last_reading(now) or now.visit
            self._offer_links(self.job.journal.get(serial), now._replace(visit=serial))
            self._incoming.bound(_INCOMING_URLS)

    def merge_one(self, url: str, offer: Entry, old: Entry | None) -> None:
        if old is None:
            judged = self.judge.judged(url, offer)
            self.known.put(url, offer if judged.state == _PENDING and offer.state else judged, None)
            return
        if offer.flags & FOR_SCRIPT:  # by a repair, which goes over each URL again
            return
        if old.flags & FOR_SCRIPT:  # until now it had no place among the pages
            entry = old._replace(flags=offer.flags, hops=offer.hops, depth=offer.depth, parent=offer.parent)
            if old.state != State.FETCHED:
                entry = self.judge.judged(url, entry)
            self.put(url, entry, old)
            self._read_if_linked(url, entry)
            return
        untrapped = old.reason == Reason.TRAP_SAME_PAGES and offer.state == _PENDING
        gained = offer.flags & ~old.flags & (SEED | EMBEDDED)
        seeded = gained & SEED
        if not (offer.depth < old.depth or offer.hops < old.hops or gained or untrapped):
            return
        entry = old._replace(
            flags=old.merged_flags(offer),
            hops=min(old.hops, offer.hops),
            depth=min(old.depth, offer.depth),
            parent=offer.parent if offer.depth < old.depth else old.parent,
        )
        if untrapped or old.reason in _JUDGED_WHEN_CLOSER or (seeded and old.reason == Reason.SCOPE_RULE):
            entry = self.judge.judged(url, entry)
        self.put(url, entry, old)
        if entry.visit:
            self.count_links_again(url, entry)
        if entry.is_sitemap:
            self._refetch_if_in_wrong_role(url, entry)

    def count_links_again(self, url: str, entry: Entry) -> None:
        """For a visited URL that has come closer. The next `merge` does it."""
        self._shallower.offer([f"{entry.visit:016x} {url}"], Entry(depth=entry.depth))
        self._shallower.bound(_INCOMING_URLS)

    def _read_if_linked(self, url: str, entry: Entry) -> None:
        """The entry keeps its Visit, so that the stored reply is read, with no second request."""
        is_unread = is_unread_page(url, entry, self.job.journal, self.scope.options.types)
        if is_unread and not self.judge.refusal(url, entry):
            self.put(url, self.judge.judged(url, entry), entry)

    def _merge_sitemaps(self, urls: Sequence[str], offer: Entry) -> None:
        known = self.known.find(urls := sorted(urls)) if urls else {}
        for url in urls:
            if (old := known.get(url)) and not old.is_sitemap:
                entry = old.as_sitemap()._replace(hops=0)
                if old.reason in _JUDGED_WHEN_CLOSER:
                    entry = self.judge.judged(url, entry)
                elif sitemaps.may_be_unread_sitemap(old, self.job.journal):
                    entry = self.judge.judged(url, entry._replace(visit=0))
                self.put(url, entry, old)
                old = entry
            self.merge_one(url, offer, old)

    def _refetch_if_in_wrong_role(self, url: str, entry: Entry) -> None:
        if sitemaps.was_fetched_in_wrong_role(url, entry, self.scope, self.job.journal):
            self.put(url, self.judge.judged(url, entry._replace(visit=0)), entry)

    def add_usual_sitemaps(self) -> None:
        """When sitemaps are turned on: make the /sitemap.xml of each origin that has been crawled due."""
        for url, offer in sitemaps.usual_places(self.known).items():
            self._merge_sitemaps([url], offer)
            if (old := self.known.get(url)) and old.state == State.FETCHED:
                self.put(url, self.judge.judged(url, old._replace(visit=0)), old)
            self.job.bound_overlay()

    def change_options(self, options: Options, rules: Rules = ()) -> None:
        """The next checkpoint must save them, before any Visit is recorded."""
        self.merge()
        old, self.scope = self.scope.options, Scope(options, self._has_mark, rules)
        self.judge = EntryJudge(self.scope, self.share)
        reasons = refusals_in_doubt(old, options)
        if rules or differ_on_urls(old, options):
            reasons |= URL_REFUSALS
        self.judge_again(reasons)

    def change_share(self, share: Share) -> None:
        """If the members differ, the next checkpoint must save it, before any Visit is recorded."""
        if (old := self.share) is None or old.members == share.members:
            self._hold_share(share)
            return
        self.merge()
        self._hold_share(share)

        def has_moved(url: str) -> bool:
            return old.owner_of(url) != share.owner_of(url)

        def has_lost_holder(entry: Entry) -> bool:
            return self.job.journal.get(entry.visit).agent not in share.members

        self.judge_again({Reason.SCOPE, Reason.ELSEWHERE, Reason.HELD_ELSEWHERE}, has_moved)
        if not old.members or {*old.members} - {*share.members}:
            self.judge_again({Reason.HELD_ELSEWHERE}, only=has_lost_holder)

    def _hold_share(self, share: Share) -> None:
        self.share, self.judge = share, EntryJudge(self.scope, share)

    def judge_again(
        self,
        reasons: Set[int],
        where: Callable[[str], bool] | None = None,
        *,
        only: Callable[[Entry], bool] | None = None,
    ) -> None:
        """`where` chooses among origins, and `only` among entries."""
        for refused in self.known.refusals(reasons, where):
            for url, old in refused.items():
                if (only is None or only(old)) and (new := self.judge.judged(url, old)) != old:
                    self.put(url, new, old)
            self.job.bound_overlay()


def read_job(path: Path, *, shadow: bool = False) -> JobState:
    """A job as last committed, with every link merged in. Nothing is written to the job."""
    state = JobState(JobFiles(path, shadow=shadow))
    state.merge()
    return state
