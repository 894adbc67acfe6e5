"""WACZ 1.1.1: a job's streams, their index and a list of their pages, in one ZIP file.

Nothing in it is compressed again, so that a replay tool can read any record with a range request.
"""

import gzip
import hashlib
import json
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import IO

from egor_scrapy import progress
from egor_scrapy.analysis.export.cdxj import index_line
from egor_scrapy.analysis.export.page_list import PageList
from egor_scrapy.analysis.export.recent import copy_recent
from egor_scrapy.analysis.export.records import IndexedRecord, committed_streams, indexed_records
from egor_scrapy.analysis.export.spellings import with_spellings
from egor_scrapy.analysis.export.surt import viewer_surt
from egor_scrapy.analysis.output import drafted
from egor_scrapy.errors import BadInput
from egor_scrapy.formatting import iso_time
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.version import VERSION

_BLOCK_LINES = 1024
_PIECE = 2**20


def _json_line(fields: object) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def _hash(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def _listing_pages(found: Iterable[IndexedRecord], pages: PageList) -> Iterator[IndexedRecord]:
    for indexed in found:
        pages.add(indexed)
        yield indexed


def _index_lines(found: Iterable[IndexedRecord]) -> Iterator[bytes]:
    """Where the index has several blocks, a reply whose key ReplayWeb.page spells otherwise is under both."""
    others = []
    for count, indexed in enumerate(found, 1):
        yield (line := index_line(indexed))
        if (other := index_line(indexed, viewer_surt)) != line:
            others.append(other)
        if count > _BLOCK_LINES:
            yield from others
            others.clear()


def _index_blocks(lines: Iterator[bytes], summary: IO[bytes]) -> Iterator[bytes]:
    """A gzip member for each block of lines. `summary` gets each one's first key and place."""
    summary.write(b"!meta 0 " + _json_line({"format": "cdxj-gzip-1.0", "filename": "index.cdx.gz"}))
    offset = 0
    while block := list(islice(lines, _BLOCK_LINES)):
        packed = gzip.compress(b"".join(block), 6, mtime=0)
        place = {"offset": offset, "length": len(packed), "digest": _hash(packed)}
        summary.write(b" ".join([*block[0].split(b" ", 2)[:2], _json_line(place)]))
        offset += len(packed)
        yield packed


def _add(archive: zipfile.ZipFile, path: str, file: IO[bytes], size: int) -> dict[str, object]:
    """Add the first `size` bytes of a file. Returns the member's entry in datapackage.json."""
    digest, info = hashlib.sha256(), zipfile.ZipInfo(path, time.localtime()[:6])
    info.external_attr = 0o100644 << 16
    file.seek(0)
    # Where the central directory shows no extra field, ReplayWeb.page takes the local header to have none.
    # So that gets a ZIP64 field at just the size at which zipfile puts one in the directory.
    with archive.open(info, "w", force_zip64=size > zipfile.ZIP64_LIMIT) as member:
        for at in progress.track(range(0, size, _PIECE), f"Packing {path}", size, int):
            digest.update(piece := file.read(min(_PIECE, size - at)))
            member.write(piece)
    # A name is in lower case, and "file" keeps validators from reading a member as a table.
    name = path.rpartition("/")[2].lower()
    stated = {"hash": f"sha256:{digest.hexdigest()}", "bytes": info.file_size}
    return {"name": name, "path": path, "type": "file", **stated}


def _fill(archive: zipfile.ZipFile, job: Path, folder: Path, listed: PageList, since: float | None) -> None:
    if not (streams := committed_streams(job)):
        raise BadInput(f"{job} has fetched nothing yet, so there is nothing to replay. Crawl it first.")
    source = job
    if since is not None and not (streams := copy_recent(job, since, source := folder)):
        raise BadInput(f"{job} has stored nothing new since {iso_time(since)}. Give an earlier time.")
    with ExitStack() as opened:
        index, summary, pages = (opened.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(3))
        # Indexing comes first, as it checks each record.
        found = _listing_pages(indexed_records(source, streams), listed)
        lines = sorted_lines(_index_lines(with_spellings(job, found, source)), folder)
        index.writelines(_index_blocks(lines, summary))
        pages.writelines(listed.lines())
        parts = {"indexes/index.cdx.gz": index, "indexes/index.idx": summary, "pages/pages.jsonl": pages}
        resources = [_add(archive, path, file, file.tell()) for path, file in parts.items()]
    for stream in streams:
        with (source / "streams" / stream.name).open("rb") as file:
            resources.append(_add(archive, f"archive/{stream.name}", file, stream.length))
    package = {
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "title": job.resolve().name,
        "created": iso_time(time.time()),
        "software": f"Egor/{VERSION}",
        "resources": resources,
    }
    text = json.dumps(package, indent=2).encode()
    _add(archive, "datapackage.json", BytesIO(text), len(text))
    digest = _json_line({"path": "datapackage.json", "hash": _hash(text)})
    _add(archive, "datapackage-digest.json", BytesIO(digest), len(digest))


def write_wacz(job: Path, out: Path, since: float | None = None) -> int:
    """Pack what the job has committed. `out` is replaced only once the new file is whole.

    Returns how many web pages are listed without their text.
    """
    with drafted(out) as draft, zipfile.ZipFile(draft, "w") as archive, closing(PageList()) as listed:
        _fill(archive, job, draft.parent, listed, since)
    return listed.without_text
