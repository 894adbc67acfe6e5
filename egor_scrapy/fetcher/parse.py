"""The one reading of a page, and all that is learnt from its markup."""

import asyncio
from collections.abc import Callable

from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.left_out import SHELLS
from egor_scrapy.rules.referrer import referrer_policy
from egor_scrapy.rules.urls import UrlForm, normalize
from egor_scrapy.web.http.messages import DownloadStopped, HeaderMap
from egor_scrapy.web.pages.anchor_text import read_link_text
from egor_scrapy.web.pages.links import Page, PageReader
from egor_scrapy.web.pages.marks import PageMarker
from egor_scrapy.web.pages.shells import is_shell
from egor_scrapy.web.pages.sketch import sketch_of

_FEW_LINKS = 10  # a page with more is not searched for signs of an app, which would slow every crawl


class PageParser:
    def __init__(
        self, reader: PageReader, marker: PageMarker | None, link_text: UrlForm | None, *, sketches: bool
    ) -> None:
        """`link_text` is the job's form of URLs, if the order needs anchor text."""
        self._reader, self._marker, self._link_text = reader, marker, link_text
        self._sketches = sketches
        self._pdf_turn = asyncio.Lock()

    def parse(self, ticket: Ticket, url: str, status: int, headers: HeaderMap, body: bytes) -> Page:
        url = ticket.url if url == ticket.url else normalize(url) or ticket.url
        page = ticket.page = self._reader.read(url, status, headers, body)
        if ticket.rendering is not None and ticket.additions is not None:
            ticket.additions.links = ticket.rendering.complete(page, ticket.task.url)
            ticket.additions.blocks, ticket.additions.static_words = ticket.rendering.added_text(page)
        elif (
            len(page.links) <= _FEW_LINKS
            and not (ticket.task.render or page.redirect)
            and is_shell(page.html)
        ):
            ticket.visit.leave_out(SHELLS, 1)
        if self._marker and 200 <= status < 300 and body:
            ticket.visit.marks = self._marker.marks(url_of(ticket.task.url), ticket.visit.type, body)
        if page.embeds:
            ticket.visit.referrer_policy = referrer_policy(headers, body)
        if self._link_text is not None:
            ticket.link_text = read_link_text(url, page, self._link_text)
        if self._sketches and page.tree is not None:
            ticket.visit.sketch = sketch_of(page.tree)
        # Even a small page's tree takes a megabyte, and a hundred pages may be on their way to the spider.
        page.drop_markup()
        return page

    async def add_pdf_links(self, page: Page, url: str, body: bytes, is_stopped: Callable[[], bool]) -> None:
        """Other hosts are served meanwhile. A crawl that stops does not wait for a queue of PDFs."""
        has_waited = self._pdf_turn.locked()
        async with self._pdf_turn:
            if has_waited and is_stopped():
                raise DownloadStopped
            await asyncio.to_thread(self._reader.read_pdf, page, url, body)

    def close(self) -> None:
        self._reader.close()
