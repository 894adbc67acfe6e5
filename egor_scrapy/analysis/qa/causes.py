"""Why a job cannot answer a page's request, and whether another crawl could change that."""

from egor_scrapy.analysis.qa.archive import ReplyFinder
from egor_scrapy.analysis.qa.results import Lack
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.analysis.why.refusals import StoredRobots, in_words
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import origin_of

_ROBOTS_HOPS = 6


class Causes:
    def __init__(self, job: Snapshot, archive: ReplyFinder) -> None:
        self._job, self._archive = job, archive

    def of(self, url: str, method: str, time: float) -> Lack:
        """For a normalised URL that has no stored reply."""
        if line := self._robots(url).refusing_line():
            return Lack(url, "refused", str(line), by_site=True)
        if method not in ("GET", "HEAD"):
            return Lack(
                url, "refused", f"it is a {method}, and the job holds none with this body. See --allow-post"
            )
        if reason := self._job.scope.file_refusal(url):
            return Lack(url, "refused", in_words(reason, url, self._job.options))
        visits = self._archive.visits(url, time)
        last = visits[-1][1] if visits else Visit(url, time, State.PENDING)
        state, reason = last.state, last.reason
        if entry := self._job.known.get(url):
            state, reason = State(entry.state), Reason(entry.reason)
        elif not visits:
            return Lack(url, "never found", "the crawl did not meet it", can_add=True)
        if state is State.FAILED:
            return Lack(url, "failed", ": ".join(filter(None, (reason.label, last.detail))), can_add=True)
        if state is State.REFUSED:
            words = in_words(reason, url, self._job.options, last.detail)
            return Lack(
                url,
                "refused",
                words,
                can_add=reason < Reason.TRAP_SAME_PAGES or reason is Reason.CONTENT_TYPE,
            )
        if state is State.PENDING:
            return Lack(url, "pending", "it is known, and has not been fetched yet", can_add=True)
        if reason is Reason.NOINDEX:
            return Lack(url, "refused", "it asks robots not to keep it (noindex)", by_site=True)
        return Lack(url, "failed", "it was fetched, but its reply is not stored")

    def _robots(self, url: str) -> StoredRobots:
        robots, at = StoredRobots(self._job, url), origin_of(url) + "robots.txt"
        for _ in range(_ROBOTS_HOPS):
            visits = self._archive.visits(at, 0)
            for serial, visit in visits:
                robots.note(serial, visit)
            if not (visits and (at := visits[-1][1].redirect)):
                break
        return robots
