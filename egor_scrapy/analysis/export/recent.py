"""Copies of a job's streams that hold only what is new since a time."""

from collections import defaultdict
from pathlib import Path

from egor_scrapy.analysis.changes import is_same_page
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.manifest import Stream
from egor_scrapy.job.store.visit import Change, Visit
from egor_scrapy.web.warc.stream import stream_records


def _is_repeat(old: Visit, new: Visit) -> bool:
    if (old.status, old.redirect) != (new.status, new.redirect):
        return False
    return is_same_page(old, new) or (new.status >= 300 and new.change is Change.NONE)


def copy_recent(job: Path, since: float, folder: Path) -> list[Stream]:
    """Into `folder`/streams. A revisit record comes with its original, however old, so that it replays."""
    files = JobFiles(job)
    journal, wanted = files.journal, defaultdict[int, set[tuple[int, int]]](set)
    for _, visit in journal.visits():
        if visit.time < since or not visit.length:
            continue
        if not (visit.previous and _is_repeat(journal.get(visit.previous), visit)):
            for each in (visit, journal.get(visit.original)) if visit.original else (visit,):
                wanted[each.stream].add((each.offset, each.length))
    (folder / "streams").mkdir()
    copies = []
    for place, ranges in sorted(wanted.items()):
        path = job / "streams" / (name := files.manifest.streams[place].name)
        offset, length, first = next(stream_records(path, 0, max(map(sum, ranges))))
        with path.open("rb") as source, (folder / "streams" / name).open("wb") as copy:
            for start, size in sorted(ranges | {(offset, length)} if first.kind == "warcinfo" else ranges):
                source.seek(start)
                copy.write(source.read(size))
            copies.append(Stream(name, copy.tell(), closed=True))
    return copies
