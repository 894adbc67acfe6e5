"""A fetched document, and what can be read from it."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from egor_scrapy.analysis.readers.content import MAX_TEXT, Content, Link, Unreadable, clean, one_line, reading
from egor_scrapy.analysis.readers.formats import format_of, read_file
from egor_scrapy.analysis.readers.html import HtmlPage
from egor_scrapy.analysis.readers.markdown import text_as_markdown
from egor_scrapy.analysis.readers.metadata import Metadata, linked_canonical, wishing_metas
from egor_scrapy.analysis.readers.page.repeats import paragraphs_of
from egor_scrapy.analysis.words import guess_language, stems_of, words_in
from egor_scrapy.rules.content_types import XHTML_TYPES, media_type
from egor_scrapy.rules.urls import normalize
from egor_scrapy.rules.wishes import SiteWishes, opt_outs

__all__ = ["Document", "Link", "Unreadable"]

_LANGUAGE = re.compile(r"\s*([a-zA-Z]{2,3})(?![a-zA-Z])")
_SECRET_HEADER = re.compile("cookie|authorization|authentication|token|session|[cx]srf|api-?key|jwt")


class Document:
    """A reply's body, unpacked, with `content_type` as the whole header. If `rendered`, it is the page's DOM.

    Each property is computed on first use. Those that need the text raise `Unreadable` if the document
    is damaged or its reader is not installed. What holds no text, such as an image, has empty ones.
    """

    def __init__(
        self,
        url: str,
        body: bytes,
        *,
        status: int = 200,
        content_type: str = "",
        depth: int = 0,
        fetched_at: datetime | None = None,
        rendered: bool = False,
        headers: Mapping[str, str | Sequence[str]] | None = None,
        _site: Callable[[], SiteWishes] = SiteWishes,
        _template: Sequence[int] = (),
    ) -> None:
        self.url = url
        self.body = body
        self.status = status
        self.content_type = content_type
        self.depth = depth
        self.fetched_at = fetched_at
        self.rendered = rendered
        self._site, self._template = _site, _template
        self._header_lines = {
            name.lower(): [values] if isinstance(values, str) else values
            for name, values in (headers or {}).items()
            if not _SECRET_HEADER.search(name.lower())
        }

    def __repr__(self) -> str:
        return f"<Document {self.url} ({self.media_type or 'no type'}, {len(self.body):,} bytes)>"

    def __getstate__(self) -> dict[str, object]:
        """Neither a tree nor an open job can be sent."""
        state = {name: value for name, value in vars(self).items() if name not in ("_page", "_metadata")}
        return state | {"_site": partial(SiteWishes, *self._site())}

    @cached_property
    def media_type(self) -> str:
        """Such as "text/html"; empty if the server named none."""
        return media_type({b"content-type": [self.content_type.encode(errors="replace")]})

    @cached_property
    def title(self) -> str:
        return one_line(self._content.title)

    @cached_property
    def language(self) -> str:
        """An ISO 639 code such as "en": as declared, or else guessed from the text, or else empty."""
        declared = _LANGUAGE.match(self._content.language)
        return declared[1].lower() if declared else guess_language(self.text)

    @cached_property
    def text(self) -> str:
        return clean(self._content.text[:MAX_TEXT])

    @cached_property
    def text_cut(self) -> bool:
        """Whether the document has more text than the ten million characters that are read."""
        return len(self._content.text) > MAX_TEXT

    @cached_property
    def main_text(self) -> str:
        """A web page's text without menus, sidebars and footers. All of `text` if that leaves nothing."""
        with reading():
            return (self._page.main_text()[:MAX_TEXT] if self._page else "") or self.text

    @cached_property
    def markdown(self) -> str:
        """The main part, with its headings, code, tables, lists and links."""
        with reading():
            markdown = self._page.markdown() if self._page else self._content.markdown
        return clean(markdown[:MAX_TEXT]) or text_as_markdown(self.main_text)

    @cached_property
    def links(self) -> list[Link]:
        """Links to other http and https URLs, absolute, in order and with repeats."""
        with reading():
            if self._page:
                return self._page.links
        found = ((normalize(href, self.url), text) for href, text in self._content.links)
        return [Link(url, one_line(text)) for url, text in found if url and url != self.url]

    @cached_property
    def words(self) -> list[str]:
        """The words of `text`, in order and in lower case."""
        return words_in(self.text)

    @cached_property
    def stems(self) -> list[str]:
        """The Porter stem of each of `words`."""
        return stems_of(self.words)

    @cached_property
    def headers(self) -> dict[str, str]:
        """The reply's, by name in lower case. Cookies and others that may hold a login are left out."""
        return {name: one_line(", ".join(values)) for name, values in self._header_lines.items()}

    @cached_property
    def canonical(self) -> str:
        """The URL that the page or its Link header names as its own, or empty."""
        return self._metadata.canonical or linked_canonical(self.headers.get("link", ""), self.url)

    @cached_property
    def published(self) -> str:
        """The date that a web page declares, in ISO 8601 and with the time if it gives one, or empty."""
        return self._metadata.published

    @cached_property
    def author(self) -> str:
        """The names that a web page declares, with "; " between them."""
        return self._metadata.author

    @cached_property
    def description(self) -> str:
        return self._metadata.description

    @cached_property
    def structured(self) -> list[dict[str, Any]]:
        """The objects of a web page's JSON-LD."""
        return self._metadata.structured

    @cached_property
    def opt_outs(self) -> list[str]:
        """The uses that its owner has reserved, of "ai-train", "ai-input" and "search"."""
        metas = wishing_metas(self.body, self.content_type) if self._format == "html" else {}
        return opt_outs(
            self._site(), self._header_lines, metas, is_image=self.media_type.startswith("image/")
        )

    @cached_property
    def _metadata(self) -> Metadata:
        with reading():
            html = self.body if self._format == "html" else b""
            return Metadata(self.url, html, self.content_type, xhtml=self.media_type in XHTML_TYPES)

    @cached_property
    def _format(self) -> str:
        return format_of(self.body, self.media_type)

    @cached_property
    def _page(self) -> HtmlPage | None:
        if self._format != "html":
            return None
        xhtml = self.media_type in XHTML_TYPES
        return HtmlPage(self.url, self.body, self.content_type, xhtml=xhtml, template=self._template)

    @property
    def _paragraphs(self) -> list[tuple[int, int]]:
        """What its site's template is learnt from."""
        with reading():
            return list(paragraphs_of(self._page.layout.blocks).items()) if self._page else []

    @cached_property
    def _content(self) -> Content:
        with reading():
            if self._page:
                return self._page.content
            return read_file(self._format, self.body, self.media_type, self.content_type)


class DocumentWithText(Document):
    """A copy of a document with other text, from which its words, stems and guessed language follow."""

    def __init__(self, original: Document, text: str) -> None:
        derived = ("language", "words", "stems")
        vars(self).update({name: value for name, value in vars(original).items() if name not in derived})
        self.text = self.main_text = text
