"""The new streams and segments of a compaction, in a draft folder."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from egor_scrapy import files
from egor_scrapy.job.store import journal
from egor_scrapy.job.store.manifest import Stream
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.web.warc.stream import StreamWriter, renumbered, stream_info
from egor_scrapy.web.warc.write import warcinfo

_SMALL_STREAM, _JOINED_STREAM = 64 * 2**20, 2**30


def stream_groups(streams: Sequence[Stream], dropped: Mapping[int, int]) -> list[range]:
    """The places of the streams that become one. A large one that loses nothing is left alone."""
    groups: list[range] = []
    room = -1
    for place, stream in enumerate(streams):
        size = stream.length - dropped.get(place, 0)
        if size >= _SMALL_STREAM and place not in dropped:
            groups.append(range(place, place + 1))
            room = -1
        elif size <= room:
            groups[-1], room = range(groups[-1].start, place + 1), room - size
        else:
            groups.append(range(place, place + 1))
            room = _JOINED_STREAM - size
    return groups


def without_records(visit: Visit) -> Visit:
    """All else stays, as depths, traps, rates of change and exports' cursors follow from it."""
    return replace(visit, dropped=True, stream=0, offset=0, length=0, original=0, validators=None)


class JoinedStreams:
    """Give it the Visits in the order of their serials, which is that of their records."""

    def __init__(
        self, job: Path, draft: Path, old: Sequence[Stream], groups: list[range], changed: Iterable[int]
    ) -> None:
        self._source, self._target, self._old = job / "streams", draft / "streams", old
        self._places = [number for number, group in enumerate(groups) for _ in group]
        self._groups, self._changed = groups, set(changed)
        self._done: list[Stream] = []
        self._writer: StreamWriter | None = None
        self._info: dict[str, str] = {}
        self._reading = -1

    def _name(self) -> str:
        return renumbered(self._old[self._groups[len(self._done)].start].name, len(self._done) + 1)

    def _is_untouched(self, number: int) -> bool:
        return len(group := self._groups[number]) == 1 and group.start not in self._changed

    def _opened(self, place: int) -> StreamWriter:
        """A warcinfo record describes those after it, so there is a new one wherever it differs."""
        if self._writer is None or place != self._reading:
            old, self._reading = self._old[place], place
            info = stream_info(self._source / old.name, old.length)
            if self._writer is None:
                self._writer = StreamWriter(self._target / self._name(), info)
            elif info != self._info:
                self._writer.append(warcinfo(self._name(), time.time(), info))
            self._info = info
        return self._writer

    def finish(self, end: int | None = None) -> list[Stream]:
        """The new streams before a place, or all."""
        while (number := len(self._done)) < (len(self._groups) if end is None else end):
            old = self._old[start := self._groups[number].start]
            if self._is_untouched(number):
                _link(self._source / old.name, self._target / self._name())
                size = old.length
            else:
                with closing(self._writer or self._opened(start)) as writer:
                    writer.sync()
                size, self._writer = writer.size, None
            self._done.append(Stream(self._name(), size, closed=True))
        return self._done

    def moved(self, visit: Visit) -> Visit:
        if not visit.length:
            return visit
        self.finish(number := self._places[visit.stream])
        if self._is_untouched(number):
            return replace(visit, stream=number)
        with (self._source / self._old[visit.stream].name).open("rb") as file:
            file.seek(visit.offset)
            offset = self._opened(visit.stream).append(file.read(visit.length))
        return replace(visit, stream=number, offset=offset)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # the file system has no hard links
        shutil.copyfile(source, target)
        files.sync_file(target)


def write_segments(folder: Path, visits: Iterator[Visit]) -> list[int]:
    """Returns their first serials."""
    firsts, serial = [], 1
    frames = iter(lambda: list(islice(visits, journal.FRAME_VISITS)), [])
    for first_frame in frames:
        firsts.append(serial)
        with closing(files.Appender(folder / journal.segment_name(serial))) as file:
            file.write(files.HEADER.pack(journal.MAGIC, journal.VERSION))
            for frame in chain([first_frame], frames):
                file.write(journal.encode_frames(frame, serial))
                serial += len(frame)
                if serial - firsts[-1] >= journal.SEGMENT_VISITS or file.size >= journal.SEGMENT_BYTES:
                    break
            file.sync()
    files.sync_folder(folder)
    return firsts
