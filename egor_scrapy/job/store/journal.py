"""The journal: every Visit of a job, in order, numbered from 1.

Visits are appended to one segment in `journal/`. When the known list has taken them in, the segment
moves to `links/`, where it serves for good as the record of each page's links and place in the streams.
Or its frames are joined to the end of the last segment there. No frame moves in its file, so a reader with
an older manifest finds that segment longer than it should be, and ignores the rest.

    header  "EGORJRNL", u16 format version
    frames  "EGFR", u32 CRC-32 of the rest of the frame, u32 size of the body, u32 count of Visits,
            u64 serial of the first, u64 serial of the first Visit that was synced along with them,
            and the body: one zstd frame of a MessagePack array of Visits
"""

import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import msgspec

from egor_scrapy import files, progress
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.keys import is_request_key

MAGIC, VERSION = b"EGORJRNL", 1
SEGMENTS = "[0-9]" * 12 + ".visits"  # a glob
SEGMENT_VISITS, SEGMENT_BYTES = 30_000, 24 * 2**20  # a segment is closed at either
_MARK = b"EGFR"
_LEAD = struct.Struct("<4sI")
_FIELDS = struct.Struct("<IIQQ")
_HEAD_SIZE = _LEAD.size + _FIELDS.size
FRAME_VISITS = 64  # a lookup decodes one frame
_INDEXED_SEGMENTS = 1024  # a lookup in any other reads that whole segment
_decode = msgspec.msgpack.Decoder(list[Visit]).decode


class Frame(NamedTuple):
    first: int
    size: int  # in Visits
    group: int
    start: int
    end: int


class _Span(NamedTuple):
    """A frame's first serial, and its place in its segment."""

    first: int
    start: int
    end: int


class _FrameIndex:
    """Where the frames of a closed segment are, in 16 bytes each, so that a large job's all fit in memory."""

    def __init__(self, frames: list[Frame]) -> None:
        self._firsts = array("Q", [frame.first for frame in frames])
        self._bounds = array("Q", [files.HEADER.size, *(frame.end for frame in frames)])

    def span_of(self, serial: int) -> _Span:
        at = bisect_right(self._firsts, serial) - 1
        return _Span(self._firsts[at], self._bounds[at], self._bounds[at + 1])


def segment_name(first: int) -> str:
    return f"{first:012d}.visits"


def _frame_at(data: bytes, start: int) -> Frame | None:
    if len(data) < start + _HEAD_SIZE:
        return None
    mark, crc = _LEAD.unpack_from(data, start)
    size, count, first, group = _FIELDS.unpack_from(data, start + _LEAD.size)
    end = start + _HEAD_SIZE + size
    if mark != _MARK or end > len(data) or crc32(memoryview(data)[start + _LEAD.size : end]) != crc:
        return None
    return Frame(first, count, group, start, end)


def find_frames(data: bytes, start: int = 0) -> Iterator[Frame]:
    """Every sound frame, whatever lies between them."""
    while (start := data.find(_MARK, start)) >= 0:
        frame = _frame_at(data, start)
        start = frame.end if frame else start + 1
        if frame:
            yield frame


def visits_in(data: bytes | bytearray, frame: Frame | _Span) -> list[Visit]:
    return _decode(files.decompress(bytes(data[frame.start + _HEAD_SIZE : frame.end])))


def encode_frames(visits: list[Visit], first: int) -> bytes:
    frames = []
    for at in range(0, len(visits), FRAME_VISITS):
        part = visits[at : at + FRAME_VISITS]
        body = files.compress(msgspec.msgpack.encode(part))
        rest = _FIELDS.pack(len(body), len(part), first + at, first) + body
        frames.append(_LEAD.pack(_MARK, crc32(rest)) + rest)
    return b"".join(frames)


