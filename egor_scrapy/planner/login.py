"""A job that logs in: the user's cookies go to the seeds' sites, and a lost login loses no page.

A reply that asks for a login is a failure, so the page keeps its last good version and stays due.
"""

import logging
import re
from collections import Counter
from collections.abc import Mapping

from egor_scrapy import formatting
from egor_scrapy.errors import printable
from egor_scrapy.job.protocol.messages import SiteCookies, Task
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.planner.draw_filter import DrawFilter
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.logins import logs_in, logs_out
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of, origin_of
from egor_scrapy.web.http.cookies import site_key
from egor_scrapy.web.warc.http_block import split_reply
from egor_scrapy.web.warc.revisits import first_record

logger = logging.getLogger(__name__)

_IN_A_ROW = 3  # one or two may be pages that this user may not see
_PASSWORD = re.compile(rb"""<input\s[^<>]{0,500}?\btype\s*=\s*["']?password""", re.IGNORECASE)
_REMEDY = "Log in again, export the cookies, and run this again with --cookies FILE"


def _offers_log_out(visit: Visit) -> bool:
    return any(map(logs_out, (*visit.links, *visit.nofollow)))


def _has_password_field(visit: Visit, records: bytes) -> bool:
    if not (records and visit.digest and visit.type in HTML_TYPES):
        return False
    reply = split_reply(first_record(records)[0].block)
    return bool(reply and _PASSWORD.search(reply.body()))


class Login(Policy):
    def __init__(self, state: JobState, draws: DrawFilter, cookies: Mapping[str, SiteCookies]) -> None:
        self._state, self._draws, self._cookies = state, draws, cookies
        self._logged_in: set[str] = set()  # origins that have offered to log out
        self._in_a_row: Counter[str] = Counter()
        self._lost = 0

    def prepare(self, task: Task, entry: Entry) -> None:
        """A browser's export holds the logins of other sites too, which a link must not be able to use."""
        given = self._cookies.get(site_key(task.url, "")) if self._cookies else None
        if given is None or not self._state.scope.has_seed_beside(host_of(task.url)):
            return
        if task.cookies is None or (task.cookies.site == given.site and task.cookies.changed < given.changed):
            task.cookies = given

    def judge(self, visit: Visit, entry: Entry, records: bytes) -> Visit | None:
        """Before a page's Visit is stored: the failure to store in its place, if it asks for a login."""
        if not visit.status or visit.for_script or visit.reused or logs_in(visit.url):
            return None
        if not self._state.scope.has_seed_beside(host_of(visit.url)):
            return None
        origin, journal = origin_of(visit.url), self._state.job.journal
        old = journal.get(serial) if (serial := journal.last_answer(entry.visit)) else None
        if not (sign := self._sign(visit, old if old and old.is_page else None, records)):
            if visit.status in (200, 304):
                self._in_a_row.pop(origin, None)
            return None
        failure = Visit(visit.url, visit.time, State.FAILED, Reason.LOGIN_LOST, printable(sign[:300]))
        for name in ("status", "size", "seconds", "address", "pause", "crawl_delay", "depth", "flags"):
            setattr(failure, name, getattr(visit, name))
        self._note_loss(failure, is_new=entry.reason != Reason.LOGIN_LOST)
        return failure

    def _sign(self, visit: Visit, held: Visit | None, records: bytes) -> str:
        if visit.redirect:
            return f"it leads to a login, {visit.redirect.partition('?')[0]}" * logs_in(visit.redirect)
        if visit.status in (401, 403) and held:
            return f"it now answers with status {visit.status}"
        if visit.status != 200 or visit.is_sitemap:
            return ""
        if _offers_log_out(visit):
            self._logged_in.add(origin_of(visit.url))
            return ""
        visit.asks_password = _has_password_field(visit, records)
        if visit.asks_password and (
            not held.asks_password if held else origin_of(visit.url) in self._logged_in
        ):
            return "it shows a login form"
        is_wall = visit.reason is Reason.NOINDEX and (held is None or held.reason is not Reason.NOINDEX)
        if (is_wall or (held and _offers_log_out(held))) and any(map(logs_in, visit.links + visit.nofollow)):
            return "it offers to log in, and not to log out"
        return ""

    def _note_loss(self, visit: Visit, *, is_new: bool) -> None:
        """A page that failed so before says nothing new of its host, or a few would put it off for good."""
        if not self._lost:
            logger.warning("The login may be lost. %s has failed: %s.", printable(visit.url), visit.detail)
        self._lost += 1
        self._in_a_row[origin := origin_of(visit.url)] += is_new
        if self._in_a_row[origin] >= _IN_A_ROW and origin not in self._draws.put_off:
            logger.error("THE LOGIN IS LOST at %s, which is put off. %s.", origin, _REMEDY)
            self._draws.put_off_origin(visit)

    def summary(self) -> str:
        if not self._lost:
            return ""
        pages = formatting.counted(self._lost, "page")
        return f"{pages} asked for a login and failed. The job keeps their last good versions. {_REMEDY}."
