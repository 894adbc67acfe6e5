"""PDF, through PDFium. A scan with no text layer has no text."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from egor_scrapy.analysis.readers.content import Content, Link, import_extra

_PDFIUM = threading.Lock()  # it may not be entered by two threads, even for different documents


def read_pdf(body: bytes) -> Content:
    pdfium = import_extra("pypdfium2", "Reading PDF")
    pages, links = [], []
    with _PDFIUM, closing(pdfium.PdfDocument(body)) as pdf:
        for page in pdf:
            with closing(page), closing(page.get_textpage()) as text:
                # PDFium marks a hyphen at the end of a line, and leaves out that line end.
                pages.append(text.get_text_bounded().replace("\x02", ""))
                links += _links(pdfium.raw, pdf, page, text)
        return Content("\n\n".join(pages), pdf.get_metadata_value("Title"), links=tuple(links))


def _links(raw: Any, pdf: Any, page: Any, text: Any) -> Iterator[Link]:
    place, link, box = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page, place, ctypes.byref(link)):
        action = raw.FPDFLink_GetAction(link)
        if action and (size := raw.FPDFAction_GetURIPath(pdf, action, None, 0)):
            url = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(pdf, action, url, size)
            raw.FPDFLink_GetAnnotRect(link, box)
            words = text.get_text_bounded(box.left, box.bottom, box.right, box.top)
            yield Link(url.value.decode(errors="replace"), words)
