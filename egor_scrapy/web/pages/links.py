"""Reading a reply: where it leads, and what it asks of robots."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.rules.content_types import (
    HTML_TYPES,
    PDF_TYPES,
    VAGUE_TYPES,
    XHTML_TYPES,
    HeaderMap,
    is_pdf,
    media_type,
)
from egor_scrapy.rules.directives import (
    header_directives,
    header_url,
    meta_directives,
    parse_refresh,
    product_token,
)
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.documents.pdf_links import MAX_PDF_BYTES, PdfLinks, pdf_links
from egor_scrapy.web.documents.process import DocumentProcess, NotRead
from egor_scrapy.web.pages.embeds import embeds_in_file, embeds_in_tags
from egor_scrapy.web.pages.encoding import to_utf8
from egor_scrapy.web.pages.html import looks_like_html, whole_tree
from egor_scrapy.web.pages.scan import Markup, Tag, base_of, rel_of, scan

_REDIRECTS = frozenset([301, 302, 303, 307, 308])
_MAX_REDIRECT_DELAY = 1  # seconds; a slower refresh is a page to be read, with a link
_MAX_REFERENCES = 200_000  # looked at on one page, repeats included
# A long base makes every short reference long, so a small page could yield a huge list.
_MAX_BASE_BYTES = 16 << 20
_MAX_FEEDS = 20
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_PAGE_RELS = frozenset(["next", "prev", "previous", "canonical"])
_PAGE_TYPES = HTML_TYPES | PDF_TYPES | {""}  # other alternates are feeds, or a page's data for programs
_LINK_HEADER = re.compile(r"<([^<>]*+)>([^<]*+)")  # RFC 8288 3
_LINK_PARAMETER = re.compile(r""";\s*+(rel|type)\s*+=\s*+"?([^";,]*+)""", re.I)


@dataclass(slots=True)
class Page:
    links: list[str] = field(default_factory=list)  # sorted, distinct, absolute, without the page itself
    embeds: list[str] = field(default_factory=list)  # likewise; only with `requisites`
    feeds: tuple[str, ...] = ()  # and sitemaps; only with `feeds`
    redirect: str | None = None
    is_refresh: bool = False  # the redirect is the page's own, and not the server's
    directives: set[str] = field(default_factory=set)  # of meta robots and X-Robots-Tag, for our agent
    nofollow_links: list[str] = field(default_factory=list)  # of `links`: those only given with rel=nofollow
    noindex: bool = False  # these two are set by `obey_robots`
    nofollow: bool = False
    held_back: list[str] = field(default_factory=list)  # the links that it took out for nofollow
    encoding: str = "utf-8"
    cut: bool = False  # it is over a limit, and so has more links or embeds than these
    unread: str = ""  # why the links of a PDF could not be read
    base: str = ""  # what its references are relative to
    html: bytes = b""  # in UTF-8, if the reply is HTML. Bad bytes may be left in it
    xhtml: bool = False
    _tree: tuple[LexborHTMLParser | None] | None = None

    @property
    def tree(self) -> LexborHTMLParser | None:
        """Built when first asked for, at several times the cost of the links. None if it is unaffordable."""
        if self._tree is None:
            self._tree = (whole_tree(self.html, xhtml=self.xhtml) if self.html else None,)
        return self._tree[0]

    def drop_markup(self) -> None:
        self.html, self._tree = b"", None

    def obey_robots(self, *, noindex: bool = True, nofollow: bool = True) -> None:
        """noindex: the body is not to be stored. nofollow: no link is followed, though embeds are fetched."""
        self.noindex = noindex and "noindex" in self.directives
        self.nofollow = nofollow and "nofollow" in self.directives
        if self.nofollow:
            refresh = [self.redirect] if self.redirect and self.is_refresh else []
            self.held_back = sorted({*self.held_back, *self.links, *refresh})
            self.links, self.feeds = [], ()
            self.redirect = None if self.is_refresh else self.redirect
        elif nofollow and (unwanted := set(self.nofollow_links)):
            self.held_back = self.nofollow_links
            self.links = [link for link in self.links if link not in unwanted]


class PageReader:
    """Reads replies without running their scripts. A `max_links` of 0 is no limit.

    Without `obey`, it is left to the caller to apply what a page asks of robots: see `Page.obey_robots`.
    A PDF is read by a child process, and waited for. Without `pdfs`, that is left to a call of `read_pdf`.
    """

    def __init__(
        self,
        form: UrlForm,
        *,
        agent: str,
        requisites: bool = False,
        max_links: int = 10_000,
        obey: bool = True,
        feeds: bool = False,
        pdfs: bool = True,
    ) -> None:
        self._form = form
        self._token = product_token(agent)
        self._requisites = requisites
        self._max_links = max_links or _MAX_REFERENCES
        self._obey = obey
        self._feeds = feeds
        self._pdfs, self._documents = pdfs, DocumentProcess()

    def read(self, url: str, status: int, headers: HeaderMap, body: bytes) -> Page:
        page = Page()
        if values := headers.get(b"x-robots-tag"):
            page.directives |= header_directives(values, self._token)
        if status in _REDIRECTS:
            if location := next(filter(bytes.strip, headers.get(b"location", ())), None):
                page.redirect = self._form.url(header_url(location), url)
        elif 200 <= status < 300:
            self._read_content(page, url, headers, body)
        if self._obey:
            page.obey_robots()
        return page

    def read_pdf(self, page: Page, url: str, body: bytes) -> None:
        """Add the links of a PDF to its page. Any thread may call this."""
        try:
            if len(body) >= MAX_PDF_BYTES:
                raise NotRead(f"it has {MAX_PDF_BYTES >> 20} MiB or more")
            hrefs, page.cut = self._documents.read(pdf_links, body, PdfLinks)
        except NotRead as error:
            page.unread = str(error)
            return
        hrefs = [f"http://{href}" if href.startswith("www.") else href for href in hrefs]  # as viewers do
        if page.nofollow:
            page.held_back = self._resolve(page, url, url, page.held_back + hrefs)
        else:
            page.links = self._resolve(page, url, url, page.links + hrefs)

    def close(self) -> None:
        self._documents.close()

    def _read_content(self, page: Page, url: str, headers: HeaderMap, body: bytes) -> None:
        media = media_type(headers)
        content_type = b",".join(reversed(headers.get(b"content-type", ())))
        refreshes = [(header_url(value), url) for value in headers.get(b"refresh", ())]
        markup, page.base, pdf = Markup(), url, is_pdf(media, body)
        if not pdf and (
            media in HTML_TYPES or ((not media or media in VAGUE_TYPES) and looks_like_html(body))
        ):
            markup = self._read_html(page, url, body, content_type, media)
            refreshes += [(content, page.base) for content in self._read_head(page, markup)]
        elif self._requisites:
            embeds, page.encoding = embeds_in_file(media, body, content_type)
            page.embeds = self._resolve(page, url, url, embeds)
        first = self._follow_refresh(page, url, refreshes) if refreshes else []
        if values := headers.get(b"link"):
            first += self._resolve(page, url, url, _pages_in_link_headers(values))
        page.links = self._resolve(page, url, page.base, first + markup.hrefs)
        if markup.nofollow_hrefs:
            others = set(self._resolve(page, url, page.base, markup.nofollow_hrefs)).difference(page.links)
            page.nofollow_links = sorted(others)[: self._max_links - len(page.links)]
            page.cut |= len(page.nofollow_links) < len(others)
            page.links = sorted(page.links + page.nofollow_links)
        if pdf and self._pdfs:
            self.read_pdf(page, url, body)

    def _read_html(self, page: Page, url: str, body: bytes, content_type: bytes, media: str) -> Markup:
        page.html, page.encoding = to_utf8(body, content_type, repair=False)
        # A page that declares itself XML means <script/> to be closed, whatever it is served as.
        page.xhtml = media in XHTML_TYPES or page.html.startswith(b"<?xml")
        markup = scan(page.html, xhtml=page.xhtml, embeds=self._requisites)
        page.base, page.cut = base_of(markup, url), markup.cut
        if self._requisites:
            embeds = (href for href in embeds_in_tags(markup.tags) if href.strip()[:1] not in "#")
            page.embeds = self._resolve(page, url, page.base, embeds)
        if self._feeds:
            page.feeds = tuple(self._resolve(page, url, page.base, islice(_feeds(markup.tags), _MAX_FEEDS)))
        return markup

    def _read_head(self, page: Page, markup: Markup) -> list[str]:
        """Note the robots directives, add the links of the head to `markup`, and return the refreshes."""
        refreshes, hrefs = list[str](), list[str]()
        for tag, attributes, _, in_noscript in markup.tags:
            if tag == "link":
                if attributes.get("rel") != "stylesheet" and _names_a_page(attributes):
                    marked = "nofollow" in rel_of(attributes)
                    (markup.nofollow_hrefs if marked else hrefs).append(attributes.get("href", ""))
            elif tag == "meta" and (content := attributes.get("content")):
                if (name := attributes.get("name")) and name.strip().lower() in ("robots", self._token):
                    page.directives |= meta_directives(content)
                if attributes.get("http-equiv", "").strip().lower() != "refresh":
                    continue
                if not in_noscript:
                    refreshes.append(content)
                elif refresh := parse_refresh(content):  # most readers see this page, and stay on it
                    hrefs.append(refresh[1].strip())
        markup.hrefs[:0] = filter(None, hrefs)
        return refreshes

    def _follow_refresh(self, page: Page, url: str, refreshes: list[tuple[str, str]]) -> list[str]:
        """Act on the first valid refresh: a quick one is a redirect, a slow one is returned as a link."""
        for content, base in refreshes:
            if refresh := parse_refresh(content):
                delay, href = refresh
                targets = self._resolve(page, url, base, [href] if href.strip() else [])
                if delay > _MAX_REDIRECT_DELAY:
                    return targets
                page.redirect, page.is_refresh = targets[0] if targets else None, True
                break
        return []

    def _resolve(self, page: Page, url: str, base: str, hrefs: Iterable[str]) -> list[str]:
        """The first `max_links` distinct targets other than the page itself, sorted. More mark it as cut."""
        itself = (url, self._form.url(url))
        waiting = iter(dict.fromkeys(islice(given := iter(hrefs), _MAX_REFERENCES)))
        page.cut |= next(given, None) is not None
        found: set[str] = set()
        work = 0
        # A reference adds one link at most, so a batch no larger than the room left cannot overshoot.
        while batch := list(islice(waiting, min(room := self._max_links - len(found), 256) or 256)):
            targets = self._form.links(base, batch, page.encoding)
            targets.difference_update(itself)
            if work >= _MAX_BASE_BYTES or not (room or targets <= found):
                page.cut = True
                break
            found |= targets
            work += len(batch) * len(base)
        return sorted(found)


def _media_of(attributes: dict[str, str]) -> str:
    return attributes.get("type", "").partition(";")[0].strip().lower()


def _names_a_page(attributes: dict[str, str]) -> bool:
    """Of a link element or header."""
    rel = rel_of(attributes)
    if "alternate" in rel or "hreflang" in rel or ("hreflang" in attributes and not rel):
        return _media_of(attributes) in _PAGE_TYPES and "stylesheet" not in rel and "icon" not in rel
    return not _PAGE_RELS.isdisjoint(rel)


def _pages_in_link_headers(values: list[bytes]) -> Iterator[str]:
    for href, parameters in _LINK_HEADER.findall(header_url(b",".join(values))):
        if _names_a_page({name.lower(): value for name, value in _LINK_PARAMETER.findall(parameters)}):
            yield href


def _feeds(tags: list[Tag]) -> Iterator[str]:
    for name, attributes, _, _ in tags:
        if name == "link" and (href := attributes.get("href")):
            rel = rel_of(attributes)
            if "sitemap" in rel or ("alternate" in rel and _media_of(attributes) in _FEED_TYPES):
                yield href
