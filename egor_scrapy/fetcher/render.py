"""Rendering a ticket's reply, and noting in its Visit what came of that."""

import asyncio
import logging
from collections.abc import Callable

from egor_scrapy.errors import EgorError, printable
from egor_scrapy.fetcher.page_requests import PageRequests, RequestRules
from egor_scrapy.fetcher.script_files import FileClient
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.protocol.rendering import Additions, HeldReply, Render
from egor_scrapy.job.reading import page_reader
from egor_scrapy.rules import left_out
from egor_scrapy.rules.content_types import HTML_TYPES, media_type
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.browser.browser import Browser
from egor_scrapy.web.browser.messages import Answer, Rendered, RenderFailed
from egor_scrapy.web.http.messages import DownloadStopped, HeaderMap
from egor_scrapy.web.pages.encoding import to_utf8
from egor_scrapy.web.pages.fingerprint import fingerprint
from egor_scrapy.web.pages.html import looks_like_html
from egor_scrapy.web.pages.rendered import Rendering
from egor_scrapy.web.pages.shells import has_scripts, is_shell
from egor_scrapy.web.warc.write import DOM_TYPE

logger = logging.getLogger(__name__)

_MOST_LACKING = 20  # named in one Visit


class Renderer:
    def __init__(
        self,
        browser: Browser,
        files: FileClient,
        options: Options,
        rules: RequestRules,
        on_fault: Callable[[EgorError], None],
    ) -> None:
        """`on_fault` is for a browser that does not start."""
        self._browser, self._files, self._on_fault = browser, files, on_fault
        self._reader, self._rules, self._whole = page_reader(options), rules, rules.whole
        self._form = UrlForm(options.drop_params)
        self._renders: set[asyncio.Task[Rendered]] = set()

    @property
    def busy(self) -> int:
        """How many pages are in the browser, or waiting for it."""
        return len(self._renders)

    def wants(self, ticket: Ticket, method: str, status: int, headers: HeaderMap, body: bytes) -> bool:
        """Whether a reply is to be rendered. Its Visit is told if there could be no use in that."""
        visit, render, media = ticket.visit, ticket.task.render, media_type(headers)
        is_html = media in HTML_TYPES or (not media and looks_like_html(body))
        is_page = (method, status) == ("GET", 200) and is_html and not visit.reason
        html = to_utf8(body, b",".join(headers.get(b"content-type", ())), repair=False)[0] if is_page else b""
        visit.is_static = not (is_page and (render is Render.ALWAYS or has_scripts(html)))
        return not visit.is_static and (
            render >= Render.IF_SCRIPTS or (render is Render.IF_SHELL and is_shell(html))
        )

    async def render(self, ticket: Ticket, status: int, headers: HeaderMap, body: bytes) -> bytes | None:
        """Returns the DOM, or None if the page stays as it was sent. Raises DownloadStopped."""
        visit, page = ticket.visit, Answer(status, headers, body)
        files = PageRequests(self._files, ticket, page, self._rules)
        try:
            with self._files.holding(ticket.task.url, HeldReply(0, *page)):
                rendered = await self._in_browser(ticket, page, files)
        except RenderFailed as error:
            visit.render_problem = printable(str(error))[:300]
            visit.leave_out(left_out.UNRENDERED, 1)
            logger.debug("%s was not rendered: %s", ticket.url, visit.render_problem)
            return None
        self._rules.queries.keep_cookies(ticket.url, [*rendered.cookies], visit.time)
        static = self._reader.read(ticket.url, *page)
        ticket.rendering = Rendering(rendered.dom, static, self._form, rendered.redirect)
        ticket.additions = Additions(files=len(files.new.difference(static.embeds)) if self._whole else 0)
        visit.rendered, visit.render_problem = True, rendered.cut
        visit.dom_fingerprint = fingerprint({b"content-type": [DOM_TYPE.encode()]}, rendered.dom)
        visit.lacking = dict(sorted(files.lacking.items())[:_MOST_LACKING]) or None
        posts = sum(why == left_out.SCRIPT_POSTS.name for why in files.lacking.values())
        visit.leave_out(left_out.PART_RENDERED, bool(rendered.cut))
        visit.leave_out(left_out.SCRIPT_POSTS, posts)
        visit.leave_out(left_out.SCRIPT_FILES, len(files.lacking) - posts)
        return rendered.dom

    async def _in_browser(self, ticket: Ticket, page: Answer, files: PageRequests) -> Rendered:
        date = ticket.sent_at or ticket.visit.time  # its record's
        work = self._browser.render(url_of(ticket.task.url), page, files.ask, date=date, media=self._whole)
        self._renders.add(task := asyncio.create_task(work))
        try:
            await asyncio.wait([task])
            if task.cancelled():
                raise DownloadStopped
            return task.result()
        except EgorError as error:
            self._on_fault(error)
            raise DownloadStopped from None
        finally:
            self._renders.remove(task)
            task.cancel()

    def read_file(self, ticket: Ticket, status: int, headers: HeaderMap, body: bytes) -> None:
        """A script's file leads nowhere, except that a replay needs all that a style sheet names."""
        if self._whole and media_type(headers) == "text/css":
            ticket.visit.embeds = tuple(self._reader.read(ticket.url, status, headers, body).embeds)

    def abort(self) -> None:
        """Give up on every page that is not done. They stay as they are in the job."""
        for task in self._renders:
            task.cancel()

    def close(self) -> None:
        self.abort()
        self._browser.close()
