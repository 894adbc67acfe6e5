"""A redirect to another spelling of the same URL, which is followed within the page's own visit.

The known list has one key for all spellings (RFC 3986 6.2.2, and the dropped parameters), so the planner
would take it for a page that leads to itself. The page is stored under that key, where readers look.
"""

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import UrlForm, as_written
from egor_scrapy.web.http.messages import HeaderMap

MAX_SPELLINGS = 5


class Respelling:
    def __init__(self, ticket: Ticket, form: UrlForm, first_url: str) -> None:
        self._ticket, self._form = ticket, form
        self._asked = [ticket.url if first_url == ticket.url else as_written(first_url) or ticket.url]
        self._is_endless = False

    def next_url(self, method: str, status: int, headers: HeaderMap) -> str | None:
        """The spelling to ask for next, as the server wrote it (RFC 9110 10.2.2)."""
        keeps_method = status in (307, 308) or (status in (301, 302, 303) and method in ("GET", "HEAD"))
        location = next(filter(bytes.strip, headers.get(b"location", ())), None)
        if not (keeps_method and location):
            return None
        url, asked = as_written(header_url(location), self._asked[-1]), self._asked
        if url is None or self._form.url(url) != self._ticket.url:
            return None
        if url == asked[0] and (len(asked) == 1 or self._ticket.visit.set_cookie):
            return None  # the planner follows a loop that sets a cookie
        self._is_endless = len(asked) > MAX_SPELLINGS or asked.count(url) > self._ticket.visit.set_cookie
        if self._is_endless:
            return None
        asked.append(url)
        self._ticket.visit.status = 0  # if the next request fails, this reply is not the URL's answer
        return url

    def note_outcome(self) -> None:
        """Call it once the visit has its last reply."""
        visit = self._ticket.visit
        if self._is_endless:
            visit.state, visit.reason = State.FAILED, Reason.HTTP_STATUS
            visit.detail = f"status {visit.status}: it redirects to other spellings of itself without end"
        elif len(self._asked) > 1 and not visit.detail:
            visit.detail = f"after a redirect to {self._asked[-1][:300]}"
