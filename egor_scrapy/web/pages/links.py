"""Reading a reply: where it leads, and what it asks of robots."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from selectolax.lexbor import LexborHTMLParser

from egor_scrapy.rules.content_types import HTML_TYPES, XHTML_TYPES, HeaderMap, media_type
from egor_scrapy.rules.directives import (
    header_directives,
    header_url,
    meta_directives,
    parse_refresh,
    product_token,
)
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.embeds import embeds_in_css, embeds_in_tags
from egor_scrapy.web.pages.encoding import decode_text, to_utf8
from egor_scrapy.web.pages.html import looks_like_html, whole_tree
from egor_scrapy.web.pages.scan import Markup, Tag, base_of, rel_of, scan

_REDIRECTS = frozenset([301, 302, 303, 307, 308])
_MAX_REDIRECT_DELAY = 1  # seconds; a slower refresh is a page to be read, with a link
_MAX_REFERENCES = 200_000  # looked at on one page, repeats included
# A long base makes every short reference long, so a small page could yield a huge list.
_MAX_BASE_BYTES = 16 << 20
_MAX_FEEDS = 20
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")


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
    """Reads replies as a browser with no scripts would. A `max_links` of 0 is no limit.

    Without `obey`, it is left to the caller to apply what a page asks of robots: see `Page.obey_robots`.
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
    ) -> None:
        self._form = form
        self._token = product_token(agent)
        self._requisites = requisites
        self._max_links = max_links or _MAX_REFERENCES
        self._obey = obey
        self._feeds = feeds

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

    def _read_content(self, page: Page, url: str, headers: HeaderMap, body: bytes) -> None:
        media = media_type(headers)
        content_type = b",".join(reversed(headers.get(b"content-type", ())))
        refreshes = [(header_url(value), url) for value in headers.get(b"refresh", ())]
        base, markup = url, Markup()
        if media in HTML_TYPES or (not media and looks_like_html(body)):
            page.html, page.encoding = to_utf8(body, content_type, repair=False)
            # A page that declares itself XML means <script/> to be closed, whatever it is served as.
            page.xhtml = media in XHTML_TYPES or page.html.startswith(b"<?xml")
            markup = scan(page.html, xhtml=page.xhtml, embeds=self._requisites)
            base = page.base = base_of(markup, url)
            refreshes += [(content, base) for content in self._read_metas(page, markup.tags)]
            if self._requisites:
                embeds = (href for href in embeds_in_tags(markup.tags) if href.strip()[:1] not in "#")
                page.embeds = self._resolve(url, base, embeds, page.encoding)
            if self._feeds:
                feeds = islice(_feeds(markup.tags), _MAX_FEEDS)
                page.feeds = tuple(self._resolve(url, base, feeds, page.encoding))
        elif media == "text/css" and self._requisites:
            css, page.encoding = decode_text(body, content_type)
            page.embeds = self._resolve(url, url, embeds_in_css(css), page.encoding)
        hrefs, marked = markup.hrefs, markup.nofollow_hrefs
        page.links = self._resolve(
            url, base, self._follow_refresh(page, url, refreshes) + hrefs, page.encoding
        )
        if marked:
            others = set(self._resolve(url, base, marked, page.encoding)).difference(page.links)
            page.nofollow_links = sorted(others)[: self._max_links - len(page.links)]
            page.links = sorted(page.links + page.nofollow_links)

    def _read_metas(self, page: Page, tags: list[Tag]) -> list[str]:
        """Note the robots directives, and return the contents of the refresh elements."""
        refreshes = []
        for tag, attributes, _, _ in tags:
            if tag == "meta" and (content := attributes.get("content")):
                name = (attributes.get("name") or "").strip().lower()
                pragma = (attributes.get("http-equiv") or "").strip().lower()
                if name and name in ("robots", self._token):
                    page.directives |= meta_directives(content)
                if pragma == "refresh":
                    refreshes.append(content)
        return refreshes

    def _follow_refresh(self, page: Page, url: str, refreshes: list[tuple[str, str]]) -> list[str]:
        """Act on the first valid refresh: a quick one is a redirect, a slow one is returned as a link."""
        for content, base in refreshes:
            if refresh := parse_refresh(content):
                delay, href = refresh
                targets = self._resolve(url, base, [href] if href.strip() else [], page.encoding)
                if delay > _MAX_REDIRECT_DELAY:
                    return targets
                page.redirect, page.is_refresh = targets[0] if targets else None, True
                break
        return []

    def _resolve(self, url: str, base: str, hrefs: Iterable[str], encoding: str) -> list[str]:
        """The first `max_links` distinct targets other than the page itself, sorted."""
        itself = (url, self._form.url(url))
        waiting = iter(dict.fromkeys(islice(hrefs, _MAX_REFERENCES)))
        found: set[str] = set()
        work = 0
        # A reference adds one link at most, so a batch no larger than the room left cannot overshoot.
        while work < _MAX_BASE_BYTES and (room := self._max_links - len(found)):
            batch = list(islice(waiting, min(room, 256)))
            if not batch:
                break
            found |= self._form.links(base, batch, encoding)
            found.difference_update(itself)
            work += len(batch) * len(base)
        return sorted(found)


def _feeds(tags: list[Tag]) -> Iterator[str]:
    for name, attributes, _, _ in tags:
        if name == "link" and (href := attributes.get("href")):
            rel, media = rel_of(attributes), attributes.get("type", "").partition(";")[0].strip().lower()
            if "sitemap" in rel or ("alternate" in rel and media in _FEED_TYPES):
                yield href
