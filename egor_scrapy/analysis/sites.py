"""What each site's robots.txt and tdmrep.json, as the job last stored them, say about the use of a page."""

from functools import lru_cache

from egor_scrapy.analysis.stored import StoredPage
from egor_scrapy.errors import Damaged
from egor_scrapy.job.bodies import locate_records, stored_reply
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.options import TDM_FILE
from egor_scrapy.rules.robots import ROBOTS_MAX_BYTES
from egor_scrapy.rules.urls import origin_of
from egor_scrapy.rules.wishes import PURPOSES, RobotsWishes, SiteWishes, TdmFile

_MOST_REDIRECTS = 10


class SiteFiles:
    """Its first use takes a pass over the journal, unless it is `live`, and so is told of each visit."""

    def __init__(self, job: JobFiles, *, live: bool = False) -> None:
        self.damage: Damaged | None = (
            None  # a site's file could not be read, so all its uses count as reserved
        )
        self._job, self._is_read = job, live
        self._answers: dict[str, int | str] = {}  # by URL: the serial of its latest answer, or its redirect
        self._times: dict[str, float] = {}  # of those answers
        self._targets: set[str] = set()
        self._rules = lru_cache(4096)(self._read_rules)

    def wishes(self, url: str) -> SiteWishes:
        if not self._is_read:
            for serial, visit in self._job.journal.visits():
                self.note(serial, visit)
            self._is_read = True
        origin = origin_of(url)
        try:
            robots, tdm = self._rules(origin)
        except Damaged as error:
            self.damage = error
            return SiteWishes(PURPOSES)
        path = url[url.find("/", 8) :].partition("#")[0]
        return SiteWishes(robots.reserved(path), tdm.reserves(path), self._job.manifest.options.robots_agent)

    def with_head(self, page: StoredPage) -> StoredPage:
        """No head is stored for a 304, so its page has that of its latest whole reply."""
        visit = latest = self._job.journal.get(page.serial)
        while visit.not_modified and visit.previous:
            visit = self._job.journal.get(visit.previous)
        if visit is latest or not (visit.original and visit.length):
            return page
        return page._replace(head=locate_records(self._job, visit))

    def note(self, serial: int, visit: Visit) -> None:
        url = visit.url
        is_wanted = (
            visit.kind is Kind.ROBOTS or url.endswith((TDM_FILE, "/robots.txt")) or url in self._targets
        )
        if is_wanted and 200 <= visit.status < 500 and visit.status != 429:
            if visit.imported and visit.time < self._times.get(url, 0):
                return
            self._times[url] = visit.time
            self._answers[url] = visit.redirect or serial
            self._targets.add(visit.redirect)
            self._rules.cache_clear()

    def _body(self, url: str) -> bytes:
        answer = self._answers.get(url)
        for _ in range(_MOST_REDIRECTS):
            answer = self._answers.get(answer) if isinstance(answer, str) else answer
        if not isinstance(answer, int) or (visit := self._job.journal.get(answer)).status >= 300:
            return b""
        return reply.body(2 * ROBOTS_MAX_BYTES) if (reply := stored_reply(self._job, visit)) else b""

    def _read_rules(self, origin: str) -> tuple[RobotsWishes, TdmFile]:
        options = self._job.manifest.options
        agent = " ".join([options.robots_agent, *options.sent_names])
        return RobotsWishes(self._body(origin + "robots.txt"), agent), TdmFile(
            self._body(origin + TDM_FILE[1:])
        )
