"""Reading a page's DOM beside the markup that the server sent."""

from dataclasses import dataclass

from egor_scrapy.rules.keys import route_key
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.web.pages.links import Page
from egor_scrapy.web.pages.sketch import block_of
from egor_scrapy.web.pages.stamps import without_stamps

_MOST_ROUTES, _MOST_BLOCKS, _MOST_TEXT = 10_000, 500, 2**19
_BREAK = "\x00"  # the parser leaves none in text


@dataclass(slots=True)
class Rendering:
    dom: bytes
    static: Page  # as read from the server's reply, with no meta robots applied
    form: UrlForm
    redirect: str = ""  # where a script tried to send the browser

    def complete(self, page: Page, key: str) -> list[str]:
        """Give the DOM's `page` its routes, and whatever scripts took out. Returns the added links."""
        static, (routes, marked) = self.static, _routes(page, self.form)
        both = ((page.links, page.nofollow_links), (static.links, static.nofollow_links), (routes, marked))
        followed = {link for links, held in both for link in set(links).difference(held)}
        page.links = sorted({*page.links, *static.links, *routes} - {key})
        page.nofollow_links = [link for link in page.links if link not in followed]
        page.embeds = sorted({*page.embeds, *static.embeds})
        page.feeds = tuple(sorted({*page.feeds, *static.feeds}))
        page.directives |= static.directives
        if self.redirect and not page.redirect:
            page.redirect, page.is_refresh = self.form.url(self.redirect), True
        return sorted({*page.links, page.redirect or key} - {*static.links, static.redirect, key})

    def added_text(self, page: Page) -> tuple[list[int], int]:
        """The longest blocks of text that only the DOM has, and the count of words in the markup.

        Text that a script only splits or joins, as a highlighter of code does, is not added.
        """
        before = " ".join(_texts(self.static))[:_MOST_TEXT].split()
        had, texts = "".join(before), {" ".join(text.split()) for text in _texts(page)}
        longest = sorted(texts, key=lambda text: (-len(text), text))[:_MOST_BLOCKS]
        added = (without_stamps(text.lower()).strip() for text in longest if text.replace(" ", "") not in had)
        return sorted(set(map(block_of, filter(None, added)))), len(before)


def _routes(page: Page, form: UrlForm) -> tuple[set[str], set[str]]:
    """The `#/route` links, and those of them that are only given with rel=nofollow."""
    plain: set[str] = set()
    marked: set[str] = set()
    if page.tree is not None:
        is_docsify = b"$docsify" in page.html or page.tree.css_first("article.markdown-section") is not None
        for node in page.tree.css('a[href*="#/"], a[href*="#!"]')[:_MOST_ROUTES]:
            address, _, fragment = (node.attributes.get("href") or "").strip().partition("#")
            if is_docsify:  # there it names a section of the page, and elsewhere the page itself
                fragment = fragment.partition("?id=")[0]
            if url := form.url(address, page.base):
                is_marked = "nofollow" in (node.attributes.get("rel") or "").lower()
                (marked if is_marked else plain).add(route_key(url, fragment))
    return plain | marked, marked - plain


def _texts(page: Page) -> list[str]:
    if page.tree is None or (body := page.tree.body) is None:
        return []
    code = {node.text() for node in body.css("script,style,noscript")}
    return [text for text in body.text(separator=_BREAK).split(_BREAK) if text.strip() and text not in code]
