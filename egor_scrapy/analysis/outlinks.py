"""Where the records of a WARC file lead, by the same rules as in a crawl."""

from collections.abc import Iterable, Iterator

from egor_scrapy.rules.urls import UrlForm, normalize, origin_of
from egor_scrapy.web.http.compression import decode
from egor_scrapy.web.pages.links import Page, PageReader
from egor_scrapy.web.pages.rendered import Rendering
from egor_scrapy.web.warc.http_block import split_reply
from egor_scrapy.web.warc.read import MAX_BLOCK, Record, note_lines
from egor_scrapy.web.warc.write import DEPTH_FIELD, DOM_TYPE, ROLE_FIELD


def _read_note(form: UrlForm, block: bytes) -> Page:
    """Egor's record of a reply whose body it did not keep, or held already."""
    lines = note_lines(block)
    urls = [url for name, value in lines if name == "outlink" and (url := form.url(value))]
    if urls and any(name == "status" and value.startswith("3") for name, value in lines):
        return Page(redirect=urls[-1])
    embeds = [url for name, value in lines if name == "embed" and (url := form.url(value))]
    return Page(links=urls, embeds=embeds)


def outlinks(
    record: Record, reader: PageReader, form: UrlForm, dom: bytes | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Depths, each with the URLs that the record puts there. `dom` is its page as it was rendered."""
    stated = record.fields.get(DEPTH_FIELD.lower(), "")
    is_ours = stated.isascii() and stated.isdigit() and len(stated) < 10
    url = normalize(record.url)
    if not url or ROLE_FIELD.lower() in record.fields:
        return
    if not is_ours and url == origin_of(url) + "robots.txt":
        return
    if record.kind in ("response", "revisit"):
        if (reply := split_reply(record.block)) is None:
            return
        page = reader.read(url, reply.head.status, reply.head.headers, reply.body())
        if dom is not None:
            rendering, headers = Rendering(dom, page, form), {b"content-type": [DOM_TYPE.encode()]}
            rendering.complete(page := reader.read(url, 200, headers, dom), record.url)
            page.obey_robots()
    elif record.kind == "resource":
        headers = {b"content-type": [record.fields.get("content-type", "").encode()]}
        page = reader.read(url, 200, headers, decode(record.block, headers, MAX_BLOCK)[0])
    elif record.kind == "metadata" and is_ours:
        page = _read_note(form, record.block)
    else:
        return
    # Depth 0 makes a seed, which nothing in another tool's file should become.
    same, deeper = (int(stated), int(stated) + 1) if is_ours else (1, 1)
    yield same, [page.redirect, *page.embeds] if page.redirect else page.embeds
    yield deeper, page.links


def all_outlinks(
    records: Iterable[Record], reader: PageReader, form: UrlForm
) -> Iterator[tuple[int, list[str]]]:
    """Those of a file. A DOM's record has no depth, and follows that of its reply."""
    reply = None
    for record in records:
        if record.kind in ("response", "revisit"):
            reply = record
        if record.kind != "conversion":
            yield from outlinks(record, reader, form)
        elif (
            reply
            and record.fields.get("content-type") == DOM_TYPE
            and record.fields.get("warc-refers-to") == reply.fields.get("warc-record-id")
        ):
            yield from outlinks(reply, reader, form, record.block)