def whole_frames(path: Path, data: bytes, first: int, end: int | None) -> list[Frame]:
    """The frames of a segment that holds the Visits from `first` up to `end`, or is open if that is None."""
    files.check_header(path, data, MAGIC, VERSION)
    frames, at, serial = [], files.HEADER.size, first
    while (frame := _frame_at(data, at)) and frame.first == serial:
        frames.append(frame)
        at, serial = frame.end, serial + frame.size
    if end is None:
        # A crash can tear only the last group, as each is synced before the next is written.
        whole = all(frame.group <= serial for frame in find_frames(data, at))
    else:
        frames = [frame for frame in frames if frame.first < end]
        whole = first + sum(frame.size for frame in frames) == end and at == len(data)
    if not whole:
        raise files.damaged(path, f"the frame at byte {at} is missing or fails its checksum")
    return frames


def read_segment(job: Path, first: int, *, is_open: bool, frame: _Span | None = None) -> tuple[Path, bytes]:
    # In this order, as the writer moves a segment from the one to the other.
    for folder in ("journal", "links"):
        with suppress(FileNotFoundError), (path := job / folder / segment_name(first)).open("rb") as file:
            file.seek(frame.start if frame else 0)
            return path, file.read(frame.end - frame.start if frame else -1)
    if is_open and (joined := _joined_segment(job, first)):
        return joined
    raise files.damaged(job / ("journal" if is_open else "links") / segment_name(first), "it is missing")


def _joined_segment(job: Path, first: int) -> tuple[Path, bytes] | None:
    """For a reader whose open segment has been joined to the one before since it read the manifest."""
    if path := max((p for p in (job / "links").glob(SEGMENTS) if int(p.stem) < first), default=None):
        data = path.read_bytes()
        if frame := next((frame for frame in find_frames(data) if frame.first == first), None):
            return path, data[: files.HEADER.size] + data[frame.start :]
    return None


