"""Reading a reply: where it leads, and what it asks of robots."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from egor_scrapy.rules.content_types import HTML_TYPES, XHTML_TYPES, HeaderMap, media_type
from egor_scrapy.rules.directives import (
    header_directives,
    header_url,
    meta_directives,
    parse_refresh,
    product_token,
)
from egor_scrapy.rules.urls import UrlForm, normalize
from egor_scrapy.web.pages.embeds import embeds_in_css, embeds_in_tree
from egor_scrapy.web.pages.encoding import decode_text, to_utf8
from egor_scrapy.web.pages.html import looks_like_html, parse_html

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
    noindex: bool = False
    nofollow: bool = False
    encoding: str = "utf-8"
    tree: LexborHTMLParser | None = None  # None unless the reply is HTML whose tree is affordable


class PageReader:
    """Reads replies as a browser with no scripts would. A `max_links` of 0 is no limit."""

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
            self._heed(page, header_directives(values, self._token))
        if status in _REDIRECTS:
            if location := next(filter(bytes.strip, headers.get(b"location", ())), None):
                page.redirect = self._form.url(header_url(location), url)
        elif 200 <= status < 300:
            self._read_content(page, url, headers, body)
        return page

    def _read_content(self, page: Page, url: str, headers: HeaderMap, body: bytes) -> None:
        media = media_type(headers)
        content_type = b",".join(reversed(headers.get(b"content-type", ())))
        refreshes = [(header_url(value), url) for value in headers.get(b"refresh", ())]
        base, tree = url, None
        if media in HTML_TYPES or (not media and looks_like_html(body)):
            tree = self._parse(page, body, content_type, media)
        elif media == "text/css" and self._requisites:
            css, page.encoding = decode_text(body, content_type)
            page.embeds = self._resolve(url, url, embeds_in_css(css), page.encoding)
        if tree is not None:
            base = _base(tree, url)
            refreshes += [(content, base) for content in self._read_metas(page, tree)]
            if self._requisites:
                hrefs = (href for href in embeds_in_tree(tree) if href.strip()[:1] not in "#")
                page.embeds = self._resolve(url, base, hrefs, page.encoding)
        if not page.nofollow:
            if self._feeds and tree is not None:
                page.feeds = tuple(self._resolve(url, base, islice(_feeds(tree), _MAX_FEEDS), page.encoding))
            later = self._follow_refresh(page, url, refreshes)
            page.links = self._resolve(
                url, base, later if tree is None else later + self._hrefs(tree), page.encoding
            )

    def _parse(self, page: Page, body: bytes, content_type: bytes, media: str) -> LexborHTMLParser | None:
        html, page.encoding = to_utf8(body, content_type)
        # A page that declares itself XML means <script/> to be closed, whatever it is served as.
        xhtml = media in XHTML_TYPES or html.startswith(b"<?xml")
        try:
            tree, whole = parse_html(html, xhtml=xhtml, requisites=self._requisites)
        except SelectolaxError:
            return None
        page.tree = tree if whole else None
        return tree

    def _heed(self, page: Page, directives: set[str]) -> None:
        if self._obey:
            page.noindex |= "noindex" in directives
            page.nofollow |= "nofollow" in directives

    def _read_metas(self, page: Page, tree: LexborHTMLParser) -> list[str]:
        """Heed the robots elements, and return the contents of the refresh elements."""
        refreshes = []
        for node in tree.tags("meta"):
            attributes = node.attributes
            if content := attributes.get("content"):
                name = (attributes.get("name") or "").strip().lower()
                pragma = (attributes.get("http-equiv") or "").strip().lower()
                if name and name in ("robots", self._token):
                    self._heed(page, meta_directives(content))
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
                page.redirect = targets[0] if targets else None
                break
        return []

    def _hrefs(self, tree: LexborHTMLParser) -> list[str]:
        # A search by tag name is several times quicker than a selector, but loses the order among tags.
        if tree.tags("area") or tree.tags("iframe") or tree.tags("frame"):
            found = [_link_attributes(node) for node in tree.css("a,area,iframe,frame")]
        else:
            found = [node.attributes for node in tree.tags("a")]
        return [
            href
            for attributes in found
            if (href := attributes.get("href", attributes.get("xlink:href"))) is not None
            and not ("rel" in attributes and self._obey and _is_nofollow(attributes["rel"]))
        ]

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


def _base(tree: LexborHTMLParser, url: str) -> str:
    """WHATWG HTML 4.2.3: the first base element that has an href counts, even if that is of no use."""
    for node in tree.tags("base"):
        if "href" in (attributes := node.attributes):
            return normalize(attributes["href"] or "", url) or url
    return url


def _feeds(tree: LexborHTMLParser) -> Iterator[str]:
    for node in tree.tags("link"):
        attributes = node.attributes
        rel = (attributes.get("rel") or "").lower().split()
        media = (attributes.get("type") or "").partition(";")[0].strip().lower()
        is_feed = "alternate" in rel and media in _FEED_TYPES
        if (is_feed or "sitemap" in rel) and (href := attributes.get("href")):
            yield href


def _link_attributes(node: LexborNode) -> dict[str, str | None]:
    if node.tag in ("frame", "iframe"):
        return {"href": node.attributes.get("src") or None}
    return node.attributes


def _is_nofollow(rel: str | None) -> bool:
    return rel is not None and "nofollow" in rel.lower().replace(",", " ").split()
