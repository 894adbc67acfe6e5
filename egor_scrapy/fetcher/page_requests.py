"""The requests of one page in the browser: which are passed on, in what form, and which came to nothing."""

from dataclasses import dataclass

from egor_scrapy.fetcher.query import QueryBuilder
from egor_scrapy.fetcher.script_files import FileClient
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.rendering import FileRequest, HeldReply
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of, normalize
from egor_scrapy.web.browser.messages import Answer, PageRequest
from egor_scrapy.web.http.messages import HeaderMap

# Egor says who is asking and how the reply may be packed, and wants each file whole.
_OURS = ("user-agent", "accept-encoding", "range", "if-", "sec-", "host", "connection", "upgrade", "proxy-")
_CORS = b"access-control-allow-origin"
_LEAST_FILE = 100  # bytes; a smaller reply is a counter's


@dataclass(frozen=True, slots=True)
class RequestRules:
    whole: bool  # all that a replay needs is fetched
    cookies: bool
    referer: bool
    queries: QueryBuilder  # which has the credentials and the cookie jars


class PageRequests:
    def __init__(self, client: FileClient, ticket: Ticket, page: Answer, rules: RequestRules) -> None:
        self.lacking: dict[str, str] = {}  # with the reason
        self.new: set[str] = set()  # to the job
        self._client, self._ticket, self._page, self._rules = client, ticket, page, rules
        self._dropped = _OURS + ("cookie",) * (not rules.cookies) + ("referer",) * (not rules.referer)

    async def ask(self, asked: PageRequest) -> Answer | None:
        method, url = "GET" if asked.method == "HEAD" else asked.method, normalize(asked.url)
        is_prefetch = "prefetch" in asked.headers.get("sec-purpose", asked.headers.get("purpose", ""))
        if url is None or ((is_prefetch or asked.kind == "Document") and not self._rules.whole):
            return None  # a frame is a page of its own, and adds nothing to this DOM
        if (url, method) == (self._ticket.url, "GET"):
            return self._page
        headers = [
            (name.title().encode(errors="replace"), value.encode(errors="replace"))
            for name, value in asked.headers.items()
            if not name.startswith(self._dropped)
        ]
        supply = await self._client.get(self._ticket.task.url, FileRequest(url, method, headers, asked.body))
        if (reply := supply.reply) is None:
            self.lacking[url] = supply.refusal
            return None
        if supply.is_new and reply.status == 200 and len(reply.body) >= _LEAST_FILE:
            self.new.add(url)
        return Answer(
            reply.status, self._headers_of(url, reply), b"" if asked.method == "HEAD" else reply.body
        )

    def _headers_of(self, url: str, reply: HeldReply) -> HeaderMap:
        """Egor adds credentials that the page never had, so a stranger's page may not read the reply."""
        ticket = self._ticket
        is_own = ticket.task.is_seed_host or registered_domain(host_of(url)) == registered_domain(ticket.host)
        if is_own or not self._rules.queries.may_hold_secrets(url):
            return reply.headers
        return {name: values for name, values in reply.headers.items() if name != _CORS}
