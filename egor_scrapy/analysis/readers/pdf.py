"""PDF, through PDFium. A scan with no text layer has no text."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from egor_scrapy.analysis.readers.bounded import read_bounded
from egor_scrapy.analysis.readers.content import MAX_TEXT, Content, Link, import_extra
from egor_scrapy.analysis.readers.pdf_markdown import PdfLine, as_markdown, lines_of
from egor_scrapy.web.documents.pdf_links import links_on_page


def read_pdf(body: bytes) -> Content:
    import_extra("pypdfium2", "Reading PDF")
    return read_bounded(_read, body)


def _read(body: bytes) -> Content:
    import pypdfium2 as pdfium

    size = 0
    lines: list[PdfLine] = []
    pages: list[str] = []
    links: list[Link] = []
    with closing(pdfium.PdfDocument(body)) as pdf:
        for page in pdf:
            with closing(page), closing(page.get_textpage()) as text:
                # PDFium marks a hyphen at the end of a line, and leaves out that line end.
                pages.append(text.get_text_bounded().replace("\x02", ""))
                links += _links(pdfium.raw, pdf, page, text)
                lines += lines_of(pdfium.raw, text)
            if (size := size + len(pages[-1])) > MAX_TEXT:
                break
        return Content(
            "\n\n".join(pages)[: MAX_TEXT + 1],
            pdf.get_metadata_value("Title"),
            links=tuple(links),
            markdown=as_markdown(lines)[:MAX_TEXT],
        )


def _links(raw: Any, pdf: Any, page: Any, text: Any) -> Iterator[Link]:
    box = raw.FS_RECTF()
    for target, link in links_on_page(raw, pdf, page):
        raw.FPDFLink_GetAnnotRect(link, box)
        yield Link(target, text.get_text_bounded(box.left, box.bottom, box.right, box.top))
