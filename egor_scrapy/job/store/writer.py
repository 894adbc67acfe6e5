"""Writing a job: its lock, recovery after a kill, streams, commits and checkpoints."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from egor_scrapy import files
from egor_scrapy.errors import BadInput
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.body_index import BodyIndex
from egor_scrapy.job.store.folder import FOLDERS, JobFiles
from egor_scrapy.job.store.journal import Journal, segment_name
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.job.store.lock import JobLock
from egor_scrapy.job.store.manifest import (
    SPARE,
    Manifest,
    Stream,
    is_job,
    lists_in_use,
    read_manifest,
    shadow_of,
    write_manifest,
)
from egor_scrapy.job.store.merge import merge_files, worth_merging
from egor_scrapy.job.store.policy_state import PolicyState
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.web.warc.stream import StreamWriter, stream_info, stream_name

_QUICK_MERGE = 200_000  # URLs that merge in a moment
_JOINED_SEGMENT = 2**20  # it is written anew each time that it grows


class JobWriter(JobFiles):
    """The one writer of a job, which it makes if need be. After an error, only `close` may be called."""

    def __init__(
        self,
        path: Path,
        *,
        stream_size: int = 2**30,
        info: Mapping[str, str] | None = None,
        joins: bool = False,
    ) -> None:
        """One that `joins` adds to the last stream and segment for as long as they have room."""
        if path.exists() and not path.is_dir():
            raise BadInput(f"{path} is a file, and a job is a folder. Name another.")
        path.mkdir(parents=True, exist_ok=True)
        self._lock = JobLock(path)
        self._stream_size, self._info, self._joins = stream_size, info or {}, joins
        self._stream: StreamWriter | None = None
        self._merger = ThreadPoolExecutor(1, "egor-merge")
        self._merge: tuple[list[ListFile], Future[ListFile]] | None = None
        self._closing = threading.Event()
        self._spare: Manifest | None = None
        try:
            if not is_job(path):
                self._create(path)
            super().__init__(path)
            self._refuse_if_outdated()
            self._recover()
            self.bodies = BodyIndex(path, self.journal)
            self.policy_state = PolicyState(path, self.journal)
        except BaseException:
            self._lock.release()
            raise

    @staticmethod
    def _create(path: Path) -> None:
        (path / "journal").mkdir(exist_ok=True)
        Journal.create_segment(path, 1)
        write_manifest(path, Manifest())
        files.sync_folder(path.resolve().parent)

    def _refuse_if_outdated(self) -> None:
        """With an old job.json put back, recovery would cut off and remove what came after it."""
        name = segment_name(self.journal.first)
        if (self.path / "links" / name).exists() or not (self.path / "journal" / name).exists():
            raise files.damaged(self.path / "job.json", "it is older than the rest of the job")

    def _recover(self) -> None:
        for folder in FOLDERS:
            (self.path / folder).mkdir(exist_ok=True)
        # What a killed writer left may not be durable yet, and must be before anything is built on it.
        files.sync_folder(self.path)
        self.journal.open_for_writing()
        self._seal_stream()
        self._remove_unused_lists()
        self._lists_made = max((int(path.stem) for path in self.path.glob("known/*.list")), default=0)
        inbox.remove_abandoned(self.path)

    def _seal_stream(self) -> None:
        """Cut a stream that was left open back to its last journalled record."""
        if not self.manifest.streams or self.manifest.streams[-1].closed:
            return
        *streams, last = self.committed_streams()
        path = self.path / "streams" / last.name
        if last.length:
            if not path.exists() or path.stat().st_size < last.length:
                raise files.damaged(path, f"it should hold {last.length} bytes")
            file = files.Appender(path, keep=last.length)
            file.sync()
            file.close()
            streams.append(replace(last, closed=True))
        else:
            path.unlink(missing_ok=True)
            files.sync_folder(path.parent)
        self.amend(streams=streams)

    def refuse_if_moved(self) -> None:
        self._lock.refuse_if_moved(self.path)

    def amend(self, *, switch_shadow: bool = False, **changes: Any) -> None:
        self.refuse_if_moved()
        manifest = replace(self.manifest, **changes)
        if switch_shadow:
            manifest = replace(manifest, shadow=shadow_of(manifest))
        write_manifest(self.path, manifest)
        self.manifest = manifest
        spare = Manifest(options=manifest.options, first_seeds=manifest.first_seeds, runs=manifest.runs)
        if spare != self._spare:
            write_manifest(self.path, spare, SPARE)
            self._spare = spare

    def record(self, visit: Visit, records: bytes) -> int:
        """Returns the Visit's serial. It is durable after the next `commit`."""
        if records:
            if self._stream is None or self._stream.size >= self._stream_size:
                self._stream = self._next_stream()
            visit.stream, visit.length = len(self.manifest.streams) - 1, len(records)
            visit.offset = self._stream.append(records)
        return self.journal.append(visit)

    def _next_stream(self) -> StreamWriter:
        self.commit()
        streams = self._streams_now(close=True)
        if self._joins and streams and self._may_go_on(last := streams[-1]):
            self.amend(streams=[*streams[:-1], replace(last, closed=False)])
            return StreamWriter(self.path / "streams" / last.name, self._info, keep=last.length)
        name = stream_name(len(streams) + 1, time.time())
        self.amend(streams=[*streams, Stream(name)])
        return StreamWriter(self.path / "streams" / name, self._info)

    def _may_go_on(self, stream: Stream) -> bool:
        """Whether it has room, is as it was left, and its warcinfo record is true of this run too."""
        path = self.path / "streams" / stream.name
        with suppress(FileNotFoundError, files.DamagedFile):
            has_room = 0 < stream.length == path.stat().st_size < self._stream_size
            return has_room and stream_info(path, stream.length) == self._info
        return False

    def _streams_now(self, *, close: bool) -> list[Stream]:
        streams = list(self.manifest.streams)
        if self._stream is not None:
            streams[-1] = replace(streams[-1], length=self._stream.size, closed=close)
            if close:
                self._stream.close()
                self._stream = None
        return streams

    def flush_stream(self) -> None:
        """Let what was recorded be read from the stream's file, before it is durable."""
        if self._stream is not None:
            self._stream.flush()

    def commit(self) -> None:
        """The stream first: a Visit in the journal is a promise that its records are safe."""
        self.refuse_if_moved()
        if self.journal.has_unsynced:
            if self._stream is not None:
                self._stream.sync()
            self.journal.sync()

    def list_folder(self) -> Path:
        self.refuse_if_moved()
        return self.path / "known"

    def spill(self) -> None:
        """The new file counts from the next checkpoint on."""
        for known in (self.known, self.sites):
            if known.overlay:
                known.spill(self.new_list_path())

    @property
    def needs_checkpoint(self) -> bool:
        return self.journal.is_long or self.has_many_changes

    @property
    def has_many_changes(self) -> bool:
        """To its lists, since the last checkpoint."""
        saved = len(self.manifest.known + self.manifest.sites)
        return len(self.known.files) + len(self.sites.files) > saved or self._has_full_overlay

    def checkpoint(self, *, last: bool = False, **changes: Any) -> None:
        """Make the lists durable. They must reflect every Visit recorded, links and all."""
        self.commit()
        self.bodies.save()
        self.spill()
        self._merge_lists(last)
        journal = self.journal
        if turning := journal.next_serial > journal.first:
            Journal.create_segment(self.path, journal.next_serial)
            is_joined = self._joins and journal.join_to_last(_JOINED_SEGMENT)
            links = list(journal.closed) if is_joined else [*journal.closed, journal.first]
            changes |= {"journal": journal.next_serial, "links": links}
        files.sync_folder(self.path / "known")
        self.amend(
            known=[file.path.name for file in self.known.files],
            sites=[file.path.name for file in self.sites.files],
            tally=[(int(s), int(r), depth, n) for (s, r, depth), n in sorted(self.known.tally.items())],
            streams=self._streams_now(close=last),
            **changes,
        )
        if turning:
            journal.turn(self.manifest.links)
        self._remove_unused_lists()
        if not last and self._merge is None and (old := self._worth_merging(self.known)):
            self._merge = (
                old,
                self._merger.submit(merge_files, old, self.new_list_path(), self._closing.is_set),
            )

    def _merge_lists(self, last: bool) -> None:
        """Use what the merging thread has done, and do at once what is quick."""
        if self._merge is not None:
            old, outcome = self._merge
            if outcome.done():
                self.known.replace_files(old, outcome.result())
                self._merge = None
            elif last:
                self._stop_merging()
        if self._merge is None and (old := self._worth_merging(self.known, _QUICK_MERGE)):
            self.known.replace_files(old, merge_files(old, self.new_list_path()))
        if old := self._worth_merging(self.sites):
            self.sites.replace_files(old, merge_files(old, self.new_list_path()))

    @staticmethod
    def _worth_merging(known: KnownList, most: float = float("inf")) -> list[ListFile]:
        count = worth_merging([file.count for file in known.files], most)
        return known.files[-count:] if count else []

    def await_merge(self) -> None:
        if self._merge is not None:
            self._merge[1].result()

    def _stop_merging(self) -> None:
        self._closing.set()
        self._merger.shutdown()
        self._merge = None

    def _remove_unused_lists(self) -> None:
        if self._merge is None:  # or its file would be among them
            used = set(lists_in_use(self.manifest))
            for path in self.path.glob("known/*.list"):
                if path.name not in used:
                    path.unlink()

    def close(self) -> None:
        """Release the job, as it was last committed."""
        self._stop_merging()
        self.bodies.close()
        self.policy_state.close()
        self.journal.close()
        if self._stream is not None:
            self._stream.close()
            # The next run would do this. Doing it now leaves whole WARC files after a full disk.
            with suppress(Exception):
                self.refuse_if_moved()
                self.manifest = read_manifest(self.path)
                self.journal = Journal(self.path, self.manifest.links, self.manifest.journal)
                files.sync_file(self.path / "journal" / segment_name(self.journal.first))
                self._seal_stream()
        self._lock.release()
