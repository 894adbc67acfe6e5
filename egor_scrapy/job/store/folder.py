"""A job's folder as one state: the manifest, its lists, and the journal on top of them."""

import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from egor_scrapy import files
from egor_scrapy.errors import EgorError
from egor_scrapy.job.store.entry import Tally
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.job.store.known import KnownList
from egor_scrapy.job.store.listfile import ListFile
from egor_scrapy.job.store.manifest import (
    Shadow,
    Stream,
    read_manifest,
    shadow_of,
    with_later_streams,
)
from egor_scrapy.job.store.owner import crawl_command

FOLDERS = ("known", "journal", "links", "inbox", "streams")
_OVERLAY_URLS = 100_000  # in memory between checkpoints, and twice as many before a spill


class JobFiles:
    """A job as last committed. Any number of these may be open while a crawl writes."""

    _lists_made = 0

    def __init__(self, path: Path, *, shadow: bool = False) -> None:
        """With `shadow`, the list and the journal are as the last completed run left them."""
        self.path, self._is_shadow = path, shadow
        self.manifest = read_manifest(path)
        while True:
            try:
                self._open()
                self.manifest = with_later_streams(self.manifest, read_manifest(path))
                return
            except FileNotFoundError as error:
                seen, self.manifest = self.manifest, read_manifest(path)
                if seen == self.manifest:
                    raise files.damaged(Path(error.filename), "it is missing") from None

    def _open(self) -> None:
        manifest, folder = self.manifest, self.path / "known"
        view = self._shadow() if self._is_shadow else shadow_of(manifest)
        tally = Tally({(state, reason, depth): count for state, reason, depth, count in view.tally})
        self.known = KnownList([ListFile(folder / name) for name in view.known], tally)
        self.sites = KnownList([ListFile(folder / name) for name in manifest.sites])
        end = view.journal if self._is_shadow else None
        self.journal = Journal(self.path, manifest.links, manifest.journal, end=end)

    def _shadow(self) -> Shadow:
        if (manifest := self.manifest).shadow:
            return manifest.shadow
        if not manifest.runs and manifest.quiet_since:  # it was written by a release with no runs
            return shadow_of(manifest)
        raise EgorError(
            f"{self.path} has no shadow view, as no run of it has completed. "
            f"Read it in place, or complete the run: {crawl_command(self.path)}"
        )

    def committed_streams(self) -> list[Stream]:
        streams = list(self.manifest.streams)
        for _, visit in self.journal.visits(self.journal.first):
            if visit.length and (end := visit.offset + visit.length) > streams[visit.stream].length:
                streams[visit.stream] = replace(streams[visit.stream], length=end)
        return streams

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="egor-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def list_folder(self) -> Path:
        """Where new lists go. A reader writes nothing to the job, so its own are temporary."""
        return self._scratch

    def new_list_path(self) -> Path:
        self._lists_made += 1
        return self.list_folder() / f"{self._lists_made:08d}.list"

    def spill(self) -> None:
        """Free the memory of the overlay, which a reader cannot."""

    @property
    def _has_full_overlay(self) -> bool:
        return len(self.known.overlay) > _OVERLAY_URLS

    def bound_overlay(self) -> None:
        if len(self.known.overlay) + len(self.sites.overlay) > 2 * _OVERLAY_URLS:
            self.spill()
