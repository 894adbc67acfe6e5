"""What became of the seeds: a guess of https that was wrong, a redirect out of scope, and the seeds lost."""

import logging

from egor_scrapy.job.store.entry import GUESSED_HTTPS
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import route_key
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.scope import Scope, stays_in_domain
from egor_scrapy.rules.urls import normalize, origin_of

logger = logging.getLogger(__name__)

_MOST_TOLD = 10


class SeedOutcomes:
    def __init__(self) -> None:
        self.lost: list[Visit] = []  # the first few that failed, were refused or are gone
        self._warnings = 0

    def check(self, visit: Visit, scope: Scope) -> None:
        """For a seed with no earlier answer, before its Visit is stored. It may change that Visit."""
        if visit.flags & GUESSED_HTTPS and {visit.reason, visit.cause} & {Reason.CONNECT, Reason.TLS}:
            visit.state, visit.reason, visit.retryable = State.REFUSED, Reason.NO_HTTPS, False
            url = normalize("http" + visit.url.removeprefix("https"))
            visit.redirect = route_key(url, visit.url.partition("#")[2]) if url else ""
        elif (
            visit.redirect
            and self._warnings < _MOST_TOLD
            and not stays_in_domain(visit.url, visit.redirect)
            and scope.site_refusal(visit.redirect)
        ):
            self._warnings += 1
            logger.warning(
                "The seed %s redirects to another site, %s, which is out of scope. "
                "To crawl that site, use this seed instead: %s",
                *(visit.url, origin_of(visit.redirect), visit.redirect),
            )

    def note_done(self, visit: Visit) -> None:
        """For a seed that will not be tried again."""
        is_lost = visit.state in (State.FAILED, State.REFUSED) or visit.status >= 400
        if is_lost and not visit.redirect and len(self.lost) < _MOST_TOLD:
            self.lost.append(visit)
