"""PDF, through PDFium. A scan with no text layer has no text."""

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from egor_scrapy.analysis.readers.content import Content, Link, import_extra
from egor_scrapy.web.documents.pdf_links import links_on_page

_PDFIUM = threading.Lock()  # it may not be entered by two threads, even for different documents


def read_pdf(body: bytes) -> Content:
    pdfium = import_extra("pypdfium2", "Reading PDF")
    pages: list[str] = []
    links: list[Link] = []
    with _PDFIUM, closing(pdfium.PdfDocument(body)) as pdf:
        for page in pdf:
            with closing(page), closing(page.get_textpage()) as text:
                # PDFium marks a hyphen at the end of a line, and leaves out that line end.
                pages.append(text.get_text_bounded().replace("\x02", ""))
                links += _links(pdfium.raw, pdf, page, text)
        return Content("\n\n".join(pages), pdf.get_metadata_value("Title"), links=tuple(links))


def _links(raw: Any, pdf: Any, page: Any, text: Any) -> Iterator[Link]:
    box = raw.FS_RECTF()
    for target, link in links_on_page(raw, pdf, page):
        raw.FPDFLink_GetAnnotRect(link, box)
        yield Link(target, text.get_text_bounded(box.left, box.bottom, box.right, box.top))
