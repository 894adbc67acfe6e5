"""The pages that an export or a program is given: those open to its purpose, and new to its cursor."""

from collections.abc import Collection, Iterator

from egor_scrapy.analysis.changes import ChangeKind, is_same_page
from egor_scrapy.analysis.cursor import GivenPage, PageCursor
from egor_scrapy.analysis.sites import SiteFiles
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import Damaged
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.rules.keys import url_of


class PageSelection:
    """With a cursor, each page has its `change`, and counts as given once it has been yielded.

    With `since`, the cursor is an empty one, and is filled as if it had last been moved at that time.
    """

    def __init__(
        self,
        job: Snapshot,
        purposes: Collection[str] = (),
        cursor: PageCursor | None = None,
        since: float | None = None,
    ) -> None:
        self.left_out = 0
        self._job, self._sites = job, SiteFiles(job.files)
        self._purposes, self._cursor, self._since = set(purposes), cursor, since or 0.0
        if cursor and since is not None:
            self._rewind(cursor, since)

    def _rewind(self, cursor: PageCursor, since: float) -> None:
        """Only pages that have answered since can have changed."""
        job = self._job
        for _, visit in job.journal.visits():
            if visit.time >= since and visit.is_answer and visit.previous:
                old = job.journal.get(visit.previous)
                if old.time < since and old.is_page and job.stored(visit.previous, old, Entry()):
                    cursor.hold(url_of(old.url), GivenPage(old.content_digest))

    def pages(self) -> Iterator[StoredPage]:
        cursor = self._cursor
        for page in self._job.pages():
            if page.time < self._since:
                continue
            if not (cursor or self._purposes):  # nothing depends on its body, so that is left to the workers
                yield self._sites.with_head(page)._replace(site=self._sites.wishes(page.url))
                continue
            held = cursor.held(page.url) if cursor else []
            page, version = self._describe(page, held)
            opt_outs = (version.opt_outs or "").split()
            change = self._change(page, version, held)
            if self._purposes.intersection(opt_outs):
                self.left_out += 1
                if cursor and not change and held[0].opt_outs is None:
                    cursor.put_back(page.url)  # for all that is known, it was left out then too
                continue
            if cursor:
                cursor.put(page.url, version)
            if change:
                yield page._replace(change=change) if cursor else page

    def gone(self) -> Iterator[str]:
        """After `pages`: the URLs that the cursor held, and that are no longer among them."""
        if cursor := self._cursor:
            for url in cursor.missing():
                cursor.drop(url)
                yield url

    @property
    def damage(self) -> Damaged | None:
        return self._sites.damage

    def put_back(self, page: StoredPage) -> None:
        """It could not be read, so it is offered again next time."""
        if self._cursor:
            self._cursor.put_back(page.url)

    def _describe(self, page: StoredPage, held: list[GivenPage]) -> tuple[StoredPage, GivenPage]:
        site = self._sites.wishes(page.url)
        stamp = f"{page.time!r} {int(site.mining_reserved)} {' '.join(site.reserved)}"
        if same := next((old for old in held if (old.digest, old.stamp) == (page.digest, stamp)), None):
            return page._replace(site=site), same
        page = self._sites.with_head(page)._replace(site=site)
        try:
            return page, GivenPage(page.digest, " ".join(page.load().opt_outs), stamp)
        except Damaged:  # whoever loads it next reports that
            return page, GivenPage(page.digest)

    def _change(self, page: StoredPage, version: GivenPage, held: list[GivenPage]) -> ChangeKind | None:
        if not held:
            return "new"
        digests = {old.digest for old in held if old.opt_outs in (None, version.opt_outs)}
        journal = self._job.journal
        visit = journal.get(page.serial)
        while visit.content_digest not in digests:
            if not (visit.previous and is_same_page(old := journal.get(visit.previous), visit)):
                return "changed"
            visit = old
        return None
