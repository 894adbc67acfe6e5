"""Where a PDF's links lead, through PDFium. Run `pdf_links` in a DocumentProcess."""

import ctypes
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

MAX_PDF_BYTES = 32 << 20
_MAX_PAGES, _MAX_LINKS, _MAX_LINK_BYTES = 3000, 200_000, 16 << 20


class PdfLinks(NamedTuple):
    hrefs: list[str]  # as written, in the order of the pages
    cut: bool  # it is over a limit, or a page is damaged


def pdf_links(body: bytes) -> PdfLinks:
    import pypdfium2  # only the child loads it

    hrefs: dict[str, None] = {}
    size = 0
    with closing(pypdfium2.PdfDocument(body)) as pdf:
        cut = len(pdf) > _MAX_PAGES
        for number in range(min(len(pdf), _MAX_PAGES)):
            try:
                page = pdf[number]
            except pypdfium2.PdfiumError:
                cut = True
                continue
            with closing(page):
                for href, _ in links_on_page(pypdfium2.raw, pdf, page):
                    if len(hrefs) >= _MAX_LINKS or (size := size + len(href)) > _MAX_LINK_BYTES:
                        return PdfLinks(list(hrefs), cut=True)
                    hrefs[href] = None
    return PdfLinks(list(hrefs), cut)


def links_on_page(raw: Any, pdf: Any, page: Any) -> Iterator[tuple[str, Any]]:
    """The target and handle of each link to a URL or another file (ISO 32000-1, 12.6.4.3 and 12.6.4.7)."""
    place, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, place, ctypes.byref(link)):
        if not (action := raw.FPDFLink_GetAction(link)):
            continue
        if raw.FPDFAction_GetType(action) == raw.PDFACTION_REMOTEGOTO:
            get, owner = raw.FPDFAction_GetFilePath, [action]
        else:
            get, owner = raw.FPDFAction_GetURIPath, [pdf, action]
        if size := get(*owner, None, 0):
            get(*owner, target := ctypes.create_string_buffer(size), size)
            written = target.raw[:-1]
            codec = "utf-16" if written.startswith(b"\xfe\xff") else "utf-8"
            yield written.decode(codec, "replace"), link
