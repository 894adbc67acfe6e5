"""The requests of one page in the browser: which are passed on, in what form, and which came to nothing."""

from dataclasses import dataclass

from egor_scrapy.fetcher.query import QueryBuilder
from egor_scrapy.fetcher.script_files import FileClient
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.rendering import CREDENTIALS, FileRequest, Supply
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.urls import host_of, normalize
from egor_scrapy.web.browser.messages import Answer, PageRequest

# Egor says who is asking and how the reply may be packed, and wants each file whole.
_OURS = ("user-agent", "accept-encoding", "range", "if-", "sec-", "host", "connection", "upgrade", "proxy-")
_OVERRIDES = ("x-http-method", "x-method-override")  # with these, a server may take a GET for a DELETE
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
        turned_off = ("cookie",) * (not rules.cookies) + ("referer",) * (not rules.referer)
        self._dropped = _OURS + _OVERRIDES + turned_off

    async def ask(self, asked: PageRequest) -> Answer | None:
        method, url = "GET" if asked.method == "HEAD" else asked.method, normalize(asked.url)
        is_prefetch = "prefetch" in asked.headers.get("sec-purpose", asked.headers.get("purpose", ""))
        if url is None or ((is_prefetch or asked.kind == "Document") and not self._rules.whole):
            return None  # a frame is a page of its own, and adds nothing to this DOM
        if (url, method) == (self._ticket.url, "GET") and not asked.in_frame:
            return self._page
        headers = [
            (name.title().encode(errors="replace"), value.encode(errors="replace"))
            for name, value in asked.headers.items()
            if not name.startswith(self._dropped)
        ]
        named = asked.headers.get("origin") or asked.headers.get("referer", "")  # no script can set these
        asker = normalize(named) if asked.in_frame else self._ticket.url
        supply = await self._get(FileRequest(url, method, headers, asked.body), asker)
        if (reply := supply.reply) is None:
            self.lacking[url] = supply.refusal
            return None
        if supply.is_new and reply.status == 200 and len(reply.body) >= _LEAST_FILE:
            self.new.add(url)
        return Answer(reply.status, reply.headers, b"" if asked.method == "HEAD" else reply.body)

    async def _get(self, request: FileRequest, asker: str | None) -> Supply:
        """Egor adds credentials and cookies that the page never had, and another site may not use them.

        CORS would not do: a reply may allow any origin, and scripts and style sheets are exempt from it.
        """
        ticket, secrets_for = self._ticket, self._rules.queries.secrets_for
        if asker and registered_domain(host_of(asker)) == registered_domain(host_of(request.url)):
            return await self._client.get(ticket.task.url, request, is_stranger=False)
        is_seed = bool(asker and ticket.task.is_seed_host and host_of(asker) == ticket.host)
        own = secrets_for(asker, is_seed_host=is_seed) if asker else set()
        if secrets_for(request.url, is_seed_host=False) - own:
            return Supply(0, refusal=CREDENTIALS)
        is_post = request.method != "GET"  # which would bring the jar's cookies
        is_stranger = bool(secrets_for(request.url, is_seed_host=True) - own) or (is_post and not is_seed)
        return await self._client.get(ticket.task.url, request, is_stranger=is_stranger)
