"""The streams of a damaged job, cleared of what is unsound, and the Visits that then go with them."""

import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from egor_scrapy import files
from egor_scrapy.job.repair.from_record import VisitFromRecord
from egor_scrapy.job.repair.scan import Claims, Piece, has_its_dom, scan
from egor_scrapy.job.store.manifest import Stream
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.version import VERSION
from egor_scrapy.web.warc import write
from egor_scrapy.web.warc.read import Record
from egor_scrapy.web.warc.stream import stream_name

_NAME = re.compile(r"stream-[\d-]{16}-(\d{5,6})\.warc\.gz")


class _Copy:
    """The pieces of a stream that are kept. No file is made for as long as that is all of them."""

    def __init__(self, source: Path, target: Path) -> None:
        self._source, self._target = source, target
        self._file: files.Appender | None = None
        self.size = 0

    def keep(self, piece: Piece) -> int:
        """Returns its new offset."""
        if not self.size and piece.kind != "warcinfo":
            self._begin()
        if self._file or piece.offset != self.size:
            self._copy(self._file or self._begin(), piece.offset, piece.length)
        self.size += piece.length
        return self.size - piece.length

    def _begin(self) -> files.Appender:
        self._file = files.Appender(self._target)
        if self.size:
            self._copy(self._file, 0, self.size)
        else:
            info = {"software": f"Egor/{VERSION}", "format": "WARC File Format 1.1"}
            self._file.write(write.warcinfo(self._target.name, time.time(), info))
        self.size = self._file.size
        return self._file

    def _copy(self, file: files.Appender, start: int, length: int) -> None:
        with self._source.open("rb") as source:
            source.seek(start)
            for done in range(0, length, 2**20):
                file.write(source.read(min(2**20, length - done)))

    def finish(self) -> None:
        if self._file or not self.size or self.size != self._source.stat().st_size:
            file = self._file or self._begin()
            file.sync()
            file.close()
        else:
            files.sync_file(self._source)  # its end may never have been committed


class StreamRepair:
    """A stream keeps its name and its place, as Visits name it by that. A lost one is left empty."""

    def __init__(self, job: Path, draft: Path, named: list[Stream], options: Options) -> None:
        self._folder, self._draft = job / "streams", draft / "streams"
        self._visit_from = VisitFromRecord(options)
        self._names = {number: stream.name for number, stream in enumerate(named)}
        self.strays: list[Path] = []
        self.streams: list[Stream] = []
        self.to_render: set[str] = set()  # pages that have lost their DOM, or a file that they asked for
        self.pages_lost = self.pages_reread = 0
        for path in sorted(set(job.glob("streams/*.warc.gz")) - {self._folder / s.name for s in named}):
            number = int(found[1]) - 1 if (found := _NAME.fullmatch(path.name)) else -1
            if number < 0 or self._names.setdefault(number, path.name) != path.name:
                self.strays.append(path)

    def visits(self, saved: Iterable[Visit]) -> Iterator[tuple[Visit, bool]]:
        """Every Visit of the repaired job, and whether it was read from its record."""
        claims, number = Claims(saved), 0
        while claims.next or number <= max(self._names, default=-1):
            if claims.next and not claims.next.length and number > max(self._names, default=-1):
                yield from ((visit, False) for visit, _ in claims.match(-1, iter(())) if visit)
            else:
                yield from self._repair(number, claims)
                number += 1

    def _repair(self, number: int, claims: Claims) -> Iterator[tuple[Visit, bool]]:
        name = self._names.get(number) or stream_name(number + 1, time.time())
        path = self._folder / name
        copy, held, reply = _Copy(path, self._draft / name), None, Record({}, b"")
        for visit, pieces in claims.match(number, scan(path, path.stat().st_size if path.exists() else 0)):
            if held and not visit and pieces[0].record.belongs_to(reply):
                copy.keep(pieces[0])
                held.length += pieces[0].length
                self._visit_from.add(held, reply, pieces[0].record, pieces[0].length)
                continue
            if held:
                yield held, True
                held = None
            if visit:
                yield self._placed(visit, pieces, copy), False
            elif pieces[0].kind == "warcinfo":
                copy.keep(pieces[0])
            elif held := self._visit_from(reply := pieces[0].record):
                held.stream, held.offset, held.length = number, copy.keep(pieces[0]), pieces[0].length
                self.pages_reread += held.kind is Kind.PAGE
        if held:
            yield held, True
        copy.finish()
        self.streams.append(Stream(name, copy.size, closed=True))

    def _placed(self, visit: Visit, pieces: list[Piece], copy: _Copy) -> Visit:
        if not visit.length:
            return visit
        if pieces and pieces[0].is_reply_of(visit):
            offsets = [copy.keep(piece) for piece in pieces if not piece.fault]
            if not has_its_dom(visit, pieces):
                visit = replace(visit, dom_length=0, dom_digest="")
                self.to_render.add(visit.url)
            return replace(visit, offset=offsets[0], length=copy.size - offsets[0])
        if visit.asked_by:
            self.to_render.add(visit.asked_by)
        self.pages_lost += visit.kind is Kind.PAGE and not visit.for_script
        return as_lost(visit)


def as_lost(visit: Visit) -> Visit:
    """The visit that makes its page due again. Its links stay, as pages found through it may be sound."""
    return replace(
        visit,
        state=State.PENDING,
        reason=Reason.NONE,
        detail="its record was lost",
        requested=False,
        status=0,
        size=0,
        digest="",
        set_cookie=False,
        rendered=False,
        dom_length=0,
        dom_digest="",
        reused=0,
        stream=0,
        offset=0,
        length=0,
    )
