"""In a job that logs in: whether a redirect is a page's move, or the way to a login that no word gives away.

The first page to be sent to a login looks just like one that has moved. So a held page's new redirect is
doubted until something speaks for it. Meanwhile its target is fetched, which is how the job finds out.
"""

from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.logins import logs_in, logs_out
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import origin_of

_MOST_HOPS = 5
_SEVERAL = "several"


def offers_log_out(visit: Visit) -> bool:
    return any(map(logs_out, (*visit.links, *visit.nofollow)))


def _target(visit: Visit) -> str:
    """Less its query, which a sign-on makes up each time, unless the site names its pages there."""
    place = visit.redirect.partition("?")[0]
    return visit.redirect if place == visit.url.partition("?")[0] else place


class DoubtedRedirects:
    def __init__(self, job: JobWriter) -> None:
        self._job = job
        self.sources = job.policy_state.table("doubted redirects", str, "1")  # by target

    def note(self, visit: Visit) -> None:
        if visit.reason is Reason.LOGIN_LOST and visit.redirect:
            self.sources.put(_target(visit), _SEVERAL if self.is_shared(visit) else visit.url)

    def is_shared(self, visit: Visit) -> bool:
        """Whether another held page has newly led to the same target."""
        return self.sources.get(_target(visit)) not in (None, visit.url)

    def end_of(self, visit: Visit) -> Visit | None:
        """The latest Visit of the URL at which the redirects end, if the job has one."""
        for _ in range(_MOST_HOPS):
            if not ((entry := self._job.known.get(visit.redirect)) and entry.visit):
                return None
            if not (visit := self._job.journal.get(entry.visit)).redirect:
                return visit
        return None

    def ends_at_form(self, visit: Visit) -> bool:
        end = self.end_of(visit)
        return bool(end and (end.asks_password or end.reason is Reason.LOGIN_LOST or logs_in(end.url)))

    def is_move(self, visit: Visit, held: Visit | None, *, is_new: bool, is_logged_in: bool) -> bool:
        """A home page proves nothing by its link that logs out: strangers are sent there too."""
        end = self.end_of(visit)
        if end and not (end.is_page and end.url != origin_of(end.url) + "/"):
            end = None
        if end and offers_log_out(end) and (held is None or end.time >= held.time):
            return True
        if is_new or self.sources.get(_target(visit)) != visit.url:
            return False
        return is_logged_in or bool(end and held and not offers_log_out(held))
