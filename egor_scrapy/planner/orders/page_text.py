"""The words of a fetched page: from its visit if that has them, and else from its record in a stream."""

from egor_scrapy.job.bodies import stored_content
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.anchor_text import LinkText, read_link_text
from egor_scrapy.web.pages.links import Page, PageReader

_LARGEST_BODY = 32 * 2**20


class PageTextReader:
    def __init__(self, job: JobFiles) -> None:
        self._job = job
        self._form = UrlForm(job.manifest.options.drop_params)
        self._reader = PageReader(self._form, agent="egor", max_links=0, obey=False, pdfs=False)

    def link_text(self, visit: Visit) -> LinkText:
        if visit.anchors is not None and not visit.not_modified:
            return LinkText(dict(zip(visit.links, visit.anchors, strict=False)), visit.gist)
        if not visit.links:
            return LinkText()
        return read_link_text(url_of(visit.url), self._page(visit), self._form)

    def text(self, visit: Visit) -> str:
        """The whole text of an HTML page."""
        if (tree := self._page(visit).tree) is None:
            return ""
        tree.strip_tags(["script", "style", "template"])
        return tree.text(separator=" ")

    def _page(self, visit: Visit) -> Page:
        if visit.kind is Kind.REREAD and visit.previous:
            visit = self._job.journal.get(visit.previous)
        if (visit.type and visit.type not in HTML_TYPES) or not (reply := stored_content(self._job, visit)):
            return Page()
        head = reply.head
        return self._reader.read(url_of(visit.url), head.status, head.headers, reply.body(_LARGEST_BODY))