class Journal:
    def __init__(self, job: Path, closed: list[int], first: int, *, end: int | None = None) -> None:
        """`closed` and `first` are the first serials of the segments in links/, and of the open one.

        A reader may give an `end`, and then sees only the Visits before that serial.
        """
        self._job = job
        self.closed, self.first = list(closed), first
        self._file: files.Appender | None = None
        self._unsynced: list[Visit] = []
        self._closed_frames = lru_cache(maxsize=_INDEXED_SEGMENTS)(self._read_closed)
        self._frame_visits = lru_cache(maxsize=16)(self._read_frame)
        path, data = self._read(first)
        self._frames = whole_frames(path, data, first, None)
        self._open_data = bytearray(data[: self._frames[-1].end if self._frames else files.HEADER.size])
        self.next_serial = end or first + sum(frame.size for frame in self._frames)

    @staticmethod
    def create_segment(job: Path, first: int) -> None:
        files.write_synced(job / "journal" / segment_name(first), files.HEADER.pack(MAGIC, VERSION))
        files.sync_folder(job / "journal")

    @property
    def open_size(self) -> int:
        return len(self._open_data)

    @property
    def is_long(self) -> bool:
        """Whether the known list should take the open segment in, which bounds the time to replay it."""
        return self.next_serial - self.first > SEGMENT_VISITS or self.open_size > SEGMENT_BYTES

    def _read(self, first: int) -> tuple[Path, bytes]:
        return read_segment(self._job, first, is_open=first == self.first)

    def _read_closed(self, place: int) -> _FrameIndex:
        first, end = [*self.closed, self.first][place : place + 2]
        return _FrameIndex(whole_frames(*self._read(first), first, end))

    def _frame_of(self, serial: int) -> _Span:
        if serial < self.first:
            return self._closed_frames(bisect_right(self.closed, serial) - 1).span_of(serial)
        frame = self._frames[bisect_right(self._frames, serial, key=lambda frame: frame.first) - 1]
        return _Span(frame.first, frame.start, frame.end)

    def _read_frame(self, frame: _Span) -> list[Visit]:
        """A recrawl looks Visits up all over the journal, so only the one frame is read."""
        if frame.first >= self.first:
            return visits_in(self._open_data, frame)
        first = self.closed[bisect_right(self.closed, frame.first) - 1]
        path, data = read_segment(self._job, first, is_open=False, frame=frame)
        if not (found := _frame_at(data, 0)):
            raise files.damaged(path, f"the frame at byte {frame.start} is missing or fails its checksum")
        return visits_in(data, found)

    def get(self, serial: int) -> Visit:
        if (place := serial - self.next_serial + len(self._unsynced)) >= 0:
            return self._unsynced[place]
        frame = self._frame_of(serial)
        return self._frame_visits(frame)[serial - frame.first]

    def last_answer(self, serial: int) -> int:
        """Given a page's latest Visit, or 0: the serial of its latest answer, or 0."""
        return serial and (serial if (visit := self.get(serial)).is_answer else visit.previous)

    def last_reading(self, entry: Entry) -> int:
        """The serial of the Visit that has a page's links: its latest answer, or a REREAD of that. Or 0."""
        answer = self.last_answer(entry.visit)
        return answer and max(answer, entry.reread)

    def saved_request(self, key: str, entry: Entry, *, links_too: bool = False) -> str:
        """The JSON of the spider's Request that a key stands for. A plain URL has one only if `links_too`."""
        if not ((links_too or is_request_key(key)) and entry.parent):
            return ""
        return (self.get(entry.parent).requests or {}).get(key, "")

    def visits(self, start: int = 1) -> Iterator[tuple[int, Visit]]:
        serials = range(start, self.next_serial)
        return (
            (serial, self.get(serial)) for serial in progress.track(serials, "Reading visits", len(serials))
        )

    def open_for_writing(self) -> None:
        """Cut off a torn end, and finish a move that a crash left undone."""
        folder = self._job / "journal"
        for path in folder.glob(SEGMENTS):
            if int(path.stem) in self.closed:
                path.replace(self._job / "links" / path.name)
                files.sync_folder(self._job / "links")
            elif int(path.stem) != self.first and (
                path.stat().st_size <= files.HEADER.size or _joined_segment(self._job, int(path.stem))
            ):
                path.unlink()
        self._file = files.Appender(folder / segment_name(self.first), keep=len(self._open_data))
        self._file.sync()  # a killed writer may have left its last group unsynced

    def append(self, visit: Visit) -> int:
        self._unsynced.append(visit)
        self.next_serial += 1
        return self.next_serial - 1

    @property
    def has_unsynced(self) -> bool:
        return bool(self._unsynced)

    def sync(self) -> None:
        assert self._file is not None
        data, start = encode_frames(self._unsynced, self.next_serial - len(self._unsynced)), self._file.size
        self._file.write(data)
        self._file.sync()
        self._open_data += data
        self._frames += [f._replace(start=f.start + start, end=f.end + start) for f in find_frames(data)]
        self._unsynced = []

    def join_to_last(self, most: int) -> bool:
        """Copy the open segment to the end of the last closed one, if that then has at most so many bytes."""
        if not self.closed:
            return False
        path = self._job / "links" / segment_name(self.closed[-1])
        if not path.exists() or path.stat().st_size + self.open_size > most:
            return False
        data = path.read_bytes()
        end = whole_frames(path, data, self.closed[-1], self.first)[-1].end
        files.replace(path, data[:end] + self._open_data[files.HEADER.size :])
        return True

    def turn(self, closed: list[int]) -> None:
        """Go on in a new segment. The manifest already names it, and the `closed` ones."""
        self.close()
        if closed == self.closed:  # the last has grown
            self._closed_frames.cache_clear()
        self.closed = list(closed)
        self.first, self._frames = self.next_serial, []
        self._open_data = bytearray(files.HEADER.pack(MAGIC, VERSION))
        self.open_for_writing()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
