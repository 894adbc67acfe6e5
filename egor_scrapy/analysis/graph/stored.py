"""The words of a fetched page: from its Visit if that has them, and else from its record in a stream."""

from contextlib import suppress

from egor_scrapy.download.chunks import ChunkReader, NotChunked
from egor_scrapy.download.decoding import decode
from egor_scrapy.download.head import HeadReader
from egor_scrapy.download.messages import DownloadFailed
from egor_scrapy.rules.page import Page, PageReader
from egor_scrapy.rules.types import HTML_TYPES
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.rules.wording import Wording, read_wording
from egor_scrapy.store import files
from egor_scrapy.store.job import JobFiles, JobWriter
from egor_scrapy.store.streams import members
from egor_scrapy.store.visit import Visit

_LARGEST_BODY = 32 * 2**20


class StoredPages:
    def __init__(self, job: JobFiles) -> None:
        self._job = job
        self._form = UrlForm(job.manifest.options.drop_params)
        self._reader = PageReader(self._form, agent="egor", max_links=0, obey=False)

    def wording(self, visit: Visit) -> Wording:
        if visit.anchors is not None:
            return Wording(dict(zip(visit.links, visit.anchors, strict=False)), visit.gist)
        if not visit.links:
            return Wording()
        return read_wording(visit.url.partition("#")[0], self._page(visit), self._form)

    def text(self, visit: Visit) -> str:
        """All that an HTML page says."""
        if (tree := self._page(visit).tree) is None:
            return ""
        tree.strip_tags(["script", "style", "template"])
        return tree.text(separator=" ")

    def _page(self, visit: Visit) -> Page:
        if not (visit.digest and visit.length) or (visit.type and visit.type not in HTML_TYPES):
            return Page()
        with suppress(DownloadFailed):
            if reply := HeadReader().feed(self._block(visit)):
                head, payload = reply
                if b"chunked" in head.tokens(b"transfer-encoding"):
                    payload = _unchunked(payload)
                body = decode(payload, head.headers, _LARGEST_BODY)[0]
                return self._reader.read(visit.url.partition("#")[0], head.status, head.headers, body)
        return Page()

    def _block(self, visit: Visit) -> bytes:
        if isinstance(self._job, JobWriter):
            self._job.commit()  # or the record might still be in a buffer
        path = self._job.path / "streams" / self._job.manifest.streams[visit.stream].name
        try:
            record = next(members(path, visit.offset, visit.offset + visit.length))[2]
        except FileNotFoundError:
            raise files.damaged(path, "it is missing") from None
        # WARC 1.1, 4: the fields, a blank line, the block, and two line ends.
        return record[record.find(b"\r\n\r\n") + 4 : -4]


def _unchunked(payload: bytes) -> bytes:
    pieces: list[bytes] = []
    try:
        ChunkReader().feed(payload, pieces.append)
    except NotChunked:
        return payload
    return b"".join(pieces)
